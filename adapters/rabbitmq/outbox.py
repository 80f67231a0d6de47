"""Sends messages in the order of the calls, and again if a robust connection lost them."""

import asyncio
import struct
from collections import OrderedDict

from aio_pika.abc import AbstractChannel
from aio_pika.exceptions import AMQPChannelError, DeliveryError, PublishError
from aiormq import Channel
from pamqp.commands import Basic

from wiretag.adapters.ledger import RECHECK
from wiretag.adapters.outage import Outage
from wiretag.adapters.rabbitmq import channels
from wiretag.serdes.errors import EncodeError

_ATTEMPTS = 3  # The message itself may be why the broker hangs up.


class _Line:
    """Tickets in the order of joining. Any may leave, and any may wait to be first."""

    def __init__(self) -> None:
        self.tickets: OrderedDict[object, asyncio.Event | None] = OrderedDict()

    async def wait(self, ticket: object) -> None:
        if next(iter(self.tickets)) is not ticket:
            self.tickets[ticket] = turn = asyncio.Event()
            await turn.wait()

    def leave(self, ticket: object) -> None:
        self.tickets.pop(ticket, None)
        if turn := next(iter(self.tickets.values()), None):
            turn.set()


class Outbox:
    """A caller takes a ticket before it awaits anything, and gives it up whatever happens."""

    def __init__(self, beside: AbstractChannel) -> None:
        self._beside = beside
        self._channel: Channel | None = None
        self._outage = Outage("RabbitMQ")
        self._unsent, self._unconfirmed = _Line(), _Line()
        self._resending: set[object] = set()
        self._message_ids: set[str | None] = set()

    def ticket(self) -> object:
        ticket = object()
        self._unsent.tickets[ticket] = self._unconfirmed.tickets[ticket] = None
        return ticket

    def give_up(self, ticket: object) -> None:
        self._resending.discard(ticket)
        self._unsent.leave(ticket)
        self._unconfirmed.leave(ticket)

    async def send(
        self, ticket: object, exchange: str, key: str, body: bytes, properties: Basic.Properties
    ) -> None:
        """Returns once the broker has confirmed the message."""
        await self._unsent.wait(ticket)
        # The client matches a returned message by its id, so two that share one must take turns.
        message_id = properties.message_id
        if self._resending or not self._is_open() or message_id in self._message_ids:
            await self._unconfirmed.wait(ticket)
        for attempt in range(1, _ATTEMPTS + 1):
            channel = self._channel if self._channel and self._is_open() else await self._open()
            self._unsent.leave(ticket)
            if message_id:
                self._message_ids.add(message_id)
            try:
                await channel.basic_publish(
                    body,
                    exchange=exchange,
                    routing_key=key,
                    properties=properties,
                    mandatory=True,
                    wait=False,
                )
                return
            except (TypeError, ValueError, OverflowError, struct.error) as error:
                raise EncodeError(
                    f"AMQP cannot carry this routing key or header: {error}"
                ) from error
            except BaseException as error:
                if attempt == _ATTEMPTS or not self._will_recover(error):
                    raise
            finally:
                self._message_ids.discard(message_id)
            self._resending.add(ticket)
            await self._unconfirmed.wait(ticket)

    async def close(self) -> None:
        """Lets other tasks' messages through first."""
        await asyncio.sleep(0)  # A task that was just created has yet to begin.
        while self._unconfirmed.tickets:
            await asyncio.sleep(RECHECK)
        await channels.close(self._channel)

    def _is_open(self) -> bool:
        return self._channel is not None and not self._channel.is_closed

    async def _open(self) -> Channel:
        while True:
            try:
                self._channel = await channels.open_beside(self._beside)
            except BaseException as error:
                if not self._will_recover(error):
                    raise
                await asyncio.sleep(self._outage.pause(channels.describe(error)))
            else:
                self._outage.end()
                return self._channel

    def _will_recover(self, error: BaseException) -> bool:
        is_refusal = isinstance(error, AMQPChannelError | DeliveryError)
        return (
            channels.is_broker_fault(error) and not is_refusal and channels.recovers(self._beside)
        )


def refusal(exchange: str, routing_key: str, error: BaseException) -> str:
    reason = channels.describe(error)
    if isinstance(error, PublishError):
        reason = "no queue is bound to receive it"
    return (
        f"RabbitMQ did not take a message for exchange {exchange!r} "
        f"with routing key {routing_key!r}: {reason}"
    )
