"""A connection on an event loop of its own, which answers heartbeats whatever the caller does."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from threading import Thread
from typing import Any, TypeVar

from aio_pika import RobustConnection
from aio_pika.abc import AbstractChannel, AbstractConnection
from aio_pika.connection import make_url
from aio_pika.exceptions import (
    CONNECTION_EXCEPTIONS,
    AuthenticationError,
    InvalidFrameError,
    ProbableAuthenticationError,
)
from aiormq import ConnectionNotAllowed

from wiretag.adapters.rabbitmq import channels

R = TypeVar("R")

_RECONNECT_INTERVAL = 1
_CONNECT_TIMEOUT = 10
_REFUSED_LOGIN = (AuthenticationError, ConnectionNotAllowed, ProbableAuthenticationError)


def is_refused(error: BaseException) -> bool:
    """Whether connecting again would end in the same way."""
    return isinstance(error, _REFUSED_LOGIN) or _is_refused_host(error)


def cannot_connect(error: BaseException) -> str:
    reason = channels.describe(error)
    if _is_refused_host(error):
        reason = "the virtual host does not exist, or this user may not use it"
    return f"cannot connect to RabbitMQ: {reason}"


def _is_refused_host(error: BaseException) -> bool:
    # The client drops the broker's own words.
    return isinstance(error, InvalidFrameError) and "Connection.OpenOk" in str(error)


class BackgroundConnection:
    """An aio-pika connection, and the thread that runs its event loop."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._connection: AbstractConnection | None = None
        self._channel: AbstractChannel | None = None
        self._connecting = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="wiretag-rabbitmq", daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, R]) -> Future[R]:
        # In a context of its own, or the connection's tasks would keep the caller's event alive.
        return Context().run(asyncio.run_coroutine_threadsafe, work, self._loop)

    async def channel(self) -> AbstractChannel:
        """Connects, the first time. From then on the connection comes back by itself."""
        async with self._connecting:
            if self._channel is None:
                self._connection = self._connection or await self._connect()
                self._channel = await self._connection.channel()
            return self._channel

    def close(self) -> None:
        try:
            self.submit(self._disconnect()).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _connect(self) -> AbstractConnection:
        connection = RobustConnection(make_url(self._url), reconnect_interval=_RECONNECT_INTERVAL)
        try:
            await connection.connect(_CONNECT_TIMEOUT)
        except BaseException:
            # If the caller gave up, it would go on trying for ever, and cannot be cancelled.
            await connection.close()
            raise
        return connection

    async def _disconnect(self) -> None:
        if self._connection is not None:
            with suppress(*CONNECTION_EXCEPTIONS):
                await asyncio.wait_for(self._connection.close(), _CONNECT_TIMEOUT)
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
