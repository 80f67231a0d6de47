"""Publishing to RabbitMQ: `publish` returns once a queue has the message."""

import asyncio
from collections.abc import Mapping
from typing import Any, Self, cast
from weakref import WeakValueDictionary

from aio_pika import DeliveryMode, Exchange, Message
from aio_pika.abc import AbstractExchange
from aio_pika.exceptions import CONNECTION_EXCEPTIONS, PublishError
from aiormq import Channel

from wiretag.adapters.ledger import RECHECK, hold_input
from wiretag.adapters.rabbitmq import channels
from wiretag.serdes.errors import DeliveryError, EncodeError
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext


class EventProducer:
    """Publishes persistent, mandatory messages to an exchange. Tasks may share one."""

    def __init__(self, exchange: AbstractExchange, serializer: Serializer) -> None:
        self._exchange = cast(Exchange, exchange)  # The abstract class omits `channel`.
        self._serializer = serializer
        self._channel: Channel | None = None
        self._opening = asyncio.Lock()
        self._message_ids: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._unconfirmed = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def publish(
        self,
        routing_key: str,
        value: Any,
        *,
        headers: Mapping[str, Any] | None = None,
        **properties: Any,
    ) -> None:
        """Waits for the broker's confirmation. `properties` are those of `aio_pika.Message`."""
        receipt = hold_input()  # Before anything is awaited, while the event is still in hand.
        failure = None
        self._unconfirmed += 1
        try:
            await self._send(routing_key, await self._write(value, headers, properties))
        except BaseException as error:
            failure = (
                f"RabbitMQ did not take a message for exchange {self._exchange.name!r} "
                f"with routing key {routing_key!r}: {_reason(error)}"
            )
            if _is_broker_fault(error):
                raise DeliveryError(f"{failure}. Publish it again.") from error
            raise
        finally:
            self._unconfirmed -= 1
            if receipt is not None:
                receipt.settle(failure)

    async def close(self) -> None:
        """Lets other tasks' publishes finish, then closes the producer's own channel."""
        await asyncio.sleep(0)  # A task that was just created has yet to begin.
        while self._unconfirmed:
            await asyncio.sleep(RECHECK)
        await channels.close(self._channel)

    async def _write(
        self, value: Any, headers: Mapping[str, Any] | None, properties: dict[str, Any]
    ) -> Message:
        # The client writes a bytearray, and refuses bytes.
        table = {k: bytearray(v) if isinstance(v, bytes) else v for k, v in (headers or {}).items()}
        body = self._serializer(value, MessageContext(None, "value", table))
        if value is not None:
            schema = self._serializer.schema_for(value)
            properties = {"content_type": schema.content_type, "type": schema.name, **properties}
        properties["delivery_mode"] = DeliveryMode.PERSISTENT
        try:
            return Message(body or b"", headers=table, **properties)
        except (TypeError, ValueError) as error:
            raise EncodeError(f"a message property is not valid: {error}") from error

    async def _send(self, routing_key: str, message: Message) -> None:
        if message.message_id is None:
            return await self._transmit(routing_key, message)
        # The client matches a returned message by its id, so two that share one must take turns.
        async with self._message_ids.setdefault(message.message_id, asyncio.Lock()):
            return await self._transmit(routing_key, message)

    async def _transmit(self, routing_key: str, message: Message) -> None:
        async with self._opening:
            if self._channel is None or self._channel.is_closed:
                self._channel = await channels.open_beside(self._exchange.channel)
        try:
            await self._channel.basic_publish(
                message.body,
                exchange=self._exchange.name,
                routing_key=routing_key,
                properties=message.properties,
                mandatory=True,
            )
        except (TypeError, ValueError) as error:
            raise EncodeError(f"AMQP cannot carry this routing key or header: {error}") from error


def _is_broker_fault(error: BaseException) -> bool:
    if isinstance(error, asyncio.CancelledError):
        # A closing connection cancels the confirmation, though nobody cancelled this task.
        task = asyncio.current_task()
        return task is not None and not task.cancelling()
    return isinstance(error, CONNECTION_EXCEPTIONS)


def _reason(error: BaseException) -> str:
    if isinstance(error, PublishError):
        return "no queue is bound to receive it"
    return f"{type(error).__name__} {error}".rstrip()
