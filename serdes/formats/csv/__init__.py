"""CSV: one row a message, described by a flat JSON Schema."""

from wiretag.serdes.formats.csv.schema import Csv

__all__ = ["Csv"]
