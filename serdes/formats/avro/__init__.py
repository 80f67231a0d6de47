"""Apache Avro 1.12: the binary encoding and schema resolution."""

from wiretag.serdes.formats.avro.schema import Avro
from wiretag.serdes.values.times import Duration

__all__ = ["Avro", "Duration"]
