"""Apache Avro 1.12: the binary encoding and schema resolution."""

from wiretag.serdes.formats.avro.logical import Duration
from wiretag.serdes.formats.avro.schema import Avro

__all__ = ["Avro", "Duration"]
