"""Converts messages to JSON lines and back, on any broker and in any format."""
