"""Protocol Buffers: proto2, proto3 and editions."""

from wiretag.serdes.formats.protobuf.schema import Protobuf

__all__ = ["Protobuf"]
