"""Turns the serializer or deserializer that a user passes into one that never blocks."""

from typing import Any, TypeVar

from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError
from wiretag.serdes.serializer import Serializer

S = TypeVar("S", Serializer, Deserializer)


def never_waiting(serde: Any) -> Any:
    """One that raises `Miss` where `serde` would ask the registry. A function stays as it is."""
    if isinstance(serde, Serializer | AsyncSerializer):
        return AsyncSerializer.of(serde).unwaiting
    if isinstance(serde, Deserializer | AsyncDeserializer):
        return AsyncDeserializer.of(serde).unwaiting
    return serde


def as_serializer(given: Any) -> Serializer:
    """`never_waiting`, for an argument that must be a serializer."""
    return _require(given, Serializer)


def as_deserializer(given: Any) -> Deserializer:
    return _require(given, Deserializer)


def require_prefix(serializer: Serializer, client: str) -> None:
    if serializer._id_in_header:
        raise BrokerError(
            f'{client} lets a serializer add no header, so schema_id="header" cannot work. '
            "Leave that out, or publish with one of wiretag's own producers."
        )


def _require(given: Any, kind: type[S]) -> S:
    if isinstance(serde := never_waiting(given), kind):
        return serde
    found = f"the class {given.__name__}" if isinstance(given, type) else type(given).__name__
    raise TypeError(f"expected a {kind.__name__}(registry, schema), got {found}")
