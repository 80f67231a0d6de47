"""The compiled parts that every format shares: cursor, buffer, nodes and value checks."""
