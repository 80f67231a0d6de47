"""Which attributes of a class go to which fields of a schema."""

from functools import lru_cache
from typing import NamedTuple

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.typed.hints import record_of
from wiretag.serdes.typed.outline import ANYTHING, Fields, Outline, named_after
from wiretag.serdes.typed.shapes import Record


class Slot(NamedTuple):
    name: str
    attribute: str
    outline: Outline
    omits_none: bool


class Layout(NamedTuple):
    record: Record
    slots: tuple[Slot, ...]
    branch: str | None
    """The name that its dict must bear."""
    optional: frozenset[str]
    has_rivals: bool
    """Whether a record of another type can stand in the same place."""
    has_extras: bool


@lru_cache(maxsize=10_000)
def layout_of(cls: type, outline: Outline) -> Layout | None:
    """None unless the class has fields."""
    if (record := record_of(cls)) is None:
        return None
    fields = _fields_for(record, outline)
    slots = []
    for name, field in record.fields.items():
        inner = fields.outlines.get(name, outline.entry or ANYTHING)
        reads_back = field.member.required or field.member.default is None
        omits_none = name in fields.optional and not inner.takes_none and reads_back
        slots.append(Slot(name, field.member.attribute, inner, omits_none))
    branch = fields.name if outline.labelled and outline.records else None
    optional = fields.optional if fields.closed or fields.outlines else record.fields
    has_rivals = outline.open or len(outline.records) > 1
    return Layout(record, tuple(slots), branch, frozenset(optional), has_rivals, takes_extras(cls))


def takes_extras(cls: type) -> bool:
    """Whether it is a pydantic model that keeps the keys that it has no field for."""
    return getattr(cls, "model_config", {}).get("extra") == "allow"


def _fields_for(record: Record, outline: Outline) -> Fields:
    if len(outline.records) <= 1:
        return outline.records[0] if outline.records else Fields("", closed=False)
    if named := named_after(record.cls, outline.records):
        return named
    if outline.labelled:
        expected = " or ".join(each.name for each in outline.records)
        raise EncodeError(f"expected {expected}, got {record.cls.__name__}")
    return min(outline.records, key=lambda each: len(each.outlines.keys() ^ record.fields.keys()))
