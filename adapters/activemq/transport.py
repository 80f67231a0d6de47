"""Keeps messages coming for a `ConsumerState`, and acknowledges those that are done.

It never sends a NACK, at which the broker would take the message out of its queue.
"""

import asyncio
from collections.abc import Callable, Coroutine, Hashable, Sequence
from contextvars import Context
from functools import partial
from time import monotonic, time
from typing import Any

from wiretag.adapters.activemq.addresses import Server
from wiretag.adapters.activemq.connection import Connection, Refusal, connect, is_denial
from wiretag.adapters.activemq.frames import Frame
from wiretag.adapters.activemq.message import UNSEEN_BODY, Message
from wiretag.adapters.activemq.sender import Sender
from wiretag.adapters.activemq.subscription import Subscription
from wiretag.adapters.delivery.acknowledgements import Acknowledger
from wiretag.adapters.delivery.actions import TICK, Commit, Poll, Work
from wiretag.adapters.delivery.asynchronous import Wakeup
from wiretag.adapters.delivery.dead_letters import DeadLetter
from wiretag.adapters.delivery.errors import ProducerStopped
from wiretag.adapters.delivery.metadata_columns import Getter, Metadata, key_bytes
from wiretag.adapters.delivery.options import Settings
from wiretag.adapters.delivery.state import ConsumerState
from wiretag.adapters.delivery.transport import Backlog, StandIn
from wiretag.adapters.fingerprints import checked_read
from wiretag.adapters.log import logger
from wiretag.adapters.outage import Outage
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError, DecodeError, DeliveryError, EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.framing import amqp_payload
from wiretag.serdes.subjects import MessageContext

_REFILL_SECONDS = 1.0
"""How long a consumer still counts as behind after it acknowledges from a full prefetch window."""


