"""Derives an Avro schema from a database table, for `wiretag schema --table`."""
