"""Reads, sends and redrives on RabbitMQ."""

import asyncio
import struct
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from itertools import count as numbers
from math import inf
from typing import Any, NamedTuple

from aio_pika import DeliveryMode
from aiormq.abc import DeliveredMessage
from pamqp.commands import Basic

from wiretag.adapters.headers import pairs
from wiretag.adapters.rabbitmq.properties import decode_leniently, exact
from wiretag.adapters.rabbitmq.queue_types import QueueType
from wiretag.adapters.rabbitmq.tools import readers
from wiretag.adapters.rabbitmq.tools.blocking_session import BlockingSession
from wiretag.adapters.rabbitmq.tools.connection import address
from wiretag.adapters.rabbitmq.tools.exchange_follower import PREFETCH, ExchangeFollower
from wiretag.adapters.rabbitmq.tools.management import Management
from wiretag.adapters.rabbitmq.tools.queues import SourceQueue, headers_of
from wiretag.adapters.rabbitmq.tools.redrive import send_back_next
from wiretag.adapters.rabbitmq.tools.rehearsal import rehearse
from wiretag.adapters.rabbitmq.tools.streams import between, last_offset, offset_of
from wiretag.adapters.readers.census import Census
from wiretag.adapters.tools.broker import RawMessage, ReadRequest
from wiretag.adapters.tools.errors import UsageError
from wiretag.adapters.tools.redrive import RedriveRequest, RedriveResult
from wiretag.adapters.tools.rehearsal import Received, Scenario
from wiretag.serdes.errors import BrokerError, EncodeError
from wiretag.serdes.framing import amqp_payload
from wiretag.serdes.schema import Schema

_LONGEST_KEY = 255
_PROPERTIES = (
    *("app_id", "content_encoding", "content_type", "correlation_id", "expiration"),
    *("message_id", "message_type", "priority", "reply_to", "timestamp"),
)


class _ReadSettings(NamedTuple):
    """The options that say what to read."""

    bind: bool = False
    routing_keys: list[str] | None = None
    peek: int | None = None
    move_to_back: bool = False


def open_broker(options: Mapping[str, Any], note: Callable[[str], None]) -> "RabbitMQBroker":
    return RabbitMQBroker(options["amqp"], note)


