"""Sends a consumer's announcements to two streams, which it creates if it may.

A stream is not compacted, and a week of every minute's announcements would take far too long to
read. So the stream that gets them all keeps only the latest, and a second one gets each instance's
first, its last, and one a day.
"""

import asyncio
from contextlib import suppress
from hashlib import sha256
from math import inf
from typing import Any

import aiormq
from aiormq import ChannelNotFoundEntity
from aiormq.abc import AbstractChannel, AbstractConnection
from pamqp.commands import Basic

from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.readers.announcement import INTERVAL, NAME, Announcement
from wiretag.adapters.readers.announcer import SEND_TIMEOUT
from wiretag.serdes.errors import BrokerError

DAILY = f"{NAME}.daily"
DAY = 24 * 3600.0

_STREAM = {"x-queue-type": "stream", "x-stream-max-segment-size-bytes": 10_000_000}
STREAMS: dict[str, dict[str, Any]] = {
    DAILY: _STREAM | {"x-max-age": "9D"},
    NAME: _STREAM | {"x-max-age": "9D", "x-max-length-bytes": 200_000_000},
}


class AnnouncementStreams:
    """The `Sender` for RabbitMQ.

    A broker that is short of memory or disk stops reading from a connection that publishes. On the
    consumer's own, that would hold up the very acknowledgements that free it.
    """

    def __init__(self, beside: AbstractConnection) -> None:
        # Its event loop runs only while it sends, so the announcements serve as its heartbeats.
        self._url = beside.url.update_query(
            heartbeat=int(3 * INTERVAL), name="wiretag announcements"
        )
        self._context = getattr(beside, "ssl_context", None)
        self._runner = asyncio.Runner()
        self._connection: AbstractConnection | None = None
        self._channel: AbstractChannel | None = None
        self._daily_at = -inf

    def send(self, message: Announcement) -> None:
        if self._channel is not None:
            with suppress(BrokerError):  # The connection may have been dropped while it was idle.
                return self._runner.run(self._send(message))
        return self._runner.run(self._send(message))

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._disconnect())

    async def _send(self, message: Announcement) -> None:
        is_daily = message.closed or not 0 <= message.time - self._daily_at < DAY
        body, sent = message.encode(), properties(message)
        try:
            async with asyncio.timeout(SEND_TIMEOUT):
                channel = self._channel = self._channel or await self._connect(
                    message.sources[0].name
                )
                # The daily one is first, so that none is announced more than a day after it.
                for stream in STREAMS if is_daily else [NAME]:
                    await channel.basic_publish(
                        body, routing_key=stream, properties=sent, mandatory=True
                    )
        except BaseException as error:
            if not channels.is_broker_fault(error):
                raise
            self._daily_at = -inf  # The streams may have to be made anew.
            await self._disconnect()
            raise BrokerError(f"RabbitMQ: {channels.describe(error)}") from error
        if is_daily:
            self._daily_at = message.time

    async def _connect(self, queue: str) -> AbstractChannel:
        self._connection = connection = aiormq.Connection(self._url, context=self._context)
        await connection.connect()
        channel = await connection.channel(on_return_raises=True)
        for stream, arguments in STREAMS.items():
            try:  # An operator may have made it, with other limits.
                await channel.queue_declare(stream, passive=True)
            except ChannelNotFoundEntity:
                channel = await connection.channel(on_return_raises=True)
                await channel.queue_declare(stream, durable=True, arguments=arguments)
        await channel.queue_declare(roll_call(queue), durable=True, auto_delete=True)
        await channel.basic_consume(roll_call(queue), _ignore, no_ack=True)
        return channel

    async def _disconnect(self) -> None:
        connection, self._connection, self._channel = self._connection, None, None
        if connection is not None:
            with suppress(Exception):
                await asyncio.wait_for(connection.close(), 1)


async def _ignore(_: object) -> None:
    pass


def roll_call(queue: str) -> str:
    """An empty queue to which each announcer of `queue` subscribes, so that the broker counts them.

    Announcements alone would not do: a killed instance's would stand in for a stranger's.
    """
    return f"{NAME}.of.{sha256(queue.encode()).hexdigest()[:32]}"


def properties(message: Announcement) -> Basic.Properties:
    return Basic.Properties("application/json", delivery_mode=2, correlation_id=message.key)
