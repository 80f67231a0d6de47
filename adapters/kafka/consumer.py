"""Consuming from Kafka, on the calling thread or on an event loop."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from inspect import isawaitable, iscoroutinefunction
from typing import Any, TypeVar, Unpack

from confluent_kafka import Message

from wiretag.adapters.delivery.actions import TICK, AbortTransaction, CommitTransaction, Poll, Work
from wiretag.adapters.delivery.asynchronous import AsyncConsumer
from wiretag.adapters.delivery.blocking import BlockingConsumer
from wiretag.adapters.delivery.options import ConsumerOptions, Settings
from wiretag.adapters.kafka.decoder import KafkaDecoder, KeyDeserializers
from wiretag.adapters.kafka.seeks import Partition, Seek, SeekTo
from wiretag.adapters.kafka.transport import KafkaTransport
from wiretag.serdes.asynchronous import AsyncDeserializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError
from wiretag.serdes.event import Event
from wiretag.serdes.type_variables import T

KafkaEvent = Event[T, Message]
"""For annotating a handler, so that a type checker knows `event.message`."""

R = TypeVar("R")
Deserializers = (
    Deserializer[T] | AsyncDeserializer[T] | Mapping[str, Deserializer[T] | AsyncDeserializer[T]]
)
RebalanceCallback = Callable[[Any, list[Partition]], object]
"""It gets the consumer, and `(topic, partition)` pairs."""


class _GroupMember:
    """The arguments and the methods that are particular to Kafka."""

    def _join(
        self,
        config: Mapping[str, Any],
        deserializer: object,
        topics: Sequence[str],
        key_deserializer: KeyDeserializers,
        dead_letter: str | None,
        max_uncommitted: int,
        service: str | None,
        settings: Settings,
    ) -> list[Deserializer]:
        if max_uncommitted < 1:
            raise BrokerError(f"max_uncommitted must be at least 1, not {max_uncommitted}")
        topics = [topics] if isinstance(topics, str) else list(topics)
        reader = KafkaDecoder(deserializer, key_deserializer, checks=settings.check_fingerprints)
        self._kafka = KafkaTransport(
            config, topics, reader, settings, dead_letter, max_uncommitted, service
        )
        for topic in topics:
            if not topic.startswith("^"):
                reader.deserializers.get(topic)
        return list(reader.deserializers.serdes.values())

    def seek(self, to: SeekTo, *, topic: str | None = None, partition: int | None = None) -> None:
        """Goes on from an offset, a `datetime`, `"earliest"` or `"latest"`, and commits that.

        It applies to this consumer's partitions, or to those that `topic` and `partition` choose,
        before the next event. Any thread may call it, even before there are any partitions.
        """
        self._kafka.seeks.asked.append(Seek(to, topic, partition))
        self._kafka.state.poll_soon()


class EventConsumer(_GroupMember, BlockingConsumer[T, Message]):
    """A member of a consumer group, to `run` or to iterate over.

    `deserializer` may be a dict of them by topic. With a `service` name, it announces what it
    reads, for `wiretag check --live`. docs/delivery.md has the other options.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        deserializer: Deserializers[T],
        *,
        topics: Sequence[str],
        key_deserializer: KeyDeserializers = None,
        dead_letter: str | None = None,
        service: str | None = None,
        max_uncommitted: int = 10_000,
        on_assign: RebalanceCallback | None = None,
        on_revoke: RebalanceCallback | None = None,
        **options: Unpack[ConsumerOptions],
    ) -> None:
        if iscoroutinefunction(on_assign) or iscoroutinefunction(on_revoke):
            raise BrokerError("an async on_assign or on_revoke needs AsyncEventConsumer")
        readers = self._join(
            config,
            deserializer,
            topics,
            key_deserializer,
            dead_letter,
            max_uncommitted,
            service,
            Settings(**options),
        )
        if on_assign is not None:
            self._kafka.on_assign = lambda partitions: on_assign(self, partitions)
        if on_revoke is not None:
            self._kafka.on_revoke = lambda partitions: on_revoke(self, partitions)
        super().__init__(self._kafka.state, self._kafka, readers)


class AsyncEventConsumer(_GroupMember, AsyncConsumer[T, Message]):
    """`EventConsumer`, for asyncio. Rebalance callbacks run on the event loop, and may be async."""

    def __init__(
        self,
        config: Mapping[str, Any],
        deserializer: Deserializers[T],
        *,
        topics: Sequence[str],
        key_deserializer: KeyDeserializers = None,
        dead_letter: str | None = None,
        service: str | None = None,
        max_uncommitted: int = 10_000,
        on_assign: RebalanceCallback | None = None,
        on_revoke: RebalanceCallback | None = None,
        **options: Unpack[ConsumerOptions],
    ) -> None:
        readers = self._join(
            config,
            deserializer,
            topics,
            key_deserializer,
            dead_letter,
            max_uncommitted,
            service,
            Settings(**options),
        )
        transport = _OnOwnThread(self._kafka)
        if on_assign is not None:
            self._kafka.on_assign = lambda partitions: transport.call_back(
                on_assign, self, partitions
            )
        if on_revoke is not None:
            self._kafka.on_revoke = lambda partitions: transport.call_back(
                on_revoke, self, partitions
            )
        super().__init__(self._kafka.state, transport, readers)


class _OnOwnThread:
    """The client blocks, so one thread makes all its calls that can wait."""

    def __init__(self, transport: KafkaTransport) -> None:
        self._transport = transport
        self._thread = ThreadPoolExecutor(1, "wiretag-kafka")
        self._keeping_alive: Future[None] | None = None

    async def open(self) -> None:
        await self._call(self._transport.open)

    async def poll(self, request: Poll) -> None:
        await self._call(self._transport.poll, request)

    def keep_alive(self) -> None:
        if self._keeping_alive is None or self._keeping_alive.done():
            self._keeping_alive = self._thread.submit(self._transport.keep_alive)

    async def perform(self, work: Work) -> None:
        if isinstance(work, CommitTransaction | AbortTransaction):
            await self._call(self._transport.perform, work)
        else:
            self._transport.perform(work)

    async def use_transactions(self, producer: Any) -> None:
        await self._call(self._transport.use_transactions, producer)

    async def close(self) -> None:
        try:
            await self._call(self._transport.close)
        finally:
            self._thread.shutdown(wait=False)

    def call_back(self, function: Callable[..., object], *arguments: object) -> None:
        """Holds up the rebalance until `function` has run on the event loop."""

        async def call() -> None:
            if isawaitable(result := function(*arguments)):
                await result

        outcome = asyncio.run_coroutine_threadsafe(call(), self._loop)
        while not wait([outcome], TICK).done:
            if self._loop.is_closed():
                return
        outcome.result()

    async def _call(self, function: Callable[..., R], *arguments: object) -> R:
        self._loop = asyncio.get_running_loop()
        # Shielded, so that closing or aborting is not called off while it waits for its turn.
        return await asyncio.shield(self._loop.run_in_executor(self._thread, function, *arguments))
