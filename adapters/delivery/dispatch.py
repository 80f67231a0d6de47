"""Chooses the handler for an event, where `consumer.run` has one for each type."""

from collections.abc import Callable, Iterable, Mapping
from types import UnionType
from typing import Any, Union

from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import UnknownType
from wiretag.serdes.event import Event

Handler = Callable[[Event[Any]], Any]


class Dispatch:
    """A handler that calls one of several, by the event's class or full name."""

    def __init__(self, handlers: Mapping[Any, Handler], readers: Iterable[Deserializer]) -> None:
        self._handlers: dict[Any, Handler] = dict(handlers)
        if not self._handlers:
            raise ValueError("run needs at least one handler")
        readers = list(readers)
        for key, handler in self._handlers.items():
            if not callable(handler):
                raise TypeError(f"the handler for {key!r} is not callable")
            _check_key(key, readers)

    def __call__(self, event: Event) -> Any:
        return self.handler_for(event)(event)

    def handler_for(self, event: Event) -> Handler:
        """By the value's class, or else the type's name, or else the nearest base class."""
        handlers, value = self._handlers, event.value
        cls = type(value)
        keys: Iterable[Any] = [None] if value is None else (cls, event.name or "", *cls.__mro__)
        for key in keys:
            if (handler := handlers.get(key)) is not None:
                return handler
        kind = "a tombstone" if value is None else event.name or "a type with no name"
        error = UnknownType(f"run has no handler for {kind}")
        error.schema_id = event.schema_id
        error.advice = "Set it aside, or give run a handler for it."
        raise error


def _check_key(key: object, readers: list[Deserializer]) -> None:
    """With a misspelt key, all events of the type would be skipped or dead-lettered."""
    if key is None:
        return
    if not isinstance(key, str | type):
        raise TypeError(f"a handler's key is a class, a full name or None, not {key!r}")
    if isinstance(key, type):
        made = [cls for reader in readers for cls in reader._value_classes]
        # Which classes a union of them makes cannot be told here.
        if not any(cls is UnionType or cls is Union or issubclass(cls, key) for cls in made):
            raise ValueError(
                f"the deserializer never returns a {key.__qualname__}. Give it that class, "
                "or use the type's full name as the handler's key"
            )
    elif all(reader.schemas for reader in readers):
        names = sorted({each.name for reader in readers for each in reader.schemas if each.name})
        if key not in names:
            raise ValueError(f"the deserializer reads no {key!r}, only {', '.join(names)}")
