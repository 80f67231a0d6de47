"""Announces one consumer at its start, every minute and on closing, from a thread of its own."""

import os
import re
import socket
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cache
from math import inf
from secrets import token_hex
from threading import Event, Thread
from time import monotonic, time
from typing import Any, Protocol
from weakref import finalize

from wiretag.adapters.delivery.state import ConsumerState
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

    def __init__(self, service: str, readers: Readers, state: ConsumerState[Any]) -> None:
        if not (isinstance(service, str) and _SERVICE.fullmatch(service)):
            raise BrokerError(
                "service= takes a name of up to 100 letters, digits and any of . : @ _ -"
            )
        self._service = service
        self._rounds = _Rounds(readers, state)
        self._thread: Thread | None = None
        finalize(self, self._rounds.end).atexit = False  # A consumer that is dropped has stopped.

    def start(self, connect: Callable[[], Sender], group: str | None) -> None:
        """Does nothing the second time."""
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
                skips_unknown_types=self._rounds.skips_unknown_types,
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
        if member != self._rounds.member:
            self._rounds.member = member
            self._rounds.is_due.set()

    def close(self) -> None:
        self._rounds.end()
        if self._thread is not None:
            self._thread.join(_CLOSE_TIMEOUT)


class _Rounds:
    """What the thread has. That must not keep the consumer alive."""

    def __init__(self, readers: Readers, state: ConsumerState[Any]) -> None:
        self.member: str | None = None
        self.is_due = Event()
        self.skips_unknown_types = state.settings.skip_unknown_types
        self._readers, self._counts = readers, state.counts
        self._profile = cache(lambda reader: reader._profile())
        self._missing = cache(lambda reader, writer: self._profile(reader).missing(writer))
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
            sources = tuple(self._source(name, *each) for name, each in self._readers.items())
            sender.send(
                replace(message, time=round(time(), 3), member=self.member, sources=sources)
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

    def _source(self, name: str, values: Deserializer, keys: object) -> Source:
        key = self._profile(keys).to_json() if isinstance(keys, Deserializer) else None
        return Source(name, self._profile(values).to_json(), key, self._met(name, values))

    def _met(self, name: str, reader: Deserializer) -> list[dict[str, Any]]:
        """Nothing, where it cannot tell which topic a writer's messages came from."""
        if name.startswith("^") or len(self._readers) > 1:
            return []
        ours = self._counts.snapshot()
        met = (writer for schema_id, writer in reader._writers.copy() if schema_id in ours)
        found = dict.fromkeys(each for writer in met for each in self._missing(reader, writer))
        return [each._asdict() for each in found]
