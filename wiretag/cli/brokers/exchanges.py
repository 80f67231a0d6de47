"""The commands on RabbitMQ."""

import asyncio
import struct
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count as numbers
from math import inf
from uuid import uuid4

from aio_pika import DeliveryMode
from aiormq.abc import DeliveredMessage
from pamqp.commands import Basic
from pamqp.common import FieldTable

from wiretag.adapters.headers import pairs
from wiretag.adapters.rabbitmq.messages import exact
from wiretag.cli import terminal
from wiretag.cli.brokers import Message, Span
from wiretag.cli.brokers.queues import Queue
from wiretag.cli.brokers.rabbitmq import address
from wiretag.cli.brokers.session import Session
from wiretag.cli.errors import UsageError
from wiretag.serdes.errors import BrokerError, EncodeError

_PREFETCH = 500
_BACKLOG = 10_000
_LONGEST_KEY = 255
_PROPERTIES = (
    *("app_id", "content_encoding", "content_type", "correlation_id", "expiration"),
    *("message_id", "message_type", "priority", "reply_to", "timestamp"),
)


class Exchanges:
    has_topics = False

    def __init__(self, url: str) -> None:
        address(url)
        self._url = url

    def read(self, name: str, span: Span) -> Generator[list[Message]]:
        if span.from_beginning or span.last or span.stop_at_end:
            raise UsageError("an exchange keeps no messages; read a queue's with --peek N")
        if span.peek and span.routing_keys:
            raise UsageError("--peek reads a queue, and --routing-key is for an exchange")
        numbered = numbers(1)
        for batch in self._peek(name, span) if span.peek else self._listen(name, span):
            yield [_message(each, next(numbered)) for each in batch]

    def check(self, message: Message) -> None:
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

    def send(self, name: str, messages: Sequence[Message]) -> None:
        session = self._session

        async def send_all() -> None:
            sends = [
                session.send(name, (m.key or b"").decode(), m.value or b"", _properties(m))
                for m in messages
            ]
            for failure in filter(None, await asyncio.gather(*sends, return_exceptions=True)):
                raise failure

        session.run(send_all())

    def redrive(self, name: str, to: str | None, count: int | None, group: str) -> Generator[int]:
        """One at a time, so that a failure costs only one of them a delivery."""
        with self._queue(name) as queue:
            waiting = self._session.run(queue.length())
            for _ in range(min(waiting, count or waiting)):
                if not self._session.run(queue.redrive_one(to)):
                    return
                yield 1

    def close(self) -> None:
        if "_session" in vars(self):
            self._session.close()

    @cached_property
    def _session(self) -> Session:
        return Session(self._url)

    @contextmanager
    def _queue(self, name: str) -> Iterator[Queue]:
        queue = Queue(self._session, name)
        try:
            yield queue
        finally:
            with suppress(BrokerError):
                self._session.run(queue.close())

    def _peek(self, name: str, span: Span) -> Iterator[list[DeliveredMessage]]:
        """They are back before any is shown, so a slow reader keeps none from the consumers."""
        with self._queue(name) as queue:
            taken = self._session.run(queue.peek(min(filter(None, (span.peek, span.count)))))
        yield taken

    def _listen(self, name: str, span: Span) -> Iterator[list[DeliveredMessage]]:
        if not name:
            raise UsageError("the default exchange cannot be followed; read a queue with --peek N")
        keys, tap = span.routing_keys or ["#"], _Tap(self._session)
        try:
            self.find(name)
        except BrokerError as error:
            advice = ". If it is a queue, use --peek N." if "NOT_FOUND" in str(error) else ""
            raise BrokerError(f"{error}{advice}") from error
        self._session.run(tap.bind(name, keys))
        advice = "" if span.routing_keys else " A direct exchange needs --routing-key."
        terminal.note(f"Following exchange {name}, bound with {', '.join(keys)}.{advice}")
        left = span.count or inf
        while left:
            batch = self._session.run(tap.take(min(left, _PREFETCH)))
            left -= len(batch)
            yield batch


class _Tap:
    """A private queue, which drops its oldest messages before it would burden the broker."""

    def __init__(self, session: Session) -> None:
        self._channel = session.channel
        self._name = f"wiretag-tail-{uuid4().hex}"
        self._arrived: asyncio.Queue[DeliveredMessage] = asyncio.Queue()
        self._is_behind = False

    async def bind(self, exchange: str, keys: list[str]) -> None:
        channel = self._channel
        bound: FieldTable = {"x-max-length": _BACKLOG}
        await channel.queue_declare(self._name, exclusive=True, auto_delete=True, arguments=bound)
        for key in keys:
            await channel.queue_bind(self._name, exchange, key)
        await channel.basic_qos(prefetch_count=_PREFETCH)
        await channel.basic_consume(self._name, self._arrived.put)

    async def take(self, most: float) -> list[DeliveredMessage]:
        batch = []
        with suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                batch.append(await self._arrived.get())
        while len(batch) < most and not self._arrived.empty():
            batch.append(self._arrived.get_nowait())
        # Also while nothing arrives, since it raises if the connection or the queue has gone.
        queue = await self._channel.queue_declare(self._name, passive=True)
        waiting = queue.message_count or 0
        if waiting >= _BACKLOG - _PREFETCH and not self._is_behind:
            terminal.warn(f"this is {_BACKLOG:,} messages behind, and misses some")
            self._is_behind = True
        if batch:
            await self._channel.basic_ack(batch[-1].delivery_tag or 0, multiple=True)
        return batch


def _message(delivery: DeliveredMessage, number: int) -> Message:
    sent = delivery.header.properties
    given = {name: value for name, value in sent if name in _PROPERTIES and value is not None}
    facts = {"number": number, "exchange": delivery.exchange, "properties": given}
    key = (delivery.routing_key or "").encode()
    return Message(delivery.body or None, key, pairs(sent.headers), facts)


def _properties(message: Message) -> Basic.Properties:
    given = message.facts.get("properties", {})
    if unknown := given.keys() - set(_PROPERTIES):
        raise ValueError(f"{min(unknown)} is not one of {', '.join(_PROPERTIES)}")
    headers = dict(message.headers or ())
    if len(headers) < len(message.headers or ()):
        raise ValueError("two headers have one name")
    mode = DeliveryMode.PERSISTENT.value
    return exact(Basic.Properties(headers=headers or None, delivery_mode=mode, **given))
