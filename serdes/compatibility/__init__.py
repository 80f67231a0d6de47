"""Checks whether versions of an event type can share a topic or a queue."""
