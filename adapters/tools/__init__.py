"""What the command line needs of any broker. Each adapter supplies it in its own `tools`."""
