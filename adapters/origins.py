"""Remembers the event behind a value that was handed out alone, so that it can be forwarded."""

from dataclasses import dataclass, field
from enum import Enum
from sys import getrefcount
from typing import Any
from weakref import WeakValueDictionary

from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer

_SHARED = type(None), str, bytes, int, float, Enum
"""Python reuses these objects, so their identity says nothing."""
_FEWEST_BETWEEN_SWEEPS = 16


@dataclass(eq=False)
class Origin:
    """Where a value came from."""

    value: Any
    event: Event | None
    versions: set[bytes] = field(default_factory=set)
    """What a database row has held since the event was read, and so can be overwritten."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self.value, None, self.versions)  # An event cannot be pickled.


_by_id: WeakValueDictionary[int, Origin] = WeakValueDictionary()
_in_use: dict[Origin, int] = {}
"""Each with the count of references at which nobody else has its value."""
_sweep_at = _FEWEST_BETWEEN_SWEEPS


def remember(event: Event) -> Origin:
    """For as long as the value is in use. Call it before anything else refers to the value."""
    origin = Origin(event.value, event)
    if not isinstance(origin.value, _SHARED):
        if len(_in_use) >= _sweep_at:
            _sweep()
        _by_id[id(origin.value)] = origin
        _in_use[origin] = _references(origin)
    return origin


def value_of(event: Event, deserializer: Deserializer[Any]) -> Any:
    """The value, for a function that does not take the `Event`."""
    if event.writer not in deserializer.schemas or event.unseen:
        remember(event)
    return event.value


def origin_of(value: Any, serializer: Serializer[Any]) -> Origin | None:
    """None for a new value, a copy, or one that is now written as a record of another name."""
    origin = _by_id.get(id(value))
    if origin is None or origin.event is None:
        return None
    names = [each.name for each in serializer.schemas]
    return origin if not names or origin.event.name in names else None


def event_to_forward(value: Any, serializer: Serializer[Any]) -> Event | None:
    """`value` itself, if it is an `Event`."""
    if type(value) is Event:
        return value
    origin = origin_of(value, serializer)
    if origin is None or origin.event is None:
        return None
    origin.event.value = value  # A row may have saved a copy through it.
    return origin.event


def release(address: int) -> None:
    """Lets go at once of a value, by its id, if the caller has the only other reference to it."""
    origin = _by_id.get(address)
    if origin is not None and _references(origin) - 1 <= _in_use.get(origin, -1):
        _in_use.pop(origin, None)


def _references(origin: Origin) -> int:
    """A dict cannot be referred to weakly, so only this tells whether it is still in use."""
    in_event = 0 if origin.event is None else origin.event._references_to(origin.value)
    return getrefcount(origin.value) - in_event


def _sweep() -> None:
    global _sweep_at
    for origin, unused in _in_use.copy().items():
        if _references(origin) <= unused:
            _in_use.pop(origin, None)
    _sweep_at = 2 * len(_in_use) + _FEWEST_BETWEEN_SWEEPS
