"""Declaring a subject's rules and tags, which a registry keeps with each version."""
