"""Apache Thrift: its IDL, and the compact and binary protocols."""

from wiretag.serdes.formats.thrift.schema import Thrift

__all__ = ["Thrift"]
