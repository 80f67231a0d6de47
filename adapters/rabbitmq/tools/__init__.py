"""What the command line needs of RabbitMQ."""
