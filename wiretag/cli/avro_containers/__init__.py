"""Avro container files. Records go in and out as bytes, so no library can coerce a value."""
