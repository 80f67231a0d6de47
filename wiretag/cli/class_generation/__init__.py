"""Writes Python classes for an Avro schema, for `wiretag generate`."""
