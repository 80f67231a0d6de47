"""What a type checker needs to follow an event's class through serializers and consumers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Any)
    Message = TypeVar("Message", default=Any)
else:
    from typing import TypeVar

    T = TypeVar("T")
    Message = TypeVar("Message")

Classes = type[T] | Sequence[type[T]]
Value: TypeAlias = T | Mapping[str, Any] | tuple[str | None, Any] | None
"""What a `Serializer[T]` takes: an instance, a dict, a `(name, value)` pair, or a tombstone."""
