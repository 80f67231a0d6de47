"""Protobuf's compiled readers and writers, as one extension to keep the build short."""

include "reading.pxi"
include "writing.pxi"
include "classes.pxi"
