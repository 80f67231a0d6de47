"""Follows an exchange through an exclusive queue, for `wiretag tail --bind`."""

import asyncio
import logging
from contextlib import suppress
from uuid import uuid4

from aiormq.abc import DeliveredMessage
from pamqp.common import FieldTable

from wiretag.adapters.rabbitmq.tools.blocking_session import BlockingSession

PREFETCH = 500
_BACKLOG = 10_000

logger = logging.getLogger(__name__)


class ExchangeFollower:
    """Its queue has a maximum length, so a slow reader misses messages but harms nobody."""

    def __init__(self, session: BlockingSession) -> None:
        self._channel = session.channel
        self._name = f"wiretag-tail-{uuid4().hex}"
        self._arrived: asyncio.Queue[DeliveredMessage] = asyncio.Queue()
        self._is_behind = False

    async def bind(self, exchange: str, keys: list[str]) -> None:
        channel = self._channel
        bound: FieldTable = {"x-max-length": _BACKLOG}
        await channel.queue_declare(self._name, exclusive=True, auto_delete=True, arguments=bound)
        for key in keys:
            await channel.queue_bind(self._name, exchange, key)
        await channel.basic_qos(prefetch_count=PREFETCH)
        await channel.basic_consume(self._name, self._arrived.put)

    async def take(self, most: float) -> list[DeliveredMessage]:
        batch = []
        with suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                batch.append(await self._arrived.get())
        while len(batch) < most and not self._arrived.empty():
            batch.append(self._arrived.get_nowait())
        # Also while nothing arrives, since it raises if the connection or the queue has gone.
        queue = await self._channel.queue_declare(self._name, passive=True)
        waiting = queue.message_count or 0
        if waiting >= _BACKLOG - PREFETCH and not self._is_behind:
            logger.warning("tail is %s messages behind, and misses some", f"{_BACKLOG:,}")
            self._is_behind = True
        if batch:
            await self._channel.basic_ack(batch[-1].delivery_tag or 0, multiple=True)
        return batch
