"""Announces one consumer at its start, every minute and on closing, from a thread of its own."""

import os
import re
import socket
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from math import inf
from secrets import token_hex
from threading import Event, Thread
from time import monotonic, time
from typing import Any, Protocol
from weakref import finalize

from wiretag.adapters.delivery.options import Settings
from wiretag.adapters.log import logger
from wiretag.adapters.readers import announcement
from wiretag.adapters.readers.announcement import Announcement, Source
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError

SEND_TIMEOUT = 10.0
_CLOSE_TIMEOUT = 3.0
_FIRST_RETRY = 1.0
_REMINDER = 3600.0
_SERVICE = re.compile(r"[\w.:@-]{1,100}")

Readers = Mapping[str, tuple[Deserializer, object]]
"""For each topic, pattern or queue, what reads its values and what reads its keys."""


class Sender(Protocol):
    """A connection of the announcer's own, so that nothing it meets can hold up the consumer."""

    def send(self, message: Announcement) -> None:
        """Returns once the broker has it, or raises within `SEND_TIMEOUT` or so."""

    def close(self) -> None: ...


class Announcer:
    """Any thread may call it. No method raises, and only `close` waits."""

    def __init__(self, service: str, readers: Readers, settings: Settings) -> None:
        if not (isinstance(service, str) and _SERVICE.fullmatch(service)):
            raise BrokerError(
                "service= takes a name of up to 100 letters, digits and any of . : @ _ -"
            )
        self._service, self._settings = service, settings
        self._rounds = _Rounds(readers)
        self._thread: Thread | None = None
        finalize(self, self._rounds.end).atexit = False  # A consumer that is dropped has stopped.

    def start(self, connect: Callable[[], Sender], group: str | None) -> None:
        """A later call, as after a reconnection, only has it announce at once."""
        self._rounds.is_due.set()
        if self._thread is None:
            now = round(time(), 3)
            first = Announcement(
                service=self._service,
                instance=f"{socket.gethostname()[:100]}:{os.getpid()}:{token_hex(3)}",
                started=now,
                time=now,
                closed=False,
                group=group,
                member=None,
                skips_unknown_types=self._settings.skip_unknown_types,
                sources=(),
            )
            self._thread = Thread(
                target=self._rounds.run,
                args=(connect, first),
                name="wiretag-announcer",
                daemon=True,
            )
            self._thread.start()

    def joined(self, member: str | None) -> None:
        """A member of the group that has not announced its id counts as unknown."""
        if member and member != self._rounds.member:
            self._rounds.member = member
            self._rounds.is_due.set()

    def close(self) -> None:
        self._rounds.end()
        if self._thread is not None:
            self._thread.join(_CLOSE_TIMEOUT)


class _Rounds:
    """What the thread has. That must not keep the consumer alive."""

    def __init__(self, readers: Readers) -> None:
        self.member: str | None = None
        self.is_due = Event()
        self._readers = readers
        self._is_closed = False
        self._remind_at = -inf

    def end(self) -> None:
        self._is_closed = True
        self.is_due.set()

    def run(self, connect: Callable[[], Sender], first: Announcement) -> None:
        with closing(connect()) as sender:
            retry = _FIRST_RETRY
            while True:
                self.is_due.clear()
                is_last = self._is_closed
                is_sent = self._announce(sender, replace(first, closed=is_last))
                if is_last:
                    return
                self.is_due.wait(announcement.INTERVAL if is_sent else retry)
                retry = _FIRST_RETRY if is_sent else min(2 * retry, announcement.INTERVAL)

    def _announce(self, sender: Sender, message: Announcement) -> bool:
        try:
            sender.send(
                replace(message, time=round(time(), 3), member=self.member, sources=self._sources)
            )
        except Exception as error:
            if monotonic() >= self._remind_at:
                self._remind_at = monotonic() + _REMINDER
                logger.warning(
                    "Service %r was not announced on %r, so `wiretag check --live` may not know "
                    "it. Consuming goes on. %s",
                    message.service,
                    announcement.NAME,
                    str(error) or type(error).__name__,
                )
            return False
        self._remind_at = -inf
        return True

    @cached_property
    def _sources(self) -> tuple[Source, ...]:
        """Made on the thread, so that a consumer starts no later for it."""

        def described(reader: object) -> Any:
            return reader._profile().to_json() if isinstance(reader, Deserializer) else None

        return tuple(Source(name, *map(described, each)) for name, each in self._readers.items())
