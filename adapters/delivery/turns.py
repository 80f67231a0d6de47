"""Decides when a consumer must let the event loop run between two events."""

import asyncio
from collections.abc import Sized
from time import monotonic

_LONGEST_TURN = 0.001
"""Seconds for which events that need no waiting may keep timers and sockets from being served."""


class Turns:
    """A pass through the event loop costs more than reading a message, so few events get one."""

    def __init__(self) -> None:
        # Nothing public says what is ready to run. On a loop without this, every event gets a pass.
        self._ready: Sized = getattr(asyncio.get_running_loop(), "_ready", [...])
        self._ends_at = 0.0

    def is_over(self) -> bool:
        """Whether to `sleep(0)` before an event is finished.

        A publish that its handler has only just made a task must begin first, to hold the commit.
        """
        now = monotonic()
        if self._ready or now > self._ends_at:
            self._ends_at = now + _LONGEST_TURN
            return True
        return False
