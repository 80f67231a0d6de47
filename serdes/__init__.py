"""Framing, schemas, serializers and one folder per format. Nothing here does network I/O."""
