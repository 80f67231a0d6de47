"""`JsonSchema.from_type`: a class's own library makes its schema, and writes and reads its JSON."""
