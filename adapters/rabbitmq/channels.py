"""Producers and consumers work on channels of their own, whose options they can rely on."""

from contextlib import suppress
from typing import cast

from aio_pika.abc import AbstractChannel
from aio_pika.exceptions import CONNECTION_EXCEPTIONS
from aiormq import Channel


async def open_beside(channel: AbstractChannel) -> Channel:
    """A new channel on the connection that `channel` uses now, with confirms and returns."""
    connection = (await channel.get_underlay_channel()).connection
    return cast(Channel, await connection.channel(publisher_confirms=True, on_return_raises=True))


async def close(channel: Channel | None) -> None:
    if channel is not None:
        with suppress(*CONNECTION_EXCEPTIONS):
            await channel.close()
