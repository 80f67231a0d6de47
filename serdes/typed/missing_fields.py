"""Lists the fields that a schema has and a class lacks."""

from collections.abc import Iterator

from wiretag.serdes.typed.schema_types import named_after
from wiretag.serdes.typed.shapes import Entries, Items, Record, Shape
from wiretag.serdes.values.graphs import paths
from wiretag.serdes.values.value_type import RecordType, ValueType

Place = tuple[Shape, ValueType]


def lacking_paths(shape: Shape, value_type: ValueType) -> tuple[str, ...]:
    return paths((shape, value_type), _parts, _lacking)


def _lacking(place: Place) -> list[str]:
    return [n for record, fields in _pairs(*place) for n in fields.types if n not in record.written]


def _parts(place: Place) -> Iterator[tuple[str, Place]]:
    shape, value_type = place
    for record, fields in _pairs(shape, value_type):
        for name, field in record.fields.items():
            if name in fields.types:
                yield name, (field.shape, fields.types[name])
    for option in shape:
        if isinstance(option, Items) and value_type.item:
            yield "[]", (option.item, value_type.item)
        elif isinstance(option, Entries) and value_type.entry:
            yield "[]", (option.item, value_type.entry)


def _pairs(shape: Shape, value_type: ValueType) -> list[tuple[Record, RecordType]]:
    records = [each for each in shape if isinstance(each, Record)]
    if len(records) == len(value_type.records) == 1:
        return [(records[0], value_type.records[0])]
    return [(r, fields) for r in records if (fields := named_after(r.cls, value_type.records))]
