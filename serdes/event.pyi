from collections.abc import Callable
from typing import Any, Generic, TypeVar, final
from uuid import UUID

from wiretag.serdes.changes import Changes
from wiretag.serdes.forwarding.other_events import Source
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.type_variables import Message, T
from wiretag.serdes.typed.binding import Binding

_Part = TypeVar("_Part")

@final
class Plan:
    name: str | None
    writer: Schema
    reader_schema: Schema
    start: int
    rewrite: Rewrite
    binding: Binding | None
    unseen: tuple[str, ...]
    schema_id: int | UUID | None
    transformed: Callable[[Plan, bytes, Any], tuple[Plan, bytes]] | None
    decoded: Changes
    @property
    def is_refusal(self) -> bool: ...
    def __init__(
        self,
        resolution: Resolution,
        schema_id: int | UUID | None = None,
        writer: Schema | None = None,
        reader: Schema | None = None,
        rewrite: Rewrite | None = None,
        binding: Binding | None = None,
    ) -> None: ...

@final
class Event(Generic[T, Message]):
    """A message that was read, and what is known of its writer. A tombstone has no writer."""

    value: T
    key: Any
    """Set by a consumer: the message's key, or its routing key."""
    message: Message
    """Set by a consumer: the broker client's own message."""
    def __init__(self) -> None: ...
    @property
    def name(self) -> str | None:
        """The full name of the event's type."""
    @property
    def schema_id(self) -> int | UUID | None: ...
    @property
    def writer(self) -> Schema | None: ...
    @property
    def unseen(self) -> tuple[str, ...]:
        """Paths that the writer has and this reader lacks."""
    @property
    def defaulted(self) -> tuple[str, ...]:
        """Paths that this reader has and the writer lacks."""
    def carry(self, old: object, new: _Part) -> _Part:
        """Returns `new`, to which `forward` will give what is unseen of `old`, if not None."""
    def replace(self, part: _Part, /, **changes: Any) -> _Part:
        """A copy of `part` with these changes, which keeps what is unseen of `part`."""
    @property
    def _source(self) -> Source | None: ...
    def _knows(self, part: object) -> bool: ...
    def _is_declared_new(self, part: object) -> bool: ...
    def _references_to(self, part: object) -> int: ...
    @property
    def _decoded(self) -> Changes: ...
    def _body(self) -> bytes: ...
    def _as_read(self) -> Any: ...
    def _rewritten(self, rewrite: Rewrite, value: object, body: bytes) -> bytes: ...
