"""Publishing to RabbitMQ: `publish` returns once a queue has the message."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Self, cast

from aio_pika import DeliveryMode, Exchange, IncomingMessage, Message
from aio_pika.abc import AbstractExchange
from pamqp.commands import Basic

from wiretag.adapters.headers import carried, pairs
from wiretag.adapters.ledger import Receipt, hold_input
from wiretag.adapters.outage import Outage
from wiretag.adapters.rabbitmq import channels, messages
from wiretag.adapters.rabbitmq.outbox import Outbox, refusal
from wiretag.serdes.asynchronous import AsyncSerializer
from wiretag.serdes.errors import DeliveryError, EncodeError, RegistryUnavailable
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext

Write = Callable[[Any, Any], Awaitable[bytes | None]]

_FORWARDED = ("correlation_id", "message_id", "priority", "reply_to", "timestamp")


class EventProducer:
    """Publishes persistent, mandatory messages to an exchange. Tasks may share one."""

    def __init__(
        self, exchange: AbstractExchange, serializer: Serializer | AsyncSerializer
    ) -> None:
        self._exchange = exchange.name
        self._outbox = Outbox(cast(Exchange, exchange).channel)  # The abstract class omits it.
        self._serialize = AsyncSerializer.of(serializer)
        self._outage = Outage()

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
        await self._publish(self._serialize, routing_key, value, _table(headers), properties)

    async def forward(
        self,
        routing_key: str,
        event: Event,
        *,
        headers: Mapping[str, Any] | None = None,
        keep_headers: bool = True,
        **properties: Any,
    ) -> None:
        """Like `publish`, keeping the event's ids, its headers and all its reader could not see."""
        if not isinstance(event, Event):
            raise EncodeError(f"forward takes an Event, not {type(event).__name__}")
        kept = carried(event.message, pairs(headers)) if keep_headers else []
        table = dict(kept) | _table(headers)
        if isinstance(event.message, IncomingMessage):
            properties = {name: getattr(event.message, name) for name in _FORWARDED} | properties
        await self._publish(self._serialize.forward, routing_key, event, table, properties)

    async def close(self) -> None:
        """Lets other tasks' publishes finish, then closes the producer's own channel."""
        await self._outbox.close()

    async def _publish(
        self, write: Write, key: str, value: Any, table: dict[str, Any], given: dict[str, Any]
    ) -> None:
        # Before anything is awaited, while the event is still in hand and the calls are in order.
        receipt, ticket = hold_input(), self._outbox.ticket()
        try:
            body = await self._write(write, value, MessageContext(None, "value", table), receipt)
            properties = self._properties(value, body, table, given)
            await self._outbox.send(ticket, self._exchange, key, body or b"", properties)
        except BaseException as error:
            failure = refusal(self._exchange, key, error)
            if receipt is not None:
                _fail(receipt, error, failure)
            if channels.is_broker_fault(error):
                raise DeliveryError(f"{failure}. Publish it again.") from error
            raise
        finally:
            self._outbox.give_up(ticket)
        if receipt is not None:
            receipt.settle(None)

    async def _write(
        self, write: Write, value: Any, context: MessageContext, receipt: Receipt | None
    ) -> bytes | None:
        """A handler's call outwaits an outage."""
        has_waited = False
        while True:
            try:
                body = await write(value, context)
            except RegistryUnavailable as error:
                if receipt is None or not receipt.is_awaited():
                    raise
                has_waited = True
                receipt.keep_alive()
                await asyncio.sleep(self._outage.pause(error))
            else:
                if has_waited:
                    self._outage.end()
                return body

    def _properties(
        self, value: Any, body: bytes | None, table: dict[str, Any], given: dict[str, Any]
    ) -> Basic.Properties:
        if body is not None:
            schema = None
            if isinstance(value, Event):
                schema, value = value.writer, value.value
            schema = schema or self._serialize.blocking.schema_for(value)
            given = {"content_type": schema.content_type, "type": schema.name, **given}
        given["delivery_mode"] = DeliveryMode.PERSISTENT
        try:
            properties = Message(b"", headers=table, **given).properties
        except (TypeError, ValueError) as error:
            raise EncodeError(f"a message property is not valid: {error}") from error
        return messages.exact(properties) if table else properties


def _table(headers: Mapping[str, Any] | None) -> dict[str, Any]:
    # A byte array, since a string of bytes would arrive as text.
    return {k: bytearray(v) if isinstance(v, bytes) else v for k, v in (headers or {}).items()}


def _fail(receipt: Receipt, error: BaseException, failure: str) -> None:
    """A value that does not fit is the handler's to deal with, unless the error ends its task."""
    task = asyncio.current_task()
    if isinstance(error, EncodeError) and task is not None:
        task.get_loop().call_soon(lambda: receipt.settle(failure if _died(task) else None))
    else:
        receipt.settle(failure)


def _died(task: asyncio.Task[Any]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)
