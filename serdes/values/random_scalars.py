"""Random primitive values that look like data, for every format's samples."""

from collections.abc import Callable
from random import Random
from typing import Any

_WORDS = ("amber", "birch", "café", "delta", "ember", "fjord", "grove", "harbor", "indigo", "東京")

_MAKERS: dict[str, Callable[[Random], Any]] = {
    "null": lambda random: None,
    "boolean": lambda random: random.random() < 0.5,
    "int": lambda random: random.randrange(-100, 1000),
    # One in four needs more than 32 bits, so that a narrower reader is found out.
    "long": lambda random: random.randrange(2**40 if random.random() < 0.25 else 100_000),
    "float": lambda random: random.randrange(-400, 4000) / 4,
    "double": lambda random: random.randrange(-10_000, 100_000) / 100,
    "bytes": lambda random: random.randbytes(random.randrange(6)),
    "string": lambda random: f"{random.choice(_WORDS)}-{random.randrange(100)}",
}


def sample_primitive(kind: str, random: Random) -> Any:
    """`kind` is the name of one of Avro's primitives."""
    return _MAKERS[kind](random)
