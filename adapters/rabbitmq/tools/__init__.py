"""The `wiretag` command's side of RabbitMQ."""
