"""Judges whether versions of an event type can share a stream."""