class ActiveMQTransport:
    """Connects a `ConsumerState` to a queue or a durable subscription."""

    broker = "activemq"
    commits_offsets = False
    lag = None  # STOMP has no way to ask.

    def __init__(
        self,
        servers: Sequence[Server],
        subscription: Subscription,
        deserializer: Deserializer,
        settings: Settings,
        dead_letter: str | None,
    ) -> None:
        self.has_dead_letter = dead_letter is not None
        self.state: ConsumerState[Message] = ConsumerState(self, settings)
        self._servers, self._subscription, self._dead_letter = servers, subscription, dead_letter
        self._deserializer, self._checks = deserializer, settings.check_fingerprints
        self._read = checked_read(deserializer, self._checks)
        self._sender = Sender(servers, is_known=True)
        self._acknowledger = Acknowledger(self.state, self.perform)
        self._connection: Connection | None = None
        self._unacknowledged: dict[Message, str] = {}
        self._letters: set[asyncio.Task[None]] = set()
        self._arrival = Wakeup()
        self._outage = Outage("ActiveMQ")
        self._obstacle = "the broker"
        self._has_reached_broker = self._is_subscribed = False
        self._subscribe_at = self._behind_until = 0.0

    @property
    def is_ready(self) -> bool:
        return self._connection is not None and self._is_subscribed

    @property
    def waiting_for(self) -> str | None:
        return None if self.is_ready else self._obstacle

    @property
    def assignment(self) -> tuple[str] | None:
        return (self._subscription.destination,) if self.is_ready else None

    @property
    def is_paused(self) -> bool:
        return len(self._unacknowledged) >= self._subscription.prefetch

    @property
    def metadata(self) -> dict[Metadata, Getter]:
        return {"key": lambda each: key_bytes(each.key), "timestamp": lambda each: each.sent_at}

    def reader_with(self, stand_in: StandIn) -> Callable[[Message], Any]:
        return partial(self.read, read=checked_read(stand_in(self._deserializer), self._checks))

    def read(self, message: Message, read: Callable[..., Event] | None = None) -> Event:
        if message.has_unseen_body:  # It must not pass for a tombstone.
            raise DecodeError(UNSEEN_BODY)
        context = MessageContext(
            None, "value", message.headers, type=message.properties.get("type")
        )
        event = (read or self._read)(amqp_payload(message.body, message.headers), context)
        event.key, event.message = message.key, message
        return event

    def key(self, message: Message) -> Hashable:
        return message.key

    def place(self, message: Message) -> str:
        return f"{self._subscription}, message id {message.properties.get('message-id')!r:.100}"

    def origin(self, message: Message) -> dict[str, object]:
        """Also the properties that a dead letter cannot have."""
        expires = message.properties.get("expires")
        return {
            **self._subscription.origin,
            **message.only(["message-id"]),
            "persistent": message.properties.get("persistent", "false"),
            "expires": None if expires == "0" else expires,
        }

    def backlog(self) -> Backlog:
        """Messages have no position. Clocks may differ, so they count only if we are behind."""
        is_behind = self.is_paused or monotonic() < self._behind_until
        held, sent_by = set(self._unacknowledged), time() * 1000 if is_behind else 0

        def covers(message: Message) -> bool:
            return message in held or 0 < (message.sent_at or 0) <= sent_by

        return covers

    async def open(self) -> None:
        """Does not wait for a subscription that is in use, so that a standby can be stopped."""
        if self._connection is None:
            await self._subscribe()

    async def poll(self, request: Poll) -> None:
        if self._connection is None and request.may_subscribe and monotonic() >= self._subscribe_at:
            return await self._subscribe()
        return await self._arrival.wait(request.timeout)

    def keep_alive(self) -> None:
        """The event loop does that by itself."""

    async def perform(self, work: Work) -> None:
        if isinstance(work, DeadLetter):
            self._spawn(self._send(work))
        elif isinstance(work, Commit) and self._connection is not None:
            if self.is_paused:  # The gap until the broker refills the window is not catching up.
                self._behind_until = monotonic() + _REFILL_SECONDS
            held = self._unacknowledged
            self._connection.acknowledge([held.pop(m) for m in work.messages if m in held])

    async def use_transactions(self, producer: Any) -> None:
        if producer is not None:
            raise BrokerError("exactly_once= needs Kafka's transactions")

    async def close(self) -> None:
        self._acknowledger.close()
        connection, self._connection = self._connection, None
        for task in self._letters:
            task.cancel()
        try:
            if connection is not None:
                await connection.close()
        finally:
            await self._sender.close()

    async def _subscribe(self) -> None:
        self._acknowledger.open()
        try:
            connection = await connect(self._servers, self._subscription.client_id)
            self._connection, self._is_subscribed = connection, False
            connection.ended.add_done_callback(lambda _: self._lose(connection))
            try:
                receive = partial(self._receive, connection)
                await connection.subscribe(receive, self._subscription.headers)
            except BaseException:
                connection.abort()
                self._lose(connection, quietly=True)
                raise
        except OSError as error:
            cause = f"cannot consume {self._subscription}: {error}"
            is_in_use = isinstance(error, Refusal) and error.is_in_use
            if is_denial(error) or not (self._has_reached_broker or is_in_use):
                raise BrokerError(cause) from error
            self._obstacle = "the subscription's other consumer" if is_in_use else "the broker"
            self._subscribe_at = monotonic() + self._outage.pause(cause)
        else:
            self._obstacle, self._is_subscribed = "the broker", True
            self._outage.end()
        self._has_reached_broker = True

    def _receive(self, connection: Connection, frame: Frame) -> None:
        message = Message.of(frame)
        self._unacknowledged[message] = frame.headers["ack"]
        self.state.received([(connection, message)])
        self._arrival.ring()

    def _lose(self, connection: Connection, *, quietly: bool = False) -> None:
        if connection is not self._connection:
            return
        self._connection, self._subscribe_at = None, monotonic() + TICK
        self._unacknowledged.clear()
        self.state.revoked([connection])
        self._arrival.ring()
        if not quietly:
            logger.warning(
                "Lost the connection to %s, so its events will be delivered again: %s",
                self._subscription,
                connection.ended.result(),
            )

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """The consumer goes on meanwhile, so that it can be stopped while the broker is away."""
        self._letters.add(task := asyncio.create_task(work, context=Context()))
        task.add_done_callback(self._letters.discard)

    async def _send(self, letter: DeadLetter) -> None:
        assert self._dead_letter is not None
        letter.receipt.is_sent = True
        for headers in letter.header_choices():
            try:
                with self._sender.ticket() as ticket:
                    await self._sender.send(ticket, self._dead_letter, letter.message.copy(headers))
                return letter.settle()
            except (DeliveryError, EncodeError) as error:
                failure = error.reason if isinstance(error, EncodeError) else str(error)
                if isinstance(error, ProducerStopped) or getattr(error, "retriable", False):
                    break  # Fewer headers would not help.
        return letter.settle(failure)
