"""A RabbitMQ connection for blocking code."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import wait
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

from aio_pika.abc import AbstractChannel, AbstractConnection
from aiormq import Channel
from pamqp.commands import Basic

from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.confirming_channel import ConfirmingChannel, refusal
from wiretag.adapters.rabbitmq.tools.connection import address, connect
from wiretag.adapters.tools.broker import TIMEOUT
from wiretag.serdes.errors import BrokerError, DeliveryError

T = TypeVar("T")


class BlockingSession:
    """Runs the connection on its own thread, so heartbeats go on while a command is blocked."""

    channel: Channel
    _connection: AbstractConnection

    def __init__(self, url: str) -> None:
        self._address = address(url)
        # Ctrl-C may come before `run` has begun to wait. Closing must still not overtake that step.
        self._one_step = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        Thread(target=self._loop.run_forever, daemon=True).start()
        self.run(self._open(url))

    def run(self, step: Coroutine[Any, Any, T]) -> T:
        """Ctrl-C lets the step end, since it may have a message in hand. A second one does not."""
        outcome = asyncio.run_coroutine_threadsafe(self._reporting(step), self._loop)
        try:
            return outcome.result()
        except KeyboardInterrupt:
            try:
                wait([outcome], TIMEOUT)
            finally:
                outcome.cancel()
            raise

    async def send(
        self, exchange: str, key: str, body: bytes, properties: Basic.Properties
    ) -> None:
        """Returns once a queue has it. Messages go out in the order of the calls."""
        ticket = self._outbox.ticket()
        try:
            # A broker that is short of memory or disk blocks publishers for as long as it takes.
            async with asyncio.timeout(2 * TIMEOUT):
                await self._outbox.send(ticket, exchange, key, body, properties)
        except BaseException as error:
            if channels.is_broker_fault(error):
                raise DeliveryError(refusal(exchange, key, error)) from error
            raise
        finally:
            self._outbox.give_up(ticket)

    async def new_channel(self) -> Channel:
        """The broker closes a channel on which it refuses anything."""
        return await channels.open_beside(self._beside)

    def close(self) -> None:
        with suppress(BrokerError):
            self.run(asyncio.wait_for(self._connection.close(), TIMEOUT))

    async def _open(self, url: str) -> None:
        self._connection = await connect(url)
        self._beside: AbstractChannel = await self._connection.channel()
        self._outbox = ConfirmingChannel(self._beside)
        self.channel = await self.new_channel()

    async def _reporting(self, step: Coroutine[Any, Any, T]) -> T:
        try:
            async with self._one_step:
                return await step
        except BaseException as error:
            # The client refuses some names itself.
            if channels.is_broker_fault(error) or isinstance(error, ValueError):
                cause = channels.describe(error)
                raise BrokerError(f"RabbitMQ at {self._address}: {cause}") from error
            raise
