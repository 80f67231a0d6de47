"""A database table's Avro schema and records, for `wiretag schema --table` and `wiretag dump`."""
