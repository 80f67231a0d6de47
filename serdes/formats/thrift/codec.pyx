"""Thrift's compiled readers and writers, as one extension to keep the build short."""

include "scalars.pxi"
include "containers.pxi"
include "structs.pxi"
