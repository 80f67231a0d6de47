"""Derives an Avro schema from a database table, through SQLAlchemy."""
