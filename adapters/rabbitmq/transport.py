"""Keeps a queue's messages coming for a `ConsumerState`, and acknowledges those that are done."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Hashable
from contextlib import suppress
from functools import partial
from math import inf
from time import monotonic
from typing import Any

from aio_pika.abc import AbstractQueue
from aiormq import ChannelAccessRefused, ChannelLockedResource, ChannelPreconditionFailed

from wiretag.adapters.delivery.acknowledgements import Acknowledger
from wiretag.adapters.delivery.actions import Commit, Poll, Work
from wiretag.adapters.delivery.asynchronous import Wakeup
from wiretag.adapters.delivery.dead_letters import DeadLetter
from wiretag.adapters.delivery.errors import DeliveryLimit
from wiretag.adapters.delivery.metadata_columns import Getter, Metadata, key_bytes
from wiretag.adapters.delivery.options import Settings
from wiretag.adapters.delivery.state import ConsumerState
from wiretag.adapters.delivery.transport import Backlog, StandIn
from wiretag.adapters.log import logger
from wiretag.adapters.outage import Outage
from wiretag.adapters.rabbitmq import channels, properties
from wiretag.adapters.rabbitmq.announcements import AnnouncementStreams
from wiretag.adapters.rabbitmq.confirming_channel import ConfirmingChannel, refusal
from wiretag.adapters.rabbitmq.dead_letters import DeadLetterRoute
from wiretag.adapters.rabbitmq.decoder import RabbitDecoder
from wiretag.adapters.rabbitmq.queue_types import (
    STREAM_OFFSET,
    DeliveryLimits,
    Offset,
    QueueType,
    StreamPosition,
    type_of,
)
from wiretag.adapters.rabbitmq.received_message import ReceivedMessage
from wiretag.adapters.rabbitmq.subscription import Subscription
from wiretag.adapters.readers.announcer import Announcer
from wiretag.adapters.telemetry.stock import follow_instrumentor
from wiretag.serdes.errors import BrokerError, EncodeError
from wiretag.serdes.event import Event

_REFUSALS = (ChannelAccessRefused, ChannelLockedResource, ChannelPreconditionFailed)
_LAG_INTERVAL = 2.0
_SWITCH_WAIT = 1.0


class RabbitTransport:
    """Connects a `ConsumerState` to a queue. `attach` must come before any other call."""

    broker = "rabbitmq"
    commits_offsets = False

    def __init__(
        self,
        name: str,
        reader: RabbitDecoder,
        settings: Settings,
        dead_letters: DeadLetterRoute | None,
        prefetch: int,
        offset: Offset | None,
        delivery_limit: int | None,
        service: str | None,
    ) -> None:
        if not 0 < prefetch < 2**16:
            raise BrokerError(f"prefetch must be from 1 to 65535, not {prefetch}")
        properties.decode_leniently()
        follow_instrumentor(self.broker)
        self.has_dead_letter = dead_letters is not None
        self.state: ConsumerState[ReceivedMessage] = ConsumerState(self, settings)
        self._acknowledger = Acknowledger(self.state, self.perform)
        self._name, self._reader, self._dead_letters = name, reader, dead_letters
        self._prefetch, self._delivery_limit = prefetch, delivery_limit
        self._position = None if offset is None else StreamPosition(offset)
        self._type: QueueType | None = None
        self._can_pull = True
        self._subscription: Subscription | None = None
        self._over_limit: set[ReceivedMessage] = set()
        self._at_risk: deque[ReceivedMessage] = deque()
        self._error: BrokerError | None = None
        self._arrival = Wakeup()
        self._outage = Outage("RabbitMQ")
        self._requeue_outage = Outage(f"queue {name!r} to take a message that is near its limit")
        self._tasks: set[asyncio.Task[None]] = set()
        self._fetching: asyncio.Task[None] | None = None
        self._measure_at = self._requeue_at = 0.0
        self._push_at = inf
        self._announcer = None
        if service is not None:
            self._announcer = Announcer(service, {name: (reader.deserializer, None)}, settings)

    def attach(self, queue: AbstractQueue) -> None:
        self._queue, self._outbox = queue, ConfirmingChannel(queue.channel)
        self._limits = DeliveryLimits(self._delivery_limit, queue)

    @property
    def is_ready(self) -> bool:
        return self.assignment is not None

    @property
    def waiting_for(self) -> str | None:
        return None if self.is_ready else "the broker"

    @property
    def assignment(self) -> tuple[str] | None:
        return None if self._subscription is None else (self._name,)

    @property
    def lag(self) -> int | None:
        subscription = self._subscription
        return None if subscription is None or self._position else subscription.queue_length

    @property
    def is_paused(self) -> bool:
        subscription = self._subscription
        return subscription is not None and len(subscription.unacknowledged) >= self._prefetch

    @property
    def metadata(self) -> dict[Metadata, Getter]:
        getters: dict[Metadata, Getter] = {
            "key": lambda each: key_bytes(each.routing_key),
            "timestamp": lambda each: each.sent_at,
        }
        if self._position is not None:
            getters["offset"] = lambda each: each.headers[STREAM_OFFSET]
        return getters

    def reader_with(self, stand_in: StandIn) -> Callable[[ReceivedMessage], Any]:
        return partial(self.read, reader=self._reader.with_stand_in(stand_in))

    def read(self, message: ReceivedMessage, reader: RabbitDecoder | None = None) -> Event:
        if message in self._over_limit:
            raise DeliveryLimit(f"consumers have exited {message.returns} times while they had it")
        return (reader or self._reader).read(message)

    def key(self, message: ReceivedMessage) -> Hashable:
        return message.routing_key

    def place(self, message: ReceivedMessage) -> str:
        named = f", message id {message.message_id!r:.80}" if message.message_id else ""
        return f"queue {self._name!r}{named}"

    def origin(self, message: ReceivedMessage) -> dict[str, object]:
        return message.origin(self._name)

    def backlog(self) -> Backlog:
        return (lambda _: False) if self._subscription is None else self._subscription.backlog()

    async def open(self) -> None:
        while self._subscription is None:
            await self._shielded(self._subscribe())

    async def poll(self, request: Poll) -> None:
        if self._subscription is not None and self._subscription.loss:
            self._lose(self._subscription)
        if self._error is not None:
            raise self._error
        if (subscription := self._subscription) is None:
            if request.may_subscribe:
                return await self._shielded(self._subscribe())
        elif self._at_risk and monotonic() >= self._requeue_at:
            return await self._shielded(self._rescue(subscription))
        elif request.wants_message and self._may_ask(subscription):
            return await self._shielded(self._ask(subscription))
        elif monotonic() >= self._measure_at:
            self._measure_at = monotonic() + _LAG_INTERVAL
            self._spawn(self._measure(subscription))
        return await self._arrival.wait(request.timeout)

    def keep_alive(self) -> None:
        """The event loop does that by itself."""

    async def perform(self, work: Work) -> None:
        if isinstance(work, DeadLetter):
            assert self._dead_letters is not None
            await self._dead_letters.send(work, self._outbox)
        elif isinstance(work, Commit) and (subscription := self._subscription) is not None:
            for message in work.messages:
                self._over_limit.discard(message)
                await subscription.acknowledge(message)
            if not subscription.is_pushing:
                self._arrival.ring()

    async def use_transactions(self, producer: Any) -> None:
        if producer is not None:
            raise BrokerError("exactly_once= needs Kafka's transactions, which RabbitMQ lacks")

    async def close(self) -> None:
        if self._fetching is not None and not self._fetching.done():
            await asyncio.wait([self._fetching], timeout=1)
        subscription, self._subscription = self._subscription, None
        try:
            await channels.close(subscription.channel if subscription else None)
        finally:
            self._acknowledger.close()
            for task in self._tasks:
                task.cancel()
            await self._outbox.close()
            if self._announcer is not None:
                await asyncio.to_thread(self._announcer.close)

    async def _subscribe(self) -> None:
        """Subscribes, or waits a little for what stands in the way."""
        self._loop, channel = asyncio.get_running_loop(), None
        self._acknowledger.open()
        try:
            if self._type is None:
                await self._check_setup()
            channel = await channels.open_beside(self._queue.channel)
            subscription = Subscription(channel, self._name, self._receive)
            await subscription.measure()
            if self._announcer is not None:
                is_temporary = self._queue.exclusive or self._queue.auto_delete
                connect = partial(AnnouncementStreams, channel.connection)
                self._announcer.start(connect, None if is_temporary else self._name)
            self._measure_at, self._subscription = monotonic() + _LAG_INTERVAL, subscription
            channel.closing.add_done_callback(lambda closing: self._closed(subscription, closing))
            if self._position is not None:
                await subscription.push(self._prefetch, self._position.subscribing())
                self._position.subscribed()
            elif self._type is not QueueType.QUORUM or not self._can_pull:
                await subscription.push(self._prefetch)
        except BaseException as error:
            if self._subscription is not None:
                self._lose(self._subscription)
            await channels.close(channel)
            await self._wait_out(error)
        else:
            self._outage.end()

    async def _check_setup(self) -> None:
        kind = await type_of(self._queue)
        if kind is QueueType.STREAM and self._position is None:
            raise BrokerError(
                f"queue {self._name!r} is a stream, which stores no offset for a consumer. "
                'Pass offset="first", "next", a number or a datetime.'
            )
        if kind is not QueueType.STREAM and self._position is not None:
            raise BrokerError(f"offset= is for a stream, and queue {self._name!r} is not one")
        if self._dead_letters is not None:
            await self._dead_letters.check(self._queue.channel)
        self._type = kind

    async def _wait_out(self, error: BaseException) -> None:
        if not channels.is_broker_fault(error):
            raise error
        cause = f"cannot consume queue {self._name!r}: {channels.describe(error)}"
        is_final = isinstance(error, _REFUSALS) or channels.is_missing(error)
        if is_final or not channels.recovers(self._queue.channel):
            raise BrokerError(cause) from error
        await asyncio.sleep(self._outage.pause(cause))

    async def _measure(self, subscription: Subscription) -> None:
        with suppress(Exception):  # The channel's closing tells of it.
            await subscription.measure()

    def _may_ask(self, subscription: Subscription) -> bool:
        if subscription.is_pushing or self.is_paused:
            return False
        held = set(subscription.unacknowledged.values()).difference(self._at_risk)
        if held and subscription.has_caught_up:
            # On an exit, the broker would return those that were pulled behind those it pushed.
            self._push_at = min(self._push_at, monotonic() + _SWITCH_WAIT)
            self.state.note_activity()  # Nothing says that the queue is empty.
            return monotonic() >= self._push_at
        # A message that may be crashing consumers is handled alone, so that it alone is blamed.
        # A manual loop may well finish no event until it has had some more.
        return not (self.state.finishes_events and any(map(self._limits.is_suspect, held)))

    async def _ask(self, subscription: Subscription) -> None:
        """Every message that a consumer holds as it exits comes one return closer to being dropped.

        So a quorum queue's messages are prefetched only once those that came back are through.
        """
        self._push_at = inf
        try:
            if subscription.has_caught_up:
                await subscription.push(self._prefetch)
            else:
                await subscription.pull()
        except ChannelLockedResource:  # It has a single active consumer.
            self._can_pull = False
        except BaseException as error:
            await self._wait_out(error)

    async def _rescue(self, subscription: Subscription) -> None:
        """Deals with all that are at risk at once, since the next event may end the process."""
        refused: set[ReceivedMessage] = set()
        while subscription is self._subscription and len(refused) < len(self._at_risk):
            message = next(each for each in self._at_risk if each not in refused)
            reason = await self._move_to_back(message)
            if subscription is not self._subscription:
                return
            if reason is None:
                self._at_risk.remove(message)
                await subscription.acknowledge(message)
                self.state.note_activity()
            elif self.has_dead_letter and self._limits.can_return(message):
                self._at_risk.remove(message)
                self._over_limit.add(message)
                self.state.received([(subscription, message)])
            else:
                refused.add(message)
                self._requeue_at = monotonic() + self._requeue_outage.pause(
                    f"{reason}. A few more restarts will make the broker drop it"
                )
        if not refused:
            self._requeue_outage.end()

    async def _move_to_back(self, message: ReceivedMessage) -> str | None:
        """A copy starts its count anew. Returns the reason, if the broker did not take it."""
        ticket = self._outbox.ticket()
        try:
            await self._outbox.send(
                ticket, "", self._name, message.body, message.requeued_properties()
            )
        except BaseException as error:
            if not (isinstance(error, EncodeError) or channels.is_broker_fault(error)):
                raise
            return refusal("", self._name, error)
        finally:
            self._outbox.give_up(ticket)
        logger.warning(
            "Moved a message to the back of queue %r, which would soon have dropped it: "
            "consumers have exited %d times while they had it%s",
            self._name,
            message.returns,
            "" if self._can_pull else ". With prefetch=1, the event that is to blame can be found",
        )
        return None

    def _receive(
        self, subscription: Subscription, message: ReceivedMessage, is_alone: bool
    ) -> None:
        if subscription is not self._subscription:
            return None
        self._arrival.ring()
        if self._position is not None:
            self._position.received(message)
        if self._dead_letters is not None and self._dead_letters.has_come_back(message):
            self._error = BrokerError(
                f"{self._dead_letters.name} leads back to queue {self._name!r}, so a dead letter "
                "would go round for ever. It stays in the queue. Route dead letters elsewhere."
            )
            return self.state.poll_soon()
        if message.redelivered and self._type is QueueType.QUORUM:
            is_alone = is_alone or self._prefetch == 1
            if is_alone and self.has_dead_letter and self._limits.is_poison(message):
                self._over_limit.add(message)
            elif self._limits.is_at_risk(message):
                self._at_risk.append(message)
                return self.state.poll_soon()
        return self.state.received([(subscription, message)])

    def _closed(self, subscription: Subscription, closing: asyncio.Future[Any]) -> None:
        if not closing.cancelled():
            closing.exception()  # Or asyncio logs it.
        self._lose(subscription)

    def _lose(self, subscription: Subscription) -> None:
        if subscription is not self._subscription:
            return
        self._subscription = None
        self._at_risk.clear()
        self._over_limit.clear()
        self.state.revoked([subscription])
        if subscription.unacknowledged and self._position is not None:
            self._position.rewind(next(iter(subscription.unacknowledged.values())))
        if subscription.is_pushing or subscription.unacknowledged:
            logger.warning(
                "Lost the channel to queue %r, so its events will be delivered again: %s",
                self._name,
                subscription.loss,
            )
        self._spawn(channels.close(subscription.channel))
        self._arrival.ring()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := self._loop.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _shielded(self, work: Coroutine[Any, Any, None]) -> None:
        """Cancelling a request would close the channel, and so return all its messages."""
        self._loop = asyncio.get_running_loop()
        if self._fetching is None or self._fetching.done():
            self._fetching = self._spawn(work)
        else:
            work.close()
        await asyncio.shield(self._fetching)
