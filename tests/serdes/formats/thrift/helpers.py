"""Shorthand for schemas, and for using them through the public classes."""

from tests.serdes.formats.stream import Stream
from wiretag import Thrift

PROTOCOLS = ("compact", "binary")
TYPES = """
enum Color { RED = 1, GREEN }
struct Point { 1: required i32 x, 2: optional i32 y }
union Either { 1: i32 number, 2: string text }
"""


def struct(fields, others=TYPES, protocol="compact"):
    return Thrift(f"{others}\nstruct R {{ {fields} }}", "R", protocol)


def one_field(written, read=None, protocol="compact"):
    return Stream(struct(f"1: {written} x", protocol=protocol), struct(f"1: {read or written} x"))
