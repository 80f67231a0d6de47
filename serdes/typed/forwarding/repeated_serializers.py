"""Refuses serializers that would change a value again each time that it is forwarded.

A message does not say whether its producer has run them. So they may run in `forward` only if that
makes no difference: the class reads their result back as it was, or they only mask the value.
"""

import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING
from decimal import Decimal
from functools import lru_cache
from typing import Any

from wiretag.serdes.errors import EncodeError, ValueFault
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.typed.field_mapping import FieldMapping, mapping_of
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.reading import Builders
from wiretag.serdes.typed.shapes import ClassShape
from wiretag.serdes.values.value_type import ANYTHING


def require_repeatable(instance: Any, received: Mapping[str, Any]) -> None:
    """`received` has the fields that the instance was built from, if they are known."""
    cls: Any = type(instance)
    mapping = mapping_of(cls, ANYTHING)
    if mapping is None or mapping.serializers is None:
        return
    held, once = _held_and_written(instance)
    changed = [
        name
        for name, field in mapping.record.fields.items()
        if name in once
        and _is_dumped(field.member.attribute, mapping)
        and not same(once[name], held.get(name, MISSING))
        and not same(once[name], received.get(name, MISSING))
    ]
    if not changed:
        return
    try:
        held_again, twice = _held_and_written(_read_back(instance, once, changed, mapping.record))
        # A mask may pad a short text, or change the order of a sorted list, before it is at rest.
        _, thrice = _held_and_written(_read_back(instance, twice, changed, mapping.record))
    except (EncodeError, KeyError):
        held_again = twice = thrice = {}
    for name in changed:
        is_undone = same(held_again.get(name, MISSING), held.get(name))
        # A number that is scaled down comes to rest too, at zero.
        keeps_numbers = set(_numbers(once[name])) <= set(_numbers(held.get(name)))
        is_mask = keeps_numbers and name in twice and same(thrice.get(name, MISSING), twice[name])
        if not (is_undone or is_mask):
            raise EncodeError(
                f"the serializer of {cls.__name__}.{name} would change the value that "
                "came in, which its producer may have serialized already. Forward the event with "
                "a class that has no serializer for that field, and make any change in the "
                "handler; or give the class a validator that undoes the serializer"
            )


def _is_dumped(attribute: str, mapping: FieldMapping) -> bool:
    assert mapping.serializers is not None
    return mapping.serializers.attributes is None or attribute in mapping.serializers.attributes


def _held_and_written(instance: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    written = flatten(instance, ANYTHING)
    return flatten(instance, ANYTHING, as_held=True), written if isinstance(written, dict) else {}


def _read_back(
    instance: Any, written: dict[str, Any], changed: list[str], record: ClassShape
) -> Any:
    """Without the class's validators if need be, since a masked card is no valid card."""
    with suppress(ValueFault):
        return _builder(record).build(written, Origins(written))
    twin = copy.copy(instance)
    for name in changed:
        object.__setattr__(twin, record.fields[name].member.attribute, written[name])
    return twin


@lru_cache(maxsize=1000)
def _builder(record: ClassShape) -> Any:
    return Builders((record,), ANYTHING).builder


def _numbers(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _numbers(part)
    elif isinstance(value, int | float | Decimal) and value == value:
        yield value
