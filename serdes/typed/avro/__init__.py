"""Avro schemas that are derived from classes."""
