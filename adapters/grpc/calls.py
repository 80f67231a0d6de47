"""What the blocking and the async client share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic
from typing import Any, Generic, TypeVar, Unpack

from wiretag.adapters.framework_retries import FAILURES
from wiretag.adapters.grpc.codec import AnyDeserializer, AnySerializer, Codec, Options

Unary = TypeVar("Unary")
Stream = TypeVar("Stream")


class ClientMethod:
    """One of gRPC's own callables, which takes and gives bytes, with the method's codec."""

    def __init__(self, start: Any, codec: Codec, *, streams_requests: bool) -> None:
        self._start, self._codec, self._streams_requests = start, codec, streams_requests


class CallState:
    """A call's deadline, and the error that ended its stream of requests."""

    def __init__(self, codec: Codec, timeout: float | None) -> None:
        self.codec = codec
        self._deadline = inf if timeout is None else monotonic() + timeout
        self._unwritten: Exception | None = None

    def pause(self, error: Exception) -> float:
        """The server has done its work, so a good response waits for its schema. Else raises."""
        seconds = self.codec.retry.pause(error)
        if monotonic() + seconds > self._deadline:
            raise error
        return seconds

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            self._unwritten = error
            raise

    @contextmanager
    def receiving(self) -> Iterator[None]:
        """gRPC reports a request that could not be written only as a cancelled call."""
        try:
            yield
        except BaseException:
            if self._unwritten is None:
                raise
            raise self._unwritten from None


class BaseChannel(Generic[Unary, Stream]):
    """Each method takes a path, the requests' serializer and the responses' deserializer."""

    _unary: Callable[..., Unary]
    _stream: Callable[..., Stream]
    _channel: Any

    def unary_unary(
        self, path: str, write: AnySerializer, read: AnyDeserializer, /, **options: Unpack[Options]
    ) -> Unary:
        codec = Codec(write, read, **options)
        return self._unary(self._channel.unary_unary(path), codec, streams_requests=False)

    def stream_unary(
        self, path: str, write: AnySerializer, read: AnyDeserializer, /, **options: Unpack[Options]
    ) -> Unary:
        codec = Codec(write, read, **options)
        return self._unary(self._channel.stream_unary(path), codec, streams_requests=True)

    def unary_stream(
        self, path: str, write: AnySerializer, read: AnyDeserializer, /, **options: Unpack[Options]
    ) -> Stream:
        codec = Codec(write, read, **options)
        return self._stream(self._channel.unary_stream(path), codec, streams_requests=False)

    def stream_stream(
        self, path: str, write: AnySerializer, read: AnyDeserializer, /, **options: Unpack[Options]
    ) -> Stream:
        codec = Codec(write, read, **options)
        return self._stream(self._channel.stream_stream(path), codec, streams_requests=True)