class RabbitMQBroker:
    """The `Broker` for RabbitMQ."""

    has_topics = False

    def __init__(self, url: str, note: Callable[[str], None]) -> None:
        self.description = f"RabbitMQ at {address(url)}"
        self._url = url
        self._note = note
        self._cleanup = ExitStack()

    def read(self, name: str, request: ReadRequest) -> Generator[list[RawMessage]]:
        source = _ReadSettings(**request.options)
        if request.stop_at_end and not source.peek:
            raise UsageError("an exchange keeps no messages; read a queue's with --peek N")
        if source.peek and (source.bind or source.routing_keys):
            raise UsageError("--peek reads a queue; --bind and --routing-key are for an exchange")
        if source.move_to_back and not source.peek:
            raise UsageError("--move-to-back needs --peek N")
        read, numbered = self._peek if source.peek else self._listen, numbers(1)
        for batch in read(name, source, request.count):
            yield [_message(each, next(numbered)) for each in batch]

    def with_schema(self, message: RawMessage, schema: Schema, *, is_new: bool) -> RawMessage:
        given = _given_properties(message)
        own = {"content_type": schema.content_type, "message_type": schema.name}
        return message._replace(metadata={"properties": given | own if is_new else own | given})

    def check(self, message: RawMessage) -> None:
        try:
            if len((message.key or b"").decode().encode()) > _LONGEST_KEY:
                raise ValueError(f"it is over {_LONGEST_KEY} bytes")
        except ValueError as error:
            raise EncodeError(f"a routing key is text of up to {_LONGEST_KEY} bytes") from error
        try:
            _properties(message).marshal()
        except (TypeError, ValueError, ArithmeticError, struct.error) as error:
            raise EncodeError(f"AMQP cannot carry a header or property: {error}") from error

    def find(self, name: str) -> None:
        if name:
            self._session.run(self._session.channel.exchange_declare(name, passive=True))

    def send(self, name: str, messages: Sequence[RawMessage]) -> None:
        session = self._session

        async def send_all() -> None:
            sends = [
                session.send(name, (m.key or b"").decode(), m.value or b"", _properties(m))
                for m in messages
            ]
            for failure in filter(None, await asyncio.gather(*sends, return_exceptions=True)):
                raise failure

        session.run(send_all())

    def redrive(self, name: str, request: RedriveRequest) -> Generator[list[RedriveResult]]:
        """One at a time, so that a failure finds only one of them in flight."""
        if name and not self._session.run(readers.exists(self._session, name, as_exchange=False)):
            raise UsageError(f"{self.description} has no queue {name!r}")
        with self._queue(name) as queue:
            if queue.type is QueueType.STREAM:
                raise UsageError(
                    f"queue {name!r} is a stream, which keeps what is read, so every run would "
                    "send its messages again. Copy them with tail --peek N --envelope, and publish."
                )
            left = request.count or inf
            for number in range(1, self._session.run(queue.length()) + 1):
                if left:
                    outcome = self._session.run(send_back_next(queue, number, request))
                    if outcome is None:
                        return
                    left -= outcome.destination is not None
                    yield [outcome]
                # The rest follow those that went to the back, so that the queue keeps its order.
                elif not (queue.moved_to_back and self._session.run(queue.look())):
                    return

    def census(self, name: str, options: Mapping[str, Any]) -> Census:
        session, keys = self._session, options.get("routing_keys") or ()
        is_exchange, is_queue = (
            bool(name) and session.run(readers.exists(session, name, as_exchange=each))
            for each in (True, False)
        )
        if not (is_exchange or is_queue):
            raise UsageError(f"{self.description} has no exchange or queue {name!r}")
        queues: set[str] | None = {name} if is_queue else set()
        if is_exchange and "management" in options:
            queues = {
                *(queues or ()),
                *Management(options["management"], self._url).queues(name, keys),
            }
        elif keys:
            raise UsageError("--routing-key needs an exchange, and --management URL")
        elif is_exchange:
            queues = None
        return session.run(readers.census(session, name, queues))

    def held(self, name: str) -> Iterator[RawMessage]:
        with self._queue(name) as queue:
            if queue.type is not QueueType.STREAM:
                raise UsageError(
                    f"queue {name!r} is not a stream, so its messages cannot be read without "
                    "keeping them from its consumers. Check against every version with --subject."
                )
            for batch in self._stream(name, None):
                yield from (_message(each, offset_of(each)) for each in batch)

    def rehearse(self, scenario: Scenario) -> Received:
        return rehearse(self._url, scenario)

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _session(self) -> BlockingSession:
        decode_leniently()
        return self._cleanup.enter_context(closing(BlockingSession(self._url)))

    @contextmanager
    def _queue(self, name: str) -> Iterator[SourceQueue]:
        queue = self._session.run(SourceQueue.open(self._session, name))
        try:
            yield queue
        finally:
            with suppress(BrokerError):
                self._session.run(queue.close())

    def _stream(self, name: str, most: int | None) -> Iterator[list[DeliveredMessage]]:
        """From its start, in batches."""
        session, left = self._session, most or inf
        if (last := session.run(last_offset(session, name))) is None:
            return
        messages = between(session, name, 0, last)

        async def take() -> list[DeliveredMessage]:
            batch: list[DeliveredMessage] = []
            while len(batch) < min(left, PREFETCH) and (message := await anext(messages, None)):
                batch.append(message)
            return batch

        try:
            while batch := session.run(take()):
                left -= len(batch)
                yield batch
        finally:
            with suppress(BrokerError):
                session.run(messages.aclose())

    def _peek(
        self, name: str, source: _ReadSettings, most: int | None
    ) -> Iterator[list[DeliveredMessage]]:
        """They are back before any is shown, so a slow reader keeps none from the consumers."""
        count = min(filter(None, (source.peek, most)))
        with self._queue(name) as queue:
            if queue.type is QueueType.QUORUM and not source.move_to_back:
                raise UsageError(
                    f"queue {name!r} is a quorum queue, which drops a message that is put back too "
                    "often. --move-to-back reads it without that risk, but changes its order: each "
                    "message that is read goes to the back, as a copy."
                )
            taken: list[DeliveredMessage] = []
            if queue.type is QueueType.STREAM:
                taken = [each for batch in self._stream(name, count) for each in batch]
            else:
                count = min(count, self._session.run(queue.length()))
                while len(taken) < count and (message := self._session.run(queue.look())):
                    taken.append(message)
        yield taken

    def _listen(
        self, name: str, source: _ReadSettings, most: int | None
    ) -> Iterator[list[DeliveredMessage]]:
        if not name:
            raise UsageError("the default exchange cannot be followed; read a queue with --peek N")
        keys, follower = source.routing_keys or ["#"], ExchangeFollower(self._session)
        try:
            self.find(name)
        except BrokerError as error:
            advice = ". If it is a queue, use --peek N." if "NOT_FOUND" in str(error) else ""
            raise BrokerError(f"{error}{advice}") from error
        if not source.bind:
            raise UsageError(
                f"to follow exchange {name!r}, tail must bind a queue to it. A message "
                "that reaches no other queue then counts as delivered: its publisher is not told, "
                "and no alternate exchange gets it. Give --bind to accept that, or read a queue "
                "with --peek N."
            )
        self._session.run(follower.bind(name, keys))
        advice = "" if source.routing_keys else " A direct exchange needs --routing-key."
        self._note(f"Following exchange {name}, bound with {', '.join(keys)}.{advice}")
        left = most or inf
        while left:
            batch = self._session.run(follower.take(min(left, PREFETCH)))
            left -= len(batch)
            yield batch


def _message(delivery: DeliveredMessage, number: int) -> RawMessage:
    sent = delivery.header.properties
    given: dict[str, Any] = {
        name: value for name, value in sent if name in _PROPERTIES and value is not None
    }
    metadata = {"number": number, "exchange": delivery.exchange, "properties": given}
    key = (delivery.routing_key or "").encode(errors="surrogateescape")
    headers = headers_of(delivery)
    if "x-stream-offset" in headers:
        metadata["offset"] = headers.pop("x-stream-offset")
    return RawMessage(amqp_payload(delivery.body, headers), key, pairs(headers), metadata)


def _given_properties(message: RawMessage) -> dict[str, Any]:
    if not isinstance(given := message.metadata.get("properties", {}), dict):
        raise EncodeError("expected an object", "properties")
    return given


def _properties(message: RawMessage) -> Basic.Properties:
    given = _given_properties(message)
    if unknown := given.keys() - set(_PROPERTIES):
        raise ValueError(f"{min(unknown)} is not one of {', '.join(_PROPERTIES)}")
    headers = dict(message.headers or ())
    if len(headers) < len(message.headers or ()):
        raise ValueError("two headers have one name")
    mode = DeliveryMode.PERSISTENT.value
    return exact(Basic.Properties(headers=headers or None, delivery_mode=mode, **given))
