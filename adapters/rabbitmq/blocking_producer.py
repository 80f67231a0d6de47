"""Publishing to RabbitMQ from code that has no event loop, such as Django's and Flask's."""

from collections.abc import Coroutine
from concurrent.futures import Future, wait
from functools import partial
from math import inf
from threading import Lock
from time import monotonic
from typing import Any, Generic, Self, TypeVar, Unpack

from aio_pika import IncomingMessage

from wiretag.adapters import forks
from wiretag.adapters.delivery.actions import TICK
from wiretag.adapters.delivery.errors import DeliveryTimeout, ProducerStopped, delivery_error
from wiretag.adapters.delivery.output import Receipt, hold_input, producer_name, trackers
from wiretag.adapters.delivery.registry_waits import RegistryWaits
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.background_connection import (
    BackgroundConnection,
    cannot_connect,
    is_refused,
)
from wiretag.adapters.rabbitmq.confirming_channel import ConfirmingChannel
from wiretag.adapters.rabbitmq.decoder import RabbitDecoder
from wiretag.adapters.rabbitmq.encoder import Draft, Encoded, Headers, Properties, RabbitEncoder
from wiretag.adapters.rabbitmq.received_message import ReceivedMessage
from wiretag.adapters.rabbitmq.sender import Requests, no_reply, send
from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.type_variables import T, Value

R = TypeVar("R")
Reply = TypeVar("Reply")


