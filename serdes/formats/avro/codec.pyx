# cython: cdivision=True
"""Avro's compiled readers and writers, as one extension to keep the build short."""

include "scalars.pxi"
include "times.pxi"
include "decimals.pxi"
include "raw_bytes.pxi"
include "containers.pxi"
include "instances.pxi"
