"""The serializer and deserializer for asyncio.

They run the blocking classes' own code. Where that would call the registry, it raises `Miss`; the
call is made on a thread, and the message is tried again.
"""

import asyncio
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar, Unpack, overload

from wiretag.serdes.broker_messages import as_batch
from wiretag.serdes.deserializer import Deserializer, Options
from wiretag.serdes.event import Event
from wiretag.serdes.schema_arguments import Schemas
from wiretag.serdes.schema_source import SchemaSource
from wiretag.serdes.serializer import Serializer, SerializerOptions
from wiretag.serdes.subjects import SerializationContext
from wiretag.serdes.transforms.bypass_guard import bypassed, refuse_bypass
from wiretag.serdes.type_variables import Classes, T, Value

if TYPE_CHECKING:
    from wiretag.serdes.arrow.table import Table

R = TypeVar("R")
Core = TypeVar("Core", Serializer, Deserializer)
Data = bytes | bytearray | memoryview | None


class Miss(Exception):
    """A cache miss: run `fetch`, which blocks, pass its result to `use`, and then call again."""

    def __init__(
        self, key: Hashable, fetch: Callable[[], Any], use: Callable[[Any], object] | None = None
    ) -> None:
        self.key, self.fetch, self.use = key, fetch, use


def _miss(*arguments: Any) -> NoReturn:
    raise Miss(*arguments)


def _never_waiting(blocking: Core) -> Core:
    twin = copy(blocking)
    twin._wait = _miss
    return twin


def _require_no_override(serde: object, base: type, *methods: str) -> None:
    for name in methods:
        if getattr(type(serde), name) is not getattr(base, name):
            raise bypassed(type(serde), name, "a producer or a consumer")


def _on_own_thread(call: Callable[[], Any]) -> asyncio.Future[Any]:
    """A hanging registry would fill the loop's own executor, which also resolves host names."""
    executor = ThreadPoolExecutor(1, "wiretag")
    result = asyncio.get_running_loop().run_in_executor(executor, call)
    executor.shutdown(wait=False)
    return result


class _Fetches:
    """Runs each fetch on a worker thread. Tasks that miss the same thing share one."""

    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Future[Any]] = {}

    async def run(
        self, call: Callable[[Any, Any], R], given: Any, ctx: SerializationContext | None
    ) -> R:
        while True:
            try:
                return call(given, ctx)
            except Miss as caught:
                miss = caught
            # Shielded, since one task's cancellation must not fail the others.
            result = await asyncio.shield(self._share(miss))
            if miss.use is not None:
                miss.use(result)

    def _share(self, miss: Miss) -> asyncio.Future[Any]:
        key = asyncio.get_running_loop(), miss.key

        def forget(fetch: asyncio.Future[Any]) -> None:
            del self._running[key]
            if not fetch.cancelled():
                fetch.exception()  # Or asyncio logs it, if nobody is waiting any more.

        if key not in self._running:
            self._running[key] = _on_own_thread(miss.fetch)
            self._running[key].add_done_callback(forget)
        return self._running[key]


class AsyncSerializer(Generic[T]):
    """A `Serializer` whose calls are awaited, and never block the loop on the registry."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        refuse_bypass(cls, "forward")

    @overload
    def __init__(
        self, registry: SchemaSource, schema: Classes[T], **options: Unpack[SerializerOptions]
    ) -> None: ...
    @overload
    def __init__(
        self, registry: SchemaSource, schema: Schemas, **options: Unpack[SerializerOptions]
    ) -> None: ...
    def __init__(self, registry: SchemaSource, schema: Any, **options: Any) -> None:
        self._wrap(Serializer(registry, schema, **options))

    @classmethod
    def of(cls, serializer: "Serializer[T] | AsyncSerializer[T]") -> "AsyncSerializer[T]":
        """One with the same settings and caches as `serializer`."""
        if not isinstance(serializer, Serializer):
            return serializer
        return cls.__new__(cls)._wrap(serializer)

    def _wrap(self, blocking: Serializer[T]) -> Self:
        self.blocking = blocking
        self._unwaiting = _never_waiting(blocking)
        self._fetches = _Fetches()
        return self

    @property
    def unwaiting(self) -> Serializer:
        """For the adapters. It raises `Miss` where `blocking` would ask the registry."""
        _require_no_override(self, AsyncSerializer, "__call__", "forward")
        return self._unwaiting

    async def __call__(
        self, value: Value[T], ctx: SerializationContext | None = None
    ) -> bytes | None:
        return await self._fetches.run(self._unwaiting, value, ctx)

    async def forward(self, event: Event, ctx: SerializationContext | None = None) -> bytes | None:
        return await self._fetches.run(self._unwaiting.forward, event, ctx)

    async def prepare(self, topic: str | None = None, *, key: bool = False) -> None:
        await _on_own_thread(partial(self.blocking.prepare, topic, key=key))


class AsyncDeserializer(Generic[T]):
    """A `Deserializer` whose calls are awaited, and never block the loop on the registry."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        refuse_bypass(cls, "read")
        refuse_bypass(cls, "to_arrow")

    @overload
    def __init__(
        self, registry: SchemaSource, schema: Classes[T], **options: Unpack[Options]
    ) -> None: ...
    @overload
    def __init__(
        self,
        registry: SchemaSource,
        schema: Schemas | None = None,
        *,
        into: Classes[T] | None = None,
        **options: Unpack[Options],
    ) -> None: ...
    def __init__(self, registry: SchemaSource, schema: Any = None, **options: Any) -> None:
        self._wrap(Deserializer(registry, schema, **options))

    @classmethod
    def of(cls, deserializer: "Deserializer[T] | AsyncDeserializer[T]") -> "AsyncDeserializer[T]":
        """One with the same settings and caches as `deserializer`."""
        if not isinstance(deserializer, Deserializer):
            return deserializer
        return cls.__new__(cls)._wrap(deserializer)

    def _wrap(self, blocking: Deserializer[T]) -> Self:
        self.blocking = blocking
        self._unwaiting = _never_waiting(blocking)
        self._fetches = _Fetches()
        return self

    @property
    def unwaiting(self) -> Deserializer[T]:
        """For the adapters. It raises `Miss` where `blocking` would ask the registry."""
        _require_no_override(self, AsyncDeserializer, "__call__", "read")
        return self._unwaiting

    async def __call__(self, data: Data, ctx: SerializationContext | None = None) -> T | None:
        return await self._fetches.run(self._unwaiting, data, ctx)

    async def read(self, data: Data, ctx: SerializationContext | None = None) -> Event[T]:
        return await self._fetches.run(self._unwaiting.read, data, ctx)

    async def to_arrow(
        self,
        messages: Iterable[Any],
        ctx: SerializationContext | None = None,
        *,
        truncate_timestamps: bool = False,
    ) -> "Table":
        """As `Deserializer.to_arrow`. It decodes on the loop's thread, as the other calls do."""
        builder = self._unwaiting._table_builder(truncate_timestamps)

        def resume(batch: tuple[Any, ...], ctx: SerializationContext | None) -> None:
            builder.extend(batch, ctx, start=len(builder))

        await self._fetches.run(resume, as_batch(messages), ctx)
        return builder.finish()

    async def prepare(self, topic: str | None = None) -> None:
        await _on_own_thread(partial(self.blocking.prepare, topic))
