"""Refuses a `Tags` mark that the schema lacks, since transforms go by the schema's tags alone."""

from collections.abc import Iterator

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.typed.shapes import (
    ClassShape,
    DictShape,
    Shape,
    inner_shapes,
    records_within,
)
from wiretag.serdes.typed.type_lookup import named_after
from wiretag.serdes.values.value_type import ANYTHING, RecordType, ValueType

_NO_FIELDS = RecordType("", closed=False)


def require_tags_declared(shape: Shape, value_type: ValueType) -> None:
    if not _tagged(shape):
        return
    places, faults = [(shape, value_type)], list[str]()
    for own, kind in places:
        for option in own:
            inner = (kind.entry if isinstance(option, DictShape) else kind.item) or ANYTHING
            found = [(part, inner) for part in inner_shapes(option)]
            if isinstance(option, ClassShape):
                records = kind.records
                only = records[0] if len(records) == 1 else None
                fields = only or named_after(option.cls, records) or _NO_FIELDS
                record = option.named_as(fields.types)
                faults += undeclared_tags(record, fields)
                found = [
                    (f.shape, fields.types.get(n, ANYTHING)) for n, f in record.written.items()
                ]
            places += [each for each in found if each not in places and _tagged(each[0])]
    if faults:
        raise SchemaError(tags_refusal(faults))


def undeclared_tags(record: ClassShape, fields: RecordType) -> Iterator[str]:
    for name, field in record.written.items():
        declared = fields.fields.get(name)
        is_sent = declared or name in record.fields or not (fields.closed or fields.types)
        for tag in sorted(field.tags - (declared.tags if declared else set())) if is_sent else ():
            yield f"{tag!r} on {record.cls.__name__}.{name}"


def tags_refusal(faults: list[str]) -> str:
    return (
        f"the schema lacks the tag {', '.join(dict.fromkeys(faults))}, so no transform would find "
        "it. Declare the tag in the schema too, or use the class as the schema"
    )


def refuse_tags_in_own_json(shape: Shape) -> None:
    if tagged := _tagged(shape):
        raise SchemaError(
            f"the Tags of {', '.join(tagged)} would not reach the JSON Schema that the class's "
            'library makes. Put {"confluent:tags": [...]} in pydantic\'s json_schema_extra or '
            "msgspec's extra_json_schema instead"
        )


def _tagged(shape: Shape) -> list[str]:
    return [
        f"{record.cls.__name__}.{name}"
        for record in records_within(shape)
        for name, field in record.written.items()
        if field.tags
    ]
