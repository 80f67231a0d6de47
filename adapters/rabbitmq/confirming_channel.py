"""Sends messages in the order of the calls, and again if a robust connection lost them."""

import asyncio
import struct
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from aio_pika.abc import AbstractChannel
from aio_pika.exceptions import AMQPChannelError, DeliveryError as Refused, PublishError
from aiormq import Channel, ChannelPreconditionFailed
from pamqp.commands import Basic

from wiretag.adapters.delivery.actions import RECHECK
from wiretag.adapters.delivery.errors import ProducerStopped, delivery_error
from wiretag.adapters.outage import Outage
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.properties import ExactProperties
from wiretag.serdes.errors import DeliveryError, EncodeError

_ATTEMPTS = 3  # The message itself may be why the broker hangs up.
# The broker closes the channel on a message that is too large. The client may then still write
# those that wait behind it, for which the broker closes the whole connection.
_SENT_ALONE = 2**20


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


class ConfirmingChannel:
    """A channel with publisher confirms.

    To keep its place in the order, a caller takes a ticket before it awaits anything, and gives it
    up whatever happens.
    """

    def __init__(
        self, beside: AbstractChannel, prepare: Callable[[Channel], Awaitable[object]] | None = None
    ) -> None:
        """`prepare` gets each channel before it is used."""
        self._beside, self._prepare = beside, prepare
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
        self,
        ticket: object,
        exchange: str,
        key: str,
        body: bytes,
        properties: Basic.Properties,
        *,
        mandatory: bool = True,
    ) -> Channel:
        """Returns the channel that it used, once the broker has confirmed the message."""
        await self._unsent.wait(ticket)
        # The client matches a returned message by its id, so two that share one must take turns.
        message_id, is_large = properties.message_id, len(body) > _SENT_ALONE
        if is_large or self._resending or not self._is_open() or message_id in self._message_ids:
            await self._unconfirmed.wait(ticket)
        attempts, is_alone = 0, is_large
        while True:
            channel = self._channel if self._channel and self._is_open() else await self._open()
            if not is_large:
                self._unsent.leave(ticket)
            if message_id:
                self._message_ids.add(message_id)
            if isinstance(properties, ExactProperties):
                properties.frame_size = channel.max_content_size
            try:
                await channel.basic_publish(
                    body,
                    exchange=exchange,
                    routing_key=key,
                    properties=properties,
                    mandatory=mandatory,
                    wait=False,
                )
                return channel
            except (TypeError, ValueError, OverflowError, struct.error) as error:
                raise EncodeError(
                    f"AMQP cannot carry this routing key or header: {error}"
                ) from error
            except BaseException as error:
                attempts += 1
                if isinstance(error, AMQPChannelError) and not is_alone:
                    is_alone = True  # Another message in flight may be why the channel was closed.
                elif attempts >= _ATTEMPTS or not self._will_recover(error):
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

    def failure(self, exchange: str, routing_key: str, error: BaseException) -> DeliveryError:
        """For an error of `send` that is the broker's."""
        reason = refusal(exchange, routing_key, error)
        if isinstance(error, PublishError | ChannelPreconditionFailed):
            return DeliveryError(reason)
        if isinstance(error, Refused) or self._will_recover(error):
            return delivery_error(f"{reason}. Publish it again.", retriable=True)
        return ProducerStopped(reason)

    def _is_open(self) -> bool:
        return self._channel is not None and not self._channel.is_closed

    async def _open(self) -> Channel:
        while True:
            try:
                channel = await channels.open_beside(self._beside)
                if self._prepare is not None:
                    await self._prepare(channel)
                self._channel = channel
            except BaseException as error:
                if not self._will_recover(error):
                    raise
                await asyncio.sleep(self._outage.pause(channels.describe(error)))
            else:
                self._outage.end()
                return channel

    def _will_recover(self, error: BaseException) -> bool:
        is_refusal = isinstance(error, AMQPChannelError | Refused)
        return (
            channels.is_broker_fault(error) and not is_refusal and channels.recovers(self._beside)
        )


def refusal(exchange: str, routing_key: str, error: BaseException) -> str:
    reason = channels.describe(error)
    if isinstance(error, PublishError):
        reason = "no queue is bound to receive it"
    elif isinstance(error, Refused):
        reason = "a queue refused it, and may be full"
    return (
        f"RabbitMQ did not take a message for exchange {exchange!r} "
        f"with routing key {routing_key!r}: {reason}"
    )
