"""Converts numpy's numbers and booleans to Python's, exactly. It never imports numpy."""

import sys
from typing import Any

from wiretag.serdes.errors import EncodeError


def numpy_kind(value: Any) -> str | None:
    """The letter of its dtype, if it is one of numpy's scalars."""
    numpy = sys.modules.get("numpy")  # Whoever has one of its scalars has imported it.
    return value.dtype.kind if numpy is not None and isinstance(value, numpy.generic) else None


def python_number(value: Any) -> Any:
    """Any other value is returned as it is."""
    if (kind := numpy_kind(value)) != "f":
        return value.item() if kind in ("b", "i", "u") else value
    if float(value) != value and value == value:
        raise EncodeError("a float cannot hold this longdouble exactly")
    return float(value)
