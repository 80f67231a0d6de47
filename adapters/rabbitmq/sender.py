"""Sends a producer's messages, and waits for the replies to its requests."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from aio_pika.abc import AbstractChannel
from aio_pika.exceptions import DeliveryError as Refused
from aiormq import Channel
from aiormq.abc import DeliveredMessage

from wiretag.adapters.delivery.errors import DeliveryTimeout
from wiretag.adapters.log import logger
from wiretag.adapters.rabbitmq import channels, properties
from wiretag.adapters.rabbitmq.confirming_channel import ConfirmingChannel
from wiretag.adapters.rabbitmq.encoder import Draft, Encoded
from wiretag.adapters.rabbitmq.received_message import ReceivedMessage
from wiretag.serdes.errors import DeliveryError, EncodeError

_DIRECT_REPLY_TO = "amq.rabbitmq.reply-to"


async def send(
    outbox: ConfirmingChannel, ticket: object, draft: Draft, encoded: Encoded
) -> Channel | None:
    """Returns the channel that it used, once the broker has confirmed the message."""
    exchange, key = draft.exchange, draft.routing_key
    if draft.is_reply and key.encode(errors="replace").decode() != key:
        logger.warning("Dropped a reply, since its reply_to is not UTF-8 and so names no queue")
        return None
    try:
        return await outbox.send(ticket, exchange, key, *encoded, mandatory=draft.mandatory)
    except BaseException as error:
        if draft.is_reply and isinstance(error, Refused):
            logger.warning("Dropped a reply, since its caller's queue is full")
            return None
        if channels.is_broker_fault(error):
            raise outbox.failure(exchange, key, error) from error
        raise


class Requests:
    """Matches replies to requests. Direct reply-to needs both on one channel."""

    def __init__(self, beside: AbstractChannel) -> None:
        self.outbox = ConfirmingChannel(beside, self._listen)
        self._awaited: dict[str, asyncio.Future[ReceivedMessage]] = {}

    @staticmethod
    def address(draft: Draft) -> None:
        if draft.properties.keys() & {"correlation_id", "reply_to"}:
            raise EncodeError("request sets correlation_id and reply_to itself")
        ours = {"correlation_id": uuid4().hex, "reply_to": _DIRECT_REPLY_TO}
        draft.properties = {**draft.properties, **ours}

    @contextmanager
    def expecting(self, draft: Draft) -> Iterator[asyncio.Future[ReceivedMessage]]:
        """Enter it before sending, since the reply may overtake the confirmation."""
        key = draft.properties["correlation_id"]
        self._awaited[key] = reply = asyncio.get_running_loop().create_future()
        try:
            yield reply
        finally:
            del self._awaited[key]

    @staticmethod
    async def wait(
        reply: asyncio.Future[ReceivedMessage], channel: Channel | None
    ) -> ReceivedMessage:
        assert channel is not None
        while not reply.done():
            if channel.is_closed:
                raise DeliveryError(
                    "the connection was lost, so no reply can come. "
                    "The request may have been handled."
                )
            await asyncio.wait([reply], timeout=0.1)
        return reply.result()

    async def _listen(self, channel: Channel) -> None:
        properties.decode_leniently()
        await channel.basic_consume(_DIRECT_REPLY_TO, self._receive, no_ack=True)

    async def _receive(self, delivery: DeliveredMessage) -> None:
        reply = self._awaited.get(delivery.header.properties.correlation_id or "")
        if reply is not None and not reply.done():
            reply.set_result(ReceivedMessage(delivery))


def no_reply(draft: Draft, timeout: Any) -> DeliveryTimeout:
    return DeliveryTimeout(
        f"no reply came in {timeout:g} s to the request with routing key {draft.routing_key!r}. "
        "It may still be handled."
    )
