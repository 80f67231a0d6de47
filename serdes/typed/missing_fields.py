"""Lists the fields that a schema has and a class lacks."""

from collections.abc import Iterator

from wiretag.serdes.typed.outline import Fields, Outline, named_after
from wiretag.serdes.typed.shapes import Entries, Items, Record, Shape
from wiretag.serdes.values.graphs import paths

Place = tuple[Shape, Outline]


def lacking_paths(shape: Shape, outline: Outline) -> tuple[str, ...]:
    return paths((shape, outline), _parts, _lacking)


def _lacking(place: Place) -> list[str]:
    return [
        n for record, fields in _pairs(*place) for n in fields.outlines if n not in record.written
    ]


def _parts(place: Place) -> Iterator[tuple[str, Place]]:
    shape, outline = place
    for record, fields in _pairs(shape, outline):
        for name, field in record.fields.items():
            if name in fields.outlines:
                yield name, (field.shape, fields.outlines[name])
    for option in shape:
        if isinstance(option, Items) and outline.item:
            yield "[]", (option.item, outline.item)
        elif isinstance(option, Entries) and outline.entry:
            yield "[]", (option.item, outline.entry)


def _pairs(shape: Shape, outline: Outline) -> list[tuple[Record, Fields]]:
    records = [each for each in shape if isinstance(each, Record)]
    if len(records) == len(outline.records) == 1:
        return [(records[0], outline.records[0])]
    return [(r, fields) for r in records if (fields := named_after(r.cls, outline.records))]
