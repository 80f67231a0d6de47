"""The client for `grpc.aio`."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Any

import grpc.aio

from wiretag.adapters.framework_retries import FAILURES
from wiretag.adapters.grpc.calls import BaseChannel, CallState, ClientMethod


class AsyncResponses(AsyncIterator[Any]):
    """A stream of responses. `call` is gRPC's own, for `cancel()` and the metadata."""

    def __init__(self, call: Any, state: CallState) -> None:
        self.call, self._state = call, state
        self._messages = aiter(call)
        self._unread: bytes | None = None

    async def __anext__(self) -> Any:
        if self._unread is None:
            with self._state.receiving():
                self._unread = await anext(self._messages)
        value = await _read(self._unread, self._state)  # After an error, the stream stays at it.
        self._unread = None
        return value


class _Method(ClientMethod):
    async def _started(self, request: Any, options: dict[str, Any]) -> tuple[Any, CallState]:
        state = CallState(self._codec, options.get("timeout"))
        if self._streams_requests:
            return self._start(_written(request, state), **options), state
        return self._start(await self._codec.write_async(request), **options), state


class AsyncUnaryMethod(_Method):
    """Gives one response. The keywords are gRPC's, such as `timeout` and `metadata`."""

    async def __call__(self, request: Any, **options: Any) -> Any:
        return (await self.with_call(request, **options))[0]

    async def with_call(self, request: Any, **options: Any) -> tuple[Any, grpc.aio.Call]:
        call, state = await self._started(request, options)
        with state.receiving():
            response = await call
        return await _read(response, state), call


class AsyncStreamMethod(_Method):
    """Awaiting it starts the call, and gives a stream of responses. The keywords are gRPC's."""

    async def __call__(self, request: Any, **options: Any) -> AsyncResponses:
        return AsyncResponses(*await self._started(request, options))


class AsyncChannel(BaseChannel[AsyncUnaryMethod, AsyncStreamMethod]):
    """Makes the callables for a `grpc.aio.Channel`, which stays yours to close."""

    _unary, _stream = AsyncUnaryMethod, AsyncStreamMethod

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._channel = channel


async def _written(
    requests: Iterable[Any] | AsyncIterable[Any], state: CallState
) -> AsyncIterator[bytes]:
    with state.writing():
        if isinstance(requests, AsyncIterable):
            async for each in requests:
                yield await state.codec.write_async(each)
        else:
            for each in requests:
                yield await state.codec.write_async(each)


async def _read(data: bytes, state: CallState) -> Any:
    while True:
        try:
            return await state.codec.read_async(data)
        except FAILURES as error:
            await asyncio.sleep(state.pause(error))