class BlockingEventProducer(Generic[T]):
    """`EventProducer`, with calls that block and a connection of its own. Threads may share one.

    It connects on first use, and again in a forked child. A call raises `DeliveryError` if the
    broker has not confirmed its message within `timeout` seconds.
    """

    def __init__(
        self,
        url: str,
        serializer: Serializer[T] | AsyncSerializer[T] | None = None,
        *,
        exchange: str = "",
        timeout: float | None = 30,
        independent: bool = False,
    ) -> None:
        self.name = producer_name("RabbitMQ")
        self._url, self._timeout = url, timeout
        self._encoder = RabbitEncoder(exchange, serializer)
        self._registry = RegistryWaits()
        self._is_independent, self._is_closed = independent, False
        self._link: _Link | None = None
        self._lock = Lock()
        forks.watch(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def publish(
        self,
        routing_key: str,
        value: Value[T],
        *,
        headers: Headers = None,
        mandatory: bool = True,
        **properties: Unpack[Properties],
    ) -> None:
        """Waits for the broker's confirmation. `properties` are those of `aio_pika.Message`."""
        self._send(self._encoder.value(routing_key, value, headers, properties, mandatory))

    def forward(
        self,
        routing_key: str,
        event: Event,
        *,
        headers: Headers = None,
        keep_headers: bool = True,
        mandatory: bool = True,
        **properties: Unpack[Properties],
    ) -> None:
        """Like `publish`, keeping the event's ids, its headers and all its reader could not see."""
        self._send(
            self._encoder.event(routing_key, event, headers, properties, mandatory, keep_headers)
        )

    def publish_encoded(
        self,
        routing_key: str,
        data: bytes | None,
        *,
        headers: Headers = None,
        mandatory: bool = True,
        **properties: Unpack[Properties],
    ) -> None:
        """Like `publish`, for a value that was serialized earlier."""
        self._send(self._encoder.encoded(routing_key, data, headers, properties, mandatory))

    def request(
        self,
        routing_key: str,
        value: Value[T],
        *,
        reply: Deserializer[Reply] | AsyncDeserializer[Reply],
        timeout: float,
        headers: Headers = None,
        **properties: Unpack[Properties],
    ) -> Event[Reply, IncomingMessage]:
        """Publishes `value`, and reads the answer with `reply`, or raises `TimeoutError`."""
        reader = RabbitDecoder(reply)
        draft = self._encoder.value(routing_key, value, headers, properties)
        Requests.address(draft)
        message = self._send(draft, timeout)
        assert message is not None
        return self._registry.blocking(partial(reader.read, message), None)

    def reply(
        self,
        request: Event,
        value: Value[T],
        *,
        headers: Headers = None,
        **properties: Unpack[Properties],
    ) -> None:
        """Answers the caller that sent `request`. If that has gone, the reply is dropped."""
        self._send(self._encoder.reply(request, value, headers, properties))

    def close(self) -> None:
        """Lets other threads' calls finish, then disconnects."""
        with self._lock:
            link, self._link, self._is_closed = self._link, None, True
        if link is not None:
            wait(link.calls.copy())
            link.background.close()

    def collect(self) -> None:
        """Confirmations arrive by themselves."""

    def after_fork(self) -> None:
        forks.abandon(self._link)
        self._link, self._lock = None, Lock()

    def _send(self, draft: Draft, reply_timeout: float | None = None) -> ReceivedMessage | None:
        receipt = hold_input(self, draft.value) if trackers and not self._is_independent else None
        try:
            with draft.observed():
                reply = self._deliver(draft, reply_timeout, receipt)
        except BaseException as error:
            if receipt is not None:
                receipt.raised(error, draft.not_published)
            raise
        if receipt is not None:
            receipt.withdraw()
        return reply

    def _deliver(
        self, draft: Draft, reply_timeout: float | None, receipt: Receipt | None
    ) -> ReceivedMessage | None:
        encoded = self._registry.blocking(draft.encode, receipt)
        with self._lock:
            if self._is_closed:
                raise ProducerStopped("the RabbitMQ producer is closed. Make a new one.")
            link = self._link = self._link or _Link(self._url)
            call = link.submit(link.send(draft, encoded, reply_timeout is not None))
        if _completes(call, self._timeout if reply_timeout is None else reply_timeout, receipt):
            return call.result()
        if reply_timeout is not None:
            raise no_reply(draft, reply_timeout)
        error = DeliveryTimeout(
            f"RabbitMQ has not confirmed a message in {self._timeout:g} s. "
            "Publish it again, though it may then arrive twice."
        )
        error.retriable = True
        raise error


def _completes(call: Future[Any], timeout: float | None, receipt: Receipt | None) -> bool:
    deadline = monotonic() + (inf if timeout is None else timeout)
    try:
        while not wait([call], min(TICK, max(deadline - monotonic(), 0))).done:
            if monotonic() >= deadline:
                return False
            if receipt is not None:
                receipt.keep_alive()
        return True
    finally:
        call.cancel()


class _Link:
    """All that belongs to one process's connection."""

    def __init__(self, url: str) -> None:
        self.background = BackgroundConnection(url)
        self.calls: set[Future[Any]] = set()
        self._senders: tuple[ConfirmingChannel, Requests] | None = None

    def submit(self, work: Coroutine[Any, Any, R]) -> Future[R]:
        self.calls.add(call := self.background.submit(work))
        call.add_done_callback(self.calls.discard)
        return call

    async def send(
        self, draft: Draft, encoded: Encoded, is_request: bool
    ) -> ReceivedMessage | None:
        outbox, requests = self._senders or await self._connect()
        outbox = requests.outbox if is_request else outbox
        ticket = outbox.ticket()
        try:
            if not is_request:
                await send(outbox, ticket, draft, encoded)
                return None
            with requests.expecting(draft) as answer:
                channel = await send(outbox, ticket, draft, encoded)
                outbox.give_up(ticket)
                return await requests.wait(answer, channel)
        finally:
            outbox.give_up(ticket)

    async def _connect(self) -> tuple[ConfirmingChannel, Requests]:
        try:
            channel = await self.background.channel()
        except BaseException as error:
            if not channels.is_broker_fault(error):
                raise
            reason = cannot_connect(error)
            if is_refused(error):
                raise ProducerStopped(reason) from error
            raise delivery_error(f"{reason}. Publish it again.", retriable=True) from error
        self._senders = self._senders or (ConfirmingChannel(channel), Requests(channel))
        return self._senders
