"""Sends messages in the order of the calls, and again if the connection is lost unconfirmed."""

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context
from functools import partial

from wiretag.adapters.activemq.addresses import Server
from wiretag.adapters.activemq.connection import Connection, Refusal, connect, is_denial
from wiretag.adapters.activemq.message import Message
from wiretag.adapters.delivery.actions import RECHECK
from wiretag.adapters.delivery.errors import ProducerStopped, delivery_error
from wiretag.adapters.outage import Outage
from wiretag.serdes.errors import BrokerError, DeliveryError

_ATTEMPTS = 3  # The message itself may be why the broker hangs up.


class Ticket:
    """A message's place in the order, which it has before it is serialized."""

    frame: tuple[bytes, bytes] | None = None
    destination = ""
    is_suspect = False
    """Whether it was in flight when a connection ended. Sent alone, it shows if it is to blame."""
    attempts = 0

    def __init__(self) -> None:
        self.outcome: asyncio.Future[DeliveryError | None] = asyncio.Future()

    def settle(self, failure: DeliveryError | None = None) -> None:
        if not self.outcome.done():
            self.outcome.set_result(failure)

    def refusal(self, cause: object) -> str:
        return f"ActiveMQ did not take a message for {self.destination}: {cause}"


class Sender:
    """Has a connection of its own, since a full queue blocks all of its sender's connection.

    An outage is waited out only once the address `is_known` to be right.
    """

    def __init__(self, servers: Sequence[Server], *, is_known: bool = False) -> None:
        self._servers, self._is_known = servers, is_known
        self._connection: Connection | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._unsent: deque[Ticket] = deque()
        self._in_flight: dict[Ticket, None] = {}
        self._outage = Outage("ActiveMQ")

    async def open(self) -> None:
        """Finds a wrong address or password before anything is published."""
        if not self._is_known:
            try:
                await (await connect(self._servers)).close()
            except OSError as error:
                raise BrokerError(f"cannot connect to ActiveMQ: {error}") from error
            self._is_known = True

    @contextmanager
    def ticket(self) -> Iterator[Ticket]:
        """Take it before awaiting anything."""
        self._unsent.append(ticket := Ticket())
        try:
            yield ticket
        finally:
            ticket.outcome.cancel()
            self._flush()

    async def send(self, ticket: Ticket, destination: str, message: Message) -> None:
        """Returns once the broker has stored the message."""
        ticket.destination, ticket.frame = destination, (message.head(destination), message.body)
        self._flush()
        if (failure := await ticket.outcome) is not None:
            raise failure

    async def close(self) -> None:
        """Lets other tasks' messages through first."""
        try:
            await asyncio.sleep(0)  # A task that was just created has yet to begin.
            while any(not each.outcome.done() for each in (*self._in_flight, *self._unsent)):
                await asyncio.sleep(RECHECK)
        finally:
            if self._connecting is not None:
                self._connecting.cancel()
            connection, self._connection, self._connecting = self._connection, None, None
            was_blocked, self._in_flight = bool(self._in_flight), {}
            if connection is not None and was_blocked:
                connection.abort()
            elif connection is not None:
                await connection.close()

    def _flush(self) -> None:
        unsent, in_flight = self._unsent, self._in_flight
        while unsent:
            if (ticket := unsent[0]).outcome.done():
                unsent.popleft()
            elif ticket.frame is None:
                return
            elif (connection := self._connection) is None:
                if self._connecting is None:
                    self._connecting = asyncio.create_task(self._connect(), context=Context())
                return
            elif in_flight and (ticket.is_suspect or next(reversed(in_flight)).is_suspect):
                return
            else:
                in_flight[unsent.popleft()] = None
                answer = connection.request(b"SEND", *ticket.frame)
                answer.add_done_callback(partial(self._answered, connection, ticket))

    def _answered(
        self, connection: Connection, ticket: Ticket, answer: asyncio.Future[OSError | None]
    ) -> None:
        if connection is not self._connection:
            return
        if (error := answer.result()) is None:
            ticket.settle()
        elif connection.ended.done() and connection.ended.result() is error:
            return
        elif is_denial(error):
            ticket.settle(ProducerStopped(ticket.refusal(error)))
        elif isinstance(error, Refusal) and error.is_full:
            ticket.settle(delivery_error(ticket.refusal(error), retriable=True))
        else:  # As when the broker is shutting down.
            connection.abort(error)
            return
        del self._in_flight[ticket]
        self._flush()

    def _ended(self, connection: Connection, ended: asyncio.Future[OSError]) -> None:
        if connection is not self._connection:
            return
        lost, self._in_flight, self._connection = list(self._in_flight), {}, None
        for ticket in lost:
            ticket.is_suspect = True
            ticket.attempts += len(lost) == 1
            if ticket.attempts >= _ATTEMPTS:
                cause = f"{ended.result()}, at each of {_ATTEMPTS} attempts. It may be too large"
                ticket.settle(DeliveryError(ticket.refusal(cause)))
        self._unsent.extendleft(reversed(lost))
        self._flush()

    async def _connect(self) -> None:
        try:
            connection = await connect(self._servers)
        except OSError as error:
            if self._is_known and not is_denial(error):
                await asyncio.sleep(self._outage.pause(error))
            else:
                for ticket in self._unsent:
                    ticket.settle(ProducerStopped(f"cannot connect to ActiveMQ: {error}"))
        else:
            self._outage.end()
            self._connection, self._is_known = connection, True
            connection.ended.add_done_callback(partial(self._ended, connection))
        self._connecting = None
        self._flush()
