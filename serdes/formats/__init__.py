"""One folder for each format, and the table that lists them."""
