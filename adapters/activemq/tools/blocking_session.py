"""ActiveMQ for blocking code. Nothing is read from the broker between calls."""

import asyncio
from collections import deque
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from time import monotonic
from typing import Any, TypeVar

from wiretag.adapters.activemq.addresses import Server
from wiretag.adapters.activemq.connection import connect
from wiretag.adapters.activemq.frames import Frame, header_lines
from wiretag.adapters.activemq.message import Message
from wiretag.adapters.delivery.actions import TICK
from wiretag.adapters.delivery.asynchronous import Wakeup
from wiretag.adapters.tools.broker import TIMEOUT
from wiretag.serdes.errors import BrokerError

T = TypeVar("T")


class BlockingSession:
    """One connection, which has no heartbeats, since a command may block on its output."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._runner = asyncio.Runner()
        self._inbox: deque[Frame] = deque()
        self._arrival = Wakeup()
        try:
            self._connection = self._run(connect([server], has_heartbeats=False))
        except BaseException:
            self._runner.close()
            raise

    def subscribe(self, destination: str, options: Mapping[str, str]) -> None:
        headers = {"destination": destination, **options}
        self._run(self._connection.subscribe(self._receive, headers))

    def take(self, seconds: float) -> list[Message]:
        """The messages that have arrived. Empty if none does in time."""
        return self._run(self._take(monotonic() + seconds))

    def acknowledge(self, messages: Sequence[Message]) -> None:
        """Returns once the broker has confirmed that."""
        heads = [(header_lines({"id": each.properties["ack"]}), b"") for each in messages]
        self._run(self._confirm(b"ACK", heads))

    def send(self, messages: Sequence[tuple[str, Message]]) -> None:
        """Returns once the broker has stored each, at the destination that it comes with."""
        self._run(self._confirm(b"SEND", [(each.head(to), each.body) for to, each in messages]))

    def close(self) -> None:
        with closing(self._runner), suppress(BrokerError):
            self._run(self._connection.close())

    def _receive(self, frame: Frame) -> None:
        self._inbox.append(frame)
        self._arrival.ring()

    async def _take(self, deadline: float) -> list[Message]:
        while not self._inbox and monotonic() < deadline:
            if self._connection.ended.done():
                raise self._connection.ended.result()
            await self._arrival.wait(TICK)
        return [Message.of(self._inbox.popleft()) for _ in range(len(self._inbox))]

    async def _confirm(self, command: bytes, frames: list[tuple[bytes, bytes]]) -> None:
        for answer in [self._connection.request(command, *frame) for frame in frames]:
            # A broker that is short of memory or disk blocks publishers for as long as it takes.
            if not (answer.done() or (await asyncio.wait([answer], timeout=2 * TIMEOUT))[0]):
                raise TimeoutError(f"no confirmation in {2 * TIMEOUT} s, as when a queue is full")
            if (error := answer.result()) is not None:
                raise error

    def _run(self, step: Coroutine[Any, Any, T]) -> T:
        try:
            return self._runner.run(step)
        except OSError as error:
            raise BrokerError(f"ActiveMQ at {self._server}: {error}") from error


@contextmanager
def subscribed(server: Server, destination: str, **options: str) -> Iterator[BlockingSession]:
    with closing(BlockingSession(server)) as session:
        session.subscribe(destination, options)
        yield session


def browse(server: Server, queue: str) -> Iterator[Message]:
    """The queue's messages, which stay as they are."""
    with subscribed(server, queue, browser="true", ack="auto") as session:
        while batch := session.take(TIMEOUT):
            for message in batch:
                if message.properties["message-id"] == "0":  # It marks the end.
                    return
                yield message
    raise BrokerError(f"ActiveMQ at {server} showed no more of {queue} for {TIMEOUT} s")
