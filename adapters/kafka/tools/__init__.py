"""What the command line needs of Kafka."""
