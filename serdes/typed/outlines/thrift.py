"""The outline of a Thrift struct."""

from __future__ import annotations

from typing import TYPE_CHECKING
from uuid import UUID

from wiretag.serdes.typed.outline import Enumeration, Fields, Outline

if TYPE_CHECKING:
    from wiretag.serdes.formats.thrift import Thrift
    from wiretag.serdes.formats.thrift.model import Type

_CLASSES = {"bool": bool, "double": float, "string": str, "binary": bytes, "uuid": UUID}


def outline(schema: Thrift) -> Outline:
    return _of(schema._root, {})


def _of(kind: Type, structs: dict[Type, Outline]) -> Outline:
    if kind.is_struct:
        return structs.get(kind) or _struct(kind, structs)
    if kind.kind == "enum":
        enum = Enumeration(kind.name, frozenset(kind.names.values()))
        return Outline(enums=(enum,), rare=frozenset([int]))
    if kind.is_scalar:
        return Outline(frozenset([_CLASSES.get(kind.kind, int)]))
    parts = [_of(each, structs) for each in kind.parts]
    if kind.kind != "map":
        return Outline(item=parts[0], listed_in=set if kind.is_keyed else list)
    if kind.is_keyed:
        return Outline(key=parts[0], entry=parts[1])
    entry = Fields("", outlines={"key": parts[0], "value": parts[1]})
    return Outline(item=Outline(records=(entry,)))


def _struct(kind: Type, structs: dict[Type, Outline]) -> Outline:
    members = kind.fields.values()
    unset = {
        f.name for f in members if kind.kind == "union" or (not f.required and f.default is None)
    }
    fields = Fields(kind.name, optional=unset)
    structs[kind] = Outline(records=(fields,))
    fields.outlines.update((each.name, _of(each.type, structs)) for each in members)
    return structs[kind]
