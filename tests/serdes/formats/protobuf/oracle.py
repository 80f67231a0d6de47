"""What a reader should see of a writer's dict, worked out with no thought of bytes."""

import struct
from functools import partial

from tests.serdes.formats.protobuf.generate import BOUNDS, in_oneof
from tests.serdes.formats.protobuf.helpers import is_map


class Unreadable(Exception):
    pass


def expected(value, written, read, classes=False, *, by_runtime=False):
    """The runtime does not know the writer, so to it a zero that was left out is not set."""
    seen = {}
    moved = [written.fields_by_number.get(each.number) for each in read.fields if in_oneof(each)]
    has_rivals = len({in_oneof(each) or each.name for each in moved if each}) > 1
    for field in read.fields:
        source = written.fields_by_number.get(field.number)
        shows_zero = field.has_presence and not (by_runtime or (in_oneof(field) and has_rivals))
        items = _sent(value[source.name], source, field, shows_zero) if source else []
        if items and is_map(source) != is_map(field):
            raise Unreadable
        if is_map(field):
            parts = field.message_type.fields
            item = partial(_item, classes=classes, by_runtime=by_runtime)
            seen[field.name] = dict(
                map(item, each, source.message_type.fields, parts) for each in items
            )
            if None in seen[field.name].values():
                raise Unreadable
            continue
        if len(items) > 1 and not field.is_repeated:
            raise Unreadable
        items = [_item(each, source, field, classes, by_runtime) for each in items]
        if None in items and (classes or field.is_repeated or _unset(field) is not None):
            raise Unreadable
        items = [each for each in items if each is not None]
        if field.is_required and not items:
            raise Unreadable
        seen[field.name] = items if field.is_repeated else items[0] if items else _unset(field)
    if sum(seen[each.name] is not None for each in read.fields if in_oneof(each)) > 1:
        raise Unreadable
    return seen


def _sent(value, source, field, shows_zero):
    """A zero without presence is not sent, and counts only where the reader needs it."""
    if source.is_repeated:
        return list(value.items() if is_map(source) else value)
    alike = _family(source) == _family(field) and not (source.message_type or field.is_repeated)
    if value is None and alike and not (in_oneof(source) or in_oneof(field)):
        # Unset, it means its writer's default, where the reader would assume another value.
        assumed, meant = field.default_value, source.default_value
        differs = (assumed or 0) != (meant or 0)
        if source.has_default_value if _unset(field) is None else differs:
            return [meant]
    needed = _family(source) == _family(field) and (
        field.is_required or field.has_default_value or shows_zero
    )
    unsent = not source.has_presence and value in (0, "", b"", "S0") and not needed
    return [] if value is None or unsent else [value]


def _unset(field):
    if field.has_presence and not field.has_default_value:
        return None
    return "S0" if field.enum_type else field.default_value


def _family(field):
    return field.message_type.name if field.message_type else field.cpp_type == field.CPPTYPE_STRING


def _item(value, source, field, classes, by_runtime):
    """None for a number that a closed enum lacks."""
    if _family(source) != _family(field):
        raise Unreadable
    if field.message_type:
        return expected(
            value, source.message_type, field.message_type, classes, by_runtime=by_runtime
        )
    if field.cpp_type == field.CPPTYPE_STRING:
        return _text(value.encode() if isinstance(value, str) else value, field)
    number = int(value[1:]) if isinstance(value, str) else value
    symbols = {each.number: each.name for each in field.enum_type.values} if field.enum_type else {}
    if number in symbols or (symbols and field.enum_type.is_closed):
        return symbols.get(number)
    if not _fits(number, field):
        raise Unreadable
    return number


def _text(data, field):
    try:
        return data.decode() if field.type == field.TYPE_STRING else data
    except UnicodeError:
        raise Unreadable from None


def _fits(number, field):
    if form := {field.TYPE_FLOAT: "f", field.TYPE_DOUBLE: "d"}.get(field.type):
        return struct.unpack(form, struct.pack(form, number)) == (number,)
    lowest, highest = (
        (0, 1) if field.type == field.TYPE_BOOL else BOUNDS.get(field.cpp_type, BOUNDS[1])
    )
    return lowest <= number <= highest and number % 1 == 0
