"""Finds the type in a schema that a class stands for."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema import Schema
from wiretag.serdes.typed.shapes import class_name
from wiretag.serdes.values.value_type import EnumType, RecordType, ValueType

N = TypeVar("N", EnumType, RecordType, Schema)


def plain_type(schema: Schema) -> ValueType:
    """The type of the plain values that instances are built from, and written as."""
    if schema.value_class is not dict:
        raise SchemaError(
            "to use your own class with Protobuf, give the .proto file, not its class"
        )
    return schema.value_type()


def named_after(cls: type, candidates: Sequence[N]) -> N | None:
    """The one that has the name of the class, or else of its nearest base."""
    for name in map(class_name, cls.__mro__):
        for alike in (_full_names, _short_names):
            found = [each for each in candidates if name.removeprefix(".") in alike(each)]
            if len(found) == 1:
                return found[0]
    return None


def _full_names(named: EnumType | RecordType | Schema) -> Iterable[str]:
    return named.name or "", *getattr(named, "aliases", ())


def _short_names(named: EnumType | RecordType | Schema) -> Iterable[str]:
    return [name.rpartition(".")[2] for name in _full_names(named)]
