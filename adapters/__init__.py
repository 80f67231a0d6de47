"""Producers and consumers for the brokers. They also decide when a message counts as done."""
