"""Consuming from RabbitMQ: a message is acknowledged only once the ledger releases it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Generic, Self

from aio_pika.abc import AbstractExchange, AbstractQueue

from wiretag.adapters.counts import Count, Writer
from wiretag.adapters.ledger import TICK
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.messages import Delivery
from wiretag.adapters.rabbitmq.outbox import Outbox, refusal
from wiretag.adapters.rabbitmq.subscription import Subscription
from wiretag.adapters.triage import GRACE, MAX_UNKNOWN_IDS, Letter, Triage
from wiretag.serdes.asynchronous import AsyncDeserializer
from wiretag.serdes.deserializer import Deserializer, T
from wiretag.serdes.errors import (
    BrokerError,
    DecodeError,
    DeliveryError,
    EncodeError,
    RegistryUnavailable,
    UnknownSchema,
    WiretagError,
)
from wiretag.serdes.event import Event
from wiretag.serdes.subjects import MessageContext


class EventConsumer(Generic[T]):
    """A consumer of one queue, to iterate over with `async for`."""

    def __init__(
        self,
        queue: AbstractQueue,
        deserializer: Deserializer[T] | AsyncDeserializer[T],
        *,
        dead_letter: str | AbstractQueue | AbstractExchange | None = None,
        skip_unknown_types: bool = False,
        unknown_id_grace: float = GRACE,
        max_unknown_ids: int | None = MAX_UNKNOWN_IDS,
        auto_done: bool = True,
        idle_timeout: float | None = None,
        prefetch: int = 200,
    ) -> None:
        if not 0 < prefetch < 2**16:
            raise BrokerError(f"prefetch must be from 1 to 65535, not {prefetch}")
        if isinstance(dead_letter, AbstractQueue):
            dead_letter = dead_letter.name
        if dead_letter == queue.name:
            raise BrokerError(f"dead_letter {queue.name!r} is the queue that is consumed")
        self._deserializer = reader = AsyncDeserializer.of(deserializer)
        self._dead_letter = dead_letter
        self._auto_done = auto_done
        self._idle_timeout = inf if idle_timeout is None else idle_timeout
        self._subscription = Subscription(queue, prefetch)
        self._outbox = Outbox(queue.channel)
        self._ledger = self._subscription.ledger
        self._triage = Triage(
            self._ledger,
            lambda message: message.origin(queue.name),
            lambda message: f"queue {queue.name!r}",
            lambda message: reader.blocking.read(message.body or None, _context(message)),
            has_dead_letter=dead_letter is not None,
            skip_unknown_types=skip_unknown_types,
            unknown_id_grace=unknown_id_grace,
            max_unknown_ids=max_unknown_ids,
        )
        self._closed = False

    async def __aenter__(self) -> Self:
        self._refuse_if_closed()
        while not self._subscription.is_open():
            await self._subscription.renew()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._close(quietly=error is not None)

    async def __aiter__(self) -> AsyncIterator[Event[T]]:
        self._refuse_if_closed()
        with self._ledger.looping() as loop:
            while (event := await self._next(loop)) is not None:
                yield event
                if self._auto_done:
                    await self.done(event)

    async def batches(self, size: int, *, linger: float = 0.1) -> AsyncIterator[list[Event[T]]]:
        """Lists of up to `size` events, each of which waits up to `linger` seconds to fill."""
        self._refuse_if_closed()
        in_hand = self._ledger.in_hand
        with self._ledger.looping() as loop:
            while (event := await self._next(loop)) is not None:
                batch, deadline = [event], monotonic() + linger
                while len(batch) < size and (event := await self._next(loop, deadline)) is not None:
                    batch.append(event)
                if kept := [each for each in batch if id(each) in in_hand]:  # After a lost channel.
                    yield kept
                if self._auto_done:
                    await self._finish(*batch)

    @property
    def counts(self) -> dict[Writer, Count]:
        """What this consumer has met so far, by the id of the writer's schema."""
        return self._triage.counts.snapshot()

    async def done(self, event: Event) -> None:
        """Finishes `event`. Does nothing if it is finished already, or was taken back."""
        await self._finish(event)

    async def reject(self, event: Event, reason: str | BaseException) -> None:
        """Like `done`, but first copies the event's message to the dead letters."""
        if letter := self._triage.reject(event, reason):
            await self._send(letter)
            await self._subscription.acknowledge()

    def stop(self) -> None:
        """Ends the loop when it next asks for an event, or once its current wait is over."""
        self._ledger.stop()

    async def close(self) -> None:
        """Acknowledges what is done. The broker takes back all the rest."""
        await self._close(quietly=False)

    async def _finish(self, *events: Event) -> None:
        await asyncio.sleep(0)  # A publish that was only just made a task must begin first.
        for event in events:
            self._ledger.finish(event)
        await self._subscription.acknowledge()

    async def _next(self, loop: object, deadline: float = inf) -> Event[T] | None:
        """With a `deadline` it adds to a batch, which no later message's trouble may hold up."""
        while await self._await_message(loop, deadline):
            message = self._ledger.waiting[0]  # If anything raises, it stays first in line.
            # This holds on to `message` even if the broker takes it back. To subscribe again
            # before it can be read would use up the deliveries that a quorum queue allows.
            while self._ledger.loop is loop:
                try:
                    event = await self._deserializer.read(message.body or None, _context(message))
                except WiretagError as error:
                    if deadline < inf and not self._triage.is_quick(error):
                        return None
                    if await self._overcome(message, error):
                        break
                else:
                    if not (self._ledger.loop is loop and self._is_ours(message)):
                        break
                    event.key, event.message = message.routing_key, message
                    return self._triage.take(event)
        return None

    def _is_ours(self, message: Delivery) -> bool:
        return self._ledger.is_next(message) and self._subscription.is_open()

    async def _overcome(self, message: Delivery, error: WiretagError) -> bool:
        """Whether that is the end of `message`."""
        if not isinstance(error, DecodeError | RegistryUnavailable):
            raise error
        if isinstance(error, UnknownSchema):
            await self._subscription.measure()
        await self._subscription.drop_if_lost()
        match self._triage.judge(message, error, self._subscription.backlog):
            case float(seconds):
                await asyncio.sleep(seconds)
                return False
            case Letter() as letter:
                with suppress(DeliveryError):  # The ledger raises it, and takes the message back.
                    await self._send(letter)
            case call if call is not None:
                await asyncio.to_thread(call)
                return False
        await self._finish()
        return True

    async def _await_message(self, loop: object, deadline: float) -> bool:
        """False if none came in time, or if this loop's turn is over."""
        ledger, subscription, since = self._ledger, self._subscription, monotonic()
        while ledger.loop is loop:
            if ledger.log:
                ledger.check_output()
            if not subscription.is_open():
                if deadline < inf:
                    await subscription.drop_if_lost()
                    break
                await subscription.renew()
                since = monotonic()
                continue
            if ledger.waiting:
                return True
            now = monotonic()
            if ledger.is_busy():
                since = now
            if now > min(deadline, since + self._idle_timeout):
                break
            await subscription.await_arrival(min(TICK, deadline - now))
            await subscription.acknowledge()  # Kafka confirms output only when it is asked.
        return False

    async def _send(self, letter: Letter[Delivery]) -> None:
        message, target = letter.message, self._dead_letter
        if isinstance(target, AbstractExchange):
            exchange, key = target.name, message.routing_key or ""
        else:
            exchange, key = "", target or ""
        ticket = self._outbox.ticket()
        try:
            properties = message.dead_letter_properties(letter.headers)
            await self._outbox.send(ticket, exchange, key, message.body, properties)
        except BaseException as error:
            failure = letter.settle(refusal(exchange, key, error))
            if not (isinstance(error, EncodeError) or channels.is_broker_fault(error)):
                raise
            raise DeliveryError(failure) from error
        finally:
            self._outbox.give_up(ticket)
        letter.settle()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise BrokerError("the RabbitMQ consumer is closed")

    async def _close(self, *, quietly: bool) -> None:
        if not self._closed:
            self._closed = True
            try:
                await self._subscription.close(quietly=quietly)
            finally:
                await self._outbox.close()


def _context(message: Delivery) -> MessageContext:
    return MessageContext(None, "value", message.headers)
