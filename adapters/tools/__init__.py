"""What the `wiretag` command needs of any broker. Each adapter implements it in its `tools`."""
