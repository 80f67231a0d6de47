"""XML, described by an XSD."""

from wiretag.serdes.formats.xml.schema import Xml

__all__ = ["Xml"]
