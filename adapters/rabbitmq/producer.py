"""Publishing to RabbitMQ from an event loop: `publish` returns once a queue has the message."""

import asyncio
from functools import partial
from typing import Generic, Self, TypeVar, Unpack, cast

from aio_pika import Exchange, IncomingMessage
from aio_pika.abc import AbstractExchange
from aiormq import Channel

from wiretag.adapters.delivery.errors import as_failure
from wiretag.adapters.delivery.output import hold_input, producer_name, trackers
from wiretag.adapters.delivery.registry_waits import RegistryWaits
from wiretag.adapters.delivery.unawaited import must_be_awaited
from wiretag.adapters.rabbitmq.confirming_channel import ConfirmingChannel
from wiretag.adapters.rabbitmq.decoder import RabbitDecoder
from wiretag.adapters.rabbitmq.encoder import Draft, Headers, Properties, RabbitEncoder
from wiretag.adapters.rabbitmq.sender import Requests, no_reply, send
from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.type_variables import T, Value

Reply = TypeVar("Reply")


class EventProducer(Generic[T]):
    """Publishes persistent messages to an exchange. Tasks may share one.

    What an `independent` producer publishes holds back no consumer's acknowledgements.
    """

    def __init__(
        self,
        exchange: AbstractExchange,
        serializer: Serializer[T] | AsyncSerializer[T] | None = None,
        *,
        independent: bool = False,
    ) -> None:
        self.name = producer_name("RabbitMQ")
        channel = cast(Exchange, exchange).channel  # The abstract class omits it.
        self._outbox, self._requests = ConfirmingChannel(channel), Requests(channel)
        self._encoder = RabbitEncoder(exchange.name, serializer)
        self._registry = RegistryWaits()
        self._is_independent = independent

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @must_be_awaited
    async def publish(
        self,
        routing_key: str,
        value: Value[T],
        *,
        headers: Headers = None,
        mandatory: bool = True,
        **properties: Unpack[Properties],
    ) -> None:
        """Waits for the broker's confirmation. `properties` are those of `aio_pika.Message`.

        A `mandatory` message that reaches no queue raises `DeliveryError`.
        """
        await self._send(self._encoder.value(routing_key, value, headers, properties, mandatory))

    @must_be_awaited
    async def forward(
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
        await self._send(
            self._encoder.event(routing_key, event, headers, properties, mandatory, keep_headers)
        )

    @must_be_awaited
    async def publish_encoded(
        self,
        routing_key: str,
        data: bytes | None,
        *,
        headers: Headers = None,
        mandatory: bool = True,
        **properties: Unpack[Properties],
    ) -> None:
        """Like `publish`, for a value that was serialized earlier."""
        await self._send(self._encoder.encoded(routing_key, data, headers, properties, mandatory))

    @must_be_awaited
    async def request(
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
        self._requests.address(draft)
        try:
            async with asyncio.timeout(timeout) as deadline:
                with self._requests.expecting(draft) as answer:
                    channel = await self._send(draft, self._requests.outbox)
                    message = await self._requests.wait(answer, channel)
                return await self._registry.awaited(partial(reader.read, message), None)
        except TimeoutError:
            if deadline.expired():
                raise no_reply(draft, timeout) from None
            raise

    @must_be_awaited
    async def reply(
        self,
        request: Event,
        value: Value[T],
        *,
        headers: Headers = None,
        **properties: Unpack[Properties],
    ) -> None:
        """Answers the caller that sent `request`. If that has gone, the reply is dropped."""
        await self._send(self._encoder.reply(request, value, headers, properties))

    async def close(self) -> None:
        """Lets other tasks' publishes finish, then closes the producer's own channels."""
        await self._outbox.close()
        await self._requests.outbox.close()

    def collect(self) -> None:
        """Confirmations arrive by themselves."""

    async def _send(self, draft: Draft, outbox: ConfirmingChannel | None = None) -> Channel | None:
        # Before anything is awaited, while the event is still in hand and the calls are in order.
        receipt = hold_input(self, draft.value) if trackers and not self._is_independent else None
        outbox = outbox or self._outbox
        ticket = outbox.ticket()
        try:
            with draft.observed():
                encoded = await self._registry.awaited(draft.encode, receipt)
                if receipt is not None:
                    receipt.is_sent = True
                channel = await send(outbox, ticket, draft, encoded)
        except BaseException as error:
            if receipt is not None:
                receipt.raised_in_task(as_failure(error, draft.not_published))
            raise
        finally:
            outbox.give_up(ticket)
        if receipt is not None:
            receipt.withdraw()
        return channel
