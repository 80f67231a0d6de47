"""Reads a stream up to its present end."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from aiormq.abc import DeliveredMessage

from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.queue_types import STREAM_OFFSET
from wiretag.adapters.rabbitmq.tools.blocking_session import BlockingSession
from wiretag.adapters.tools.broker import TIMEOUT

_PREFETCH = 2000
_QUIET_SECONDS = 1


def offset_of(message: DeliveredMessage) -> int:
    offset = (message.header.properties.headers or {})[STREAM_OFFSET]
    assert isinstance(offset, int)
    return offset


async def last_offset(session: BlockingSession, name: str) -> int | None:
    """None if it is empty. Nothing marks a stream's end, and its length may be seconds old."""
    length = (await session.channel.queue_declare(name, passive=True)).message_count
    last = None
    async with aclosing(_follow(session, name, "last")) as messages:
        with suppress(TimeoutError):
            async with asyncio.timeout(TIMEOUT if length else _QUIET_SECONDS) as deadline:
                async for message in messages:
                    if last is None:  # The rest of the last chunk comes right behind.
                        deadline.reschedule(asyncio.get_running_loop().time() + 0.25)
                    last = offset_of(message)
    if length and last is None:
        raise TimeoutError(f"stream {name!r} delivers nothing")
    return last


async def between(
    session: BlockingSession, name: str, first: Any, last: int
) -> AsyncGenerator[DeliveredMessage]:
    """From `first`, or the oldest that is left, up to the offset `last`."""
    async with aclosing(_follow(session, name, first)) as messages:
        async for message in messages:
            yield message
            if offset_of(message) >= last:
                return


async def _follow(
    session: BlockingSession, name: str, start: Any
) -> AsyncGenerator[DeliveredMessage]:
    arrived, channel = asyncio.Queue[DeliveredMessage](), await session.new_channel()
    try:
        await channel.basic_qos(prefetch_count=_PREFETCH)
        await channel.basic_consume(name, arrived.put, arguments={STREAM_OFFSET: start})
        while True:
            if arrived.empty():
                message = await asyncio.wait_for(arrived.get(), TIMEOUT)
            else:  # A timer for each would take a good part of the time.
                message = arrived.get_nowait()
            if (tag := message.delivery_tag or 0) % (_PREFETCH // 4) == 0:
                await channel.basic_ack(tag, multiple=True)
            yield message
    finally:
        await channels.close(channel)
