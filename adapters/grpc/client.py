"""The blocking client."""

from collections.abc import Iterable, Iterator
from time import sleep
from typing import Any

import grpc

from wiretag.adapters.framework_retries import FAILURES
from wiretag.adapters.grpc.calls import BaseChannel, CallState, ClientMethod


class Responses(Iterator[Any]):
    """A stream of responses. `call` is gRPC's own, for `cancel()` and the metadata."""

    def __init__(self, call: Any, state: CallState) -> None:
        self.call, self._state = call, state
        self._unread: bytes | None = None

    def __next__(self) -> Any:
        if self._unread is None:
            with self._state.receiving():
                self._unread = next(self.call)
        value = _read(self._unread, self._state)  # After an error, the stream stays at it.
        self._unread = None
        return value


class _Method(ClientMethod):
    def _prepared(self, request: Any, options: dict[str, Any]) -> tuple[Any, CallState]:
        state = CallState(self._codec, options.get("timeout"))
        if self._streams_requests:
            return _written(request, state), state
        return self._codec.write(request), state


class UnaryMethod(_Method):
    """Gives one response. The keywords are gRPC's, such as `timeout` and `metadata`."""

    def __call__(self, request: Any, **options: Any) -> Any:
        return self.with_call(request, **options)[0]

    def with_call(self, request: Any, **options: Any) -> tuple[Any, grpc.Call]:
        data, state = self._prepared(request, options)
        with state.receiving():
            response, call = self._start.with_call(data, **options)
        return _read(response, state), call


class StreamMethod(_Method):
    """Gives a stream of responses. The keywords are gRPC's."""

    def __call__(self, request: Any, **options: Any) -> Responses:
        data, state = self._prepared(request, options)
        return Responses(self._start(data, **options), state)


class Channel(BaseChannel[UnaryMethod, StreamMethod]):
    """Makes the callables for a `grpc.Channel`, which stays yours to close."""

    _unary, _stream = UnaryMethod, StreamMethod

    def __init__(self, channel: grpc.Channel) -> None:
        self._channel = channel


def _written(requests: Iterable[Any], state: CallState) -> Iterator[bytes]:
    with state.writing():
        yield from map(state.codec.write, requests)


def _read(data: bytes, state: CallState) -> Any:
    while True:
        try:
            return state.codec.read(data)
        except FAILURES as error:
            sleep(state.pause(error))
