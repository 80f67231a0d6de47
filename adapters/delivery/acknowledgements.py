"""Acknowledges events as their output is confirmed, whatever the consumer's loop is doing."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from typing import Any

from wiretag.adapters.delivery.actions import RECHECK, Commit
from wiretag.adapters.delivery.state import ConsumerState

_DELAY = 0.001  # Lets the acknowledgements of quick handlers share one write.


class Acknowledger:
    """For a broker that sends no more messages until some are acknowledged."""

    def __init__(
        self, state: ConsumerState[Any], perform: Callable[[Commit], Awaitable[None]]
    ) -> None:
        self._state, self._perform = state, perform
        self._is_due = False
        self._task: asyncio.Task[None] | None = None

    def open(self) -> None:
        """On the event loop, before the first message arrives."""
        self._loop = asyncio.get_running_loop()
        self._state.on_finish = self._soon

    def close(self) -> None:
        self._state.on_finish = None
        if self._task is not None:
            self._task.cancel()

    def _soon(self) -> None:
        """On whichever thread has finished an event."""
        if not self._is_due:
            self._is_due = True
            with suppress(RuntimeError):  # The loop is closed.
                self._loop.call_soon_threadsafe(self._start, context=Context())

    def _start(self) -> None:
        if self._task is None or self._task.done():
            self._task = self._loop.create_task(self._acknowledge())

    async def _acknowledge(self) -> None:
        state, delay = self._state, _DELAY
        while self._is_due:
            await asyncio.sleep(delay)
            state.output.collect()
            await self._perform(Commit(state.committable()))
            self._is_due = False  # First, so that an event finished just now is seen.
            if state.awaits_output:
                self._is_due, delay = True, RECHECK
