"""Arrow columns for a `ValueType`: their types, their buffers, and their export."""
