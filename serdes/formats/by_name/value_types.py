"""Describes a type as a `ValueType`."""

from wiretag.serdes.formats.by_name.model import (
    Enumeration,
    Field,
    Items,
    Nillable,
    Record,
    Scalar,
    Type,
    UnknownNumber,
    types_in,
)
from wiretag.serdes.values.value_type import EnumType, ListType, RecordField, RecordType, ValueType


def value_type(root: Record) -> ValueType:
    records = {
        each: RecordType(each.name, is_choice=each.is_choice, closed=not _omits_keys(each))
        for each in types_in(root)
        if isinstance(each, Record)
    }
    made: dict[Type, ValueType] = {kind: ValueType.of(each) for kind, each in records.items()}

    def of(kind: Type) -> ValueType:
        match kind:
            case _ if kind in made:
                pass
            case Nillable():
                made[kind] = of(kind.item).or_none()
            case Items():
                made[kind] = ValueType.of(ListType(of(kind.item)))
            case Enumeration():
                unknown = UnknownNumber if kind.extensible else None
                made[kind] = ValueType.of(EnumType(kind.name, kind.symbols, unknown=unknown))
            case Scalar():
                made[kind] = ValueType.of(kind.value)
        return made[kind]

    def field(record: Record, field: Field) -> RecordField:
        may_be_unset = not (record.requires(field) or field.implied)
        optional, kind = may_be_unset and not field.is_repeated, of(field.type)
        if optional and not field.is_nillable and not records[record].closed:
            kind = kind.or_none()
        default = field.fresh_default if record.fills(field) else None
        default = list if may_be_unset and field.is_repeated else default
        return RecordField(field.name, kind, optional=optional, default=default)

    for kind, record in records.items():
        record.define(field(kind, each) for each in kind.fields.values())
    return made[root]


def _omits_keys(record: Record) -> bool:
    """None is a nil, so a nillable field that is unset has no key."""
    unset = (each for each in record.fields.values() if not record.requires(each))
    return not record.is_choice and any(each.is_nillable for each in unset)
