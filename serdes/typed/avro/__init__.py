"""What is particular to classes with Avro: deriving a schema, checking it, and faster writing."""
