"""Turns a schema's names into Python names that linters and type checkers accept too."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum

from wiretag import typed
from wiretag.serdes.formats.avro.model import Named

IMPORTS = {
    "dataclasses": ["dataclass", "field"],
    "decimal": ["Decimal"],
    "enum": ["StrEnum"],
    "typing": ["Annotated", "Any", "cast"],
    "uuid": ["UUID"],
    "wiretag": ["Duration"],
    "wiretag.typed": typed.__all__,
}

_NEVER = {*keyword.kwlist, "mro", "l", "I", "O"}
_IMPORTED = {"annotations", "dt", *(name for names in IMPORTS.values() for name in names)}
_BUILTINS_USED = {"bool", "bytes", "dict", "float", "int", "list", "str"}
_OF_AN_ENUM = {*dir(str), *dir(StrEnum), "name", "value"}


def class_names(types: Sequence[Named]) -> dict[Named, str]:
    """Where short names clash, each gets its namespace in front."""
    counts = Counter(each.short_name for each in types)

    def wanted(kind: Named) -> str:
        *spaces, short = kind.name.split(".")
        return short if counts[short] == 1 else "".join(map(str.capitalize, spaces)) + short

    names = _distinct(map(wanted, types), {*_IMPORTED, *dir(builtins)})
    return dict(zip(types, names, strict=True))


def field_names(names: Iterable[str], classes: Collection[str]) -> list[str]:
    """A field would hide a type of the same name from the annotations that follow it."""
    return _distinct(names, {*_IMPORTED, *_BUILTINS_USED, *classes})


def member_names(symbols: Iterable[str]) -> list[str]:
    return _distinct((re.sub("^_+(?=.)", "x_", each) for each in symbols), {*_OF_AN_ENUM, "_"})


def _distinct(wanted: Iterable[str], reserved: set[str]) -> list[str]:
    """A name that can stay as it is does, whatever the others become."""
    names = [re.sub("^__+", "x_", each) for each in wanted]  # Python would mangle these.
    unusable, taken = reserved | _NEVER, set(names)
    for place, name in enumerate(names):
        if name in unusable:
            stem = name.strip("_") or "x"
            spares = (f"{stem}_{number or ''}" for number in range(len(names) + len(unusable)))
            names[place] = next(
                each for each in spares if each not in taken and each not in unusable
            )
        unusable.add(names[place])
    return names
