"""Avro container files, for `export` and `import`. Records are copied as bytes, unchanged."""
