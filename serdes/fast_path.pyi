from collections.abc import Callable, Iterable
from typing import Generic, final
from uuid import UUID

from wiretag.serdes.changes import Changes
from wiretag.serdes.codec.choice import Choice
from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.event import Event, Plan
from wiretag.serdes.plan_cache import PlanCache
from wiretag.serdes.schema import Schema
from wiretag.serdes.subjects import SerializationContext
from wiretag.serdes.target_schema import TargetSchema
from wiretag.serdes.type_variables import T, Value

_Data = bytes | bytearray | memoryview | None

@final
class Timer:
    interval: int
    def __init__(self) -> None: ...
    @property
    def age(self) -> int: ...
    def reset(self) -> None: ...

@final
class SubjectWriter:
    changes: Changes
    def __init__(
        self,
        prefix: bytes,
        id_length: int,
        writer_for: Callable[[type], Writer],
        name: str | None,
        changes: Changes,
    ) -> None: ...

class EventChoice(Choice):
    def __init__(
        self,
        writers: Iterable[Writer],
        names: Iterable[str],
        index_for: Callable[[type], int | None],
    ) -> None: ...

class FastSerializer(Generic[T]):
    _value_routes: tuple[dict[str | None, SubjectWriter], ...]
    _key_routes: tuple[dict[str | None, SubjectWriter], ...]
    _target_schemas: dict[tuple[Plan, str | None, bool], TargetSchema]
    _id_in_header: bool
    _timer: Timer
    def __init__(self, schemas: int, choice: Choice | None, id_in_header: bool) -> None: ...
    def __call__(
        self, value: Value[T], ctx: SerializationContext | None = None
    ) -> bytes | None: ...
    def forward(self, event: Event, ctx: SerializationContext | None = None) -> bytes | None:
        """Write an `Event` with the changes to its value, and all that its reader could not see."""

class FastDeserializer(Generic[T]):
    _plans: PlanCache
    def __call__(self, data: _Data, ctx: SerializationContext | None = None) -> T | None: ...
    def read(self, data: _Data, ctx: SerializationContext | None = None) -> Event[T]: ...
    def _locate(self, data: _Data, ctx: SerializationContext | None) -> tuple[Plan, bytes]: ...
    def _read_located(self, plan: Plan, message: bytes) -> tuple[Plan, bytes, object]: ...
    def _writer_of(
        self, data: _Data, ctx: SerializationContext | None = None
    ) -> tuple[int | UUID, Schema] | None: ...
