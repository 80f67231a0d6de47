"""What `forward` does for an event that was read into instances, before the format's own part."""
