"""Writes Python classes for an Avro schema."""
