"""Producers and consumers work on channels of their own, whose options they can rely on."""

import asyncio
from contextlib import suppress
from typing import Any, cast
from weakref import WeakSet

from aio_pika import RobustChannel
from aio_pika.abc import AbstractChannel
from aio_pika.exceptions import CONNECTION_EXCEPTIONS
from aiormq import Channel
from aiormq.abc import AbstractConnection

_RECONNECT_WAIT = 1
_RESTORE_WAIT = 5

_watched: WeakSet[AbstractConnection] = WeakSet()


async def open_beside(channel: AbstractChannel) -> Channel:
    """A new channel on the connection that `channel` uses now, with confirms and returns."""
    connection = await _connection_of(channel)
    if isinstance(channel, RobustChannel) and recovers(channel):
        with suppress(TimeoutError):  # It may still be declaring its queues and exchanges again.
            async with asyncio.timeout(_RESTORE_WAIT):
                await channel.ready()
        connection = await _connection_of(channel)
    return await open_on(connection)


async def open_on(connection: AbstractConnection) -> Channel:
    """A new channel with confirms and returns, whose calls all end if the connection does."""
    if connection not in _watched:
        _watched.add(connection)
        frames = connection.write_queue
        connection.closing.add_done_callback(lambda _: _release_writers(frames))
    return cast(Channel, await connection.channel(publisher_confirms=True, on_return_raises=True))


async def close(channel: Channel | None) -> None:
    if channel is not None:
        with suppress(*CONNECTION_EXCEPTIONS):
            await channel.close()


def recovers(channel: AbstractChannel) -> bool:
    """Whether aio-pika will bring `channel` back. Nothing public says that it has been closed."""
    return isinstance(channel, RobustChannel) and not (
        channel._close_called or channel._connection.close_called
    )


def is_broker_fault(error: BaseException) -> bool:
    if isinstance(error, asyncio.CancelledError):
        # A closing connection cancels what waits on it, though nobody cancelled this task.
        task = asyncio.current_task()
        return task is not None and not task.cancelling()
    return isinstance(error, CONNECTION_EXCEPTIONS) or type(error) is Exception


def is_missing(error: BaseException) -> bool:
    """A queue whose node is down is "not found" too, in other words."""
    return "no queue" in str(error) or "no exchange" in str(error)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__} {error}".rstrip()


async def _connection_of(channel: AbstractChannel) -> AbstractConnection:
    try:
        async with asyncio.timeout(_RECONNECT_WAIT):  # A robust channel would wait for ever.
            return (await channel.get_underlay_channel()).connection
    except TimeoutError:
        raise ConnectionError("the connection is down") from None


def _release_writers(frames: asyncio.Queue[Any]) -> None:
    """aiormq stops emptying this queue when its connection closes.

    A publish or an acknowledgement that is waiting for room in it would then wait for ever.
    """
    if not frames.empty():
        while not frames.empty():
            frames.get_nowait()
        asyncio.get_running_loop().call_soon(_release_writers, frames)
