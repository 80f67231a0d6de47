"""Messages as JSON, and JSON as messages, whatever the broker and the format."""
