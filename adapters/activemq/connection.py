"""One STOMP connection. It never reconnects, since what it has received is void once it ends."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import cast

from wiretag.adapters.activemq.addresses import Server
from wiretag.adapters.activemq.frames import Frame, FrameReader, header_lines

TIMEOUT = 10
"""Seconds in which the broker must answer a login, a subscription or a logout."""

# We promise a heartbeat only once a minute, so that a handler may block the loop for a while.
_HEART_BEAT = "60000,10000"
_TICK = 5.0
_SILENT_TICKS = 6
_DENIAL = re.compile("not authorized|password is invalid|SecurityException")


class Refusal(ConnectionError):
    """An ERROR frame. It has no code, so only its words tell one kind from another."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(reason := frame.headers.get("message", "the broker gave no reason"))
        said = reason + frame.body.decode(errors="replace").partition("\n")[0]
        self.is_denial = _DENIAL.search(said) is not None
        self.is_full = "ResourceAllocationException" in said
        self.is_in_use = "already connected" in said


def is_denial(error: BaseException) -> bool:
    """Whether the user's password or rights are at fault, so that waiting will not help."""
    return isinstance(error, Refusal) and error.is_denial


class Connection(asyncio.Protocol):
    """Its futures give None for a confirmation, and otherwise the error."""

    def __init__(self, *, has_heartbeats: bool) -> None:
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[OSError] = self._loop.create_future()
        self._receive: Callable[[Frame], object] = lambda _: None
        self._reader = FrameReader()
        self._login: asyncio.Future[OSError | None] = self._loop.create_future()
        self._awaited = {"login": self._login}
        self._numbers = count()
        self._wants_heartbeats, self._silent_ticks = has_heartbeats, 0
        self._timer: asyncio.TimerHandle | None = None

    def request(
        self, command: bytes, headers: bytes, body: bytes = b""
    ) -> asyncio.Future[OSError | None]:
        """Writes a frame that asks for a receipt."""
        answer: asyncio.Future[OSError | None] = self._loop.create_future()
        if self.ended.done():
            answer.set_result(self.ended.result())
        else:
            self._awaited[str(number := next(self._numbers))] = answer
            self._write(b"%b\nreceipt:%d\n%b\n%b\0" % (command, number, headers, body))
        return answer

    async def call(self, command: bytes, headers: Mapping[str, str]) -> None:
        await _confirmed(self.request(command, header_lines(headers)))

    async def subscribe(
        self, receive: Callable[[Frame], object], headers: Mapping[str, str]
    ) -> None:
        self._receive = receive
        await self.call(b"SUBSCRIBE", {"id": "0", "ack": "client-individual", **headers})

    def acknowledge(self, ids: Sequence[str]) -> None:
        self._write(b"".join(b"ACK\n%b\n\0" % header_lines({"id": each}) for each in ids))

    async def close(self) -> None:
        """The receipt shows that the broker has taken every acknowledgement before it."""
        self._receive = lambda _: None
        try:
            await asyncio.wait([self.request(b"DISCONNECT", b"")], timeout=TIMEOUT)
        finally:
            self.abort()
        await asyncio.sleep(0)  # The socket is closed on the loop's next turn.

    def abort(self, error: OSError | None = None) -> None:
        if self.ended.done():
            return
        self.ended.set_result(error := error or ConnectionError("the connection was closed"))
        self._transport.abort()
        if self._timer is not None:
            self._timer.cancel()
        for answer in self._awaited.values():
            answer.set_result(error)
        self._awaited.clear()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.abort(error if isinstance(error, OSError) else ConnectionError("the broker hung up"))

    def data_received(self, data: bytes) -> None:
        self._silent_ticks = 0
        try:
            for frame in self._reader.feed(data):
                if not self.ended.done():
                    self._take(frame)
        except ValueError as error:
            self.abort(ConnectionError(str(error)))

    def _take(self, frame: Frame) -> None:
        if frame.command == "MESSAGE":
            self._receive(frame)
            return
        awaited = "login" if frame.command == "CONNECTED" else frame.headers.get("receipt-id", "")
        refusal = Refusal(frame) if frame.command == "ERROR" else None
        if (answer := self._awaited.pop(awaited, None)) is not None:
            answer.set_result(refusal)
        elif refusal is not None:
            self.abort(refusal)
        if frame.command == "CONNECTED" and self._wants_heartbeats:
            self._beat()

    async def _log_in(self, server: Server, headers: Mapping[str, str]) -> None:
        headers = {"accept-version": "1.2", "host": server.host, **server.login, **headers}
        headers["heart-beat"] = _HEART_BEAT if self._wants_heartbeats else "0,0"
        self._write(b"CONNECT\n%b\n\0" % header_lines(headers))
        await _confirmed(self._login)

    def _beat(self) -> None:
        """Counts ticks and not time, so that a blocked loop is not taken for a silent broker."""
        self._silent_ticks += 1
        if self._silent_ticks > _SILENT_TICKS:
            self.abort(TimeoutError("the broker's heartbeats have stopped"))
        else:
            self._write(b"\n")
            self._timer = self._loop.call_later(_TICK, self._beat)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)


async def connect(
    servers: Sequence[Server], client_id: str | None = None, *, has_heartbeats: bool = True
) -> Connection:
    """To the first of `servers` that answers. Raises `OSError`."""
    faults = []
    for server in servers:
        try:
            return await _connect(server, client_id, has_heartbeats)
        except Refusal:
            raise
        except OSError as error:
            faults.append(f"{server}: {str(error) or f'no answer in {TIMEOUT} s'}")
    raise ConnectionError("; ".join(faults))


async def _connect(server: Server, client_id: str | None, has_heartbeats: bool) -> Connection:
    async with asyncio.timeout(TIMEOUT):
        _, connection = await asyncio.get_running_loop().create_connection(
            lambda: Connection(has_heartbeats=has_heartbeats),
            server.host,
            server.port,
            ssl=server.ssl or None,
        )
    try:
        await connection._log_in(server, {"client-id": client_id} if client_id else {})
    except BaseException:
        connection.abort()
        raise
    return connection


async def _confirmed(answer: asyncio.Future[OSError | None]) -> None:
    await asyncio.wait([answer], timeout=TIMEOUT)
    if not answer.done():
        raise TimeoutError(f"no answer in {TIMEOUT} s")
    if (error := answer.result()) is not None:
        raise error
