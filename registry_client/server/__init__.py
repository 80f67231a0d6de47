"""`wiretag serve`: the embedded store behind Confluent's REST API. Needs the `server` extra."""
