"""`ValueType`, which describes any format's values, and the code that is written once over it."""
