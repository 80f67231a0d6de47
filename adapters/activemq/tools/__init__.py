"""What the command line needs of ActiveMQ."""
