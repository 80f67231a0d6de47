"""The `wiretag` command's side of Kafka."""
