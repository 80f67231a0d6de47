"""Method handlers, whose status tells a bad request from a registry that is down."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from inspect import isasyncgenfunction, iscoroutinefunction
from typing import Any, Unpack, cast

import grpc
from grpc import StatusCode

from wiretag.adapters.framework_retries import FAILURES
from wiretag.adapters.grpc.codec import AnyDeserializer, AnySerializer, Codec, Options
from wiretag.adapters.headers import reason_for
from wiretag.adapters.log import logger
from wiretag.serdes.errors import ENVIRONMENT_ERRORS, DecodeError

Behavior = Callable[[Any, Any], Any]

# The cause may have the registry's address, so only the server's log gets it.
_UNAVAILABLE = StatusCode.UNAVAILABLE, "the server cannot get a schema from its registry; try again"


class _CallEnded(Exception):
    """Stops the behavior, once the call has its status.

    In grpc.aio, a blocking behavior's `abort` would overtake the responses that it has yielded, and
    can leave its thread waiting for ever.
    """


class _Method:
    """Wraps one behavior, in the way that gRPC will call it: blocking or not, yielding or not."""

    def __init__(self, behavior: Behavior, codec: Codec, *, streams_requests: bool) -> None:
        self._behavior, self._codec, self._streams_requests = behavior, codec, streams_requests

    def unary(self, request: Any, context: Any) -> bytes:
        with suppress(_CallEnded):
            response = self._behavior(self._begin(request, context), context)
            _end_if_failed(response, context)
            return self._write(response, context)
        return b""

    def stream(self, request: Any, context: Any) -> Iterator[bytes]:
        with suppress(_CallEnded):
            for response in self._behavior(self._begin(request, context), context):
                yield self._write(response, context)

    async def unary_async(self, request: Any, context: Any) -> bytes:
        with suppress(_CallEnded):
            response = await self._behavior(await self._begin_async(request, context), context)
            _end_if_failed(response, context)
            return await self._write_async(response, context)
        return b""

    async def stream_async(self, request: Any, context: Any) -> AsyncIterator[bytes]:
        with suppress(_CallEnded):
            given = await self._begin_async(request, context)
            async for response in self._behavior(given, context):
                yield await self._write_async(response, context)

    def _begin(self, request: Any, context: Any) -> Any:
        """The response's schema is registered first, so that no work is done in vain."""
        try:
            self._codec.prepare()
        except FAILURES as error:
            raise _unwritable(error, context) from None
        if self._streams_requests:
            return (self._read(each, context) for each in request)
        return self._read(request, context)

    async def _begin_async(self, request: Any, context: Any) -> Any:
        try:
            await self._codec.prepare_async()
        except FAILURES as error:
            raise _unwritable(error, context) from None
        if self._streams_requests:
            return (await self._read_async(each, context) async for each in request)
        return await self._read_async(request, context)

    def _read(self, data: bytes, context: Any) -> Any:
        try:
            return self._codec.read(data)
        except FAILURES as error:
            raise self._unreadable(error, context) from None

    async def _read_async(self, data: bytes, context: Any) -> Any:
        try:
            return await self._codec.read_async(data)
        except FAILURES as error:
            raise self._unreadable(error, context) from None

    def _write(self, response: Any, context: Any) -> bytes:
        try:
            return self._codec.write(response)
        except FAILURES as error:
            raise _unwritable(error, context) from None

    async def _write_async(self, response: Any, context: Any) -> bytes:
        try:
            return await self._codec.write_async(response)
        except FAILURES as error:
            raise _unwritable(error, context) from None

    def _unreadable(self, error: Exception, context: Any) -> _CallEnded:
        try:
            self._codec.retry.pause(error)
        except DecodeError:
            details = f"cannot read the request: {reason_for(error)}"
            return _ended(context, StatusCode.INVALID_ARGUMENT, details)
        return _ended(context, *_UNAVAILABLE)


def _unwritable(error: Exception, context: Any) -> _CallEnded:
    logger.error("Cannot write a gRPC response: %s", error)
    if isinstance(error, ENVIRONMENT_ERRORS):
        return _ended(context, *_UNAVAILABLE)
    return _ended(context, StatusCode.INTERNAL, "the server cannot write its response")


def _ended(context: Any, code: StatusCode, details: str) -> _CallEnded:
    context.set_code(code)
    context.set_details(details)
    return _CallEnded(details)


def _end_if_failed(response: Any, context: Any) -> None:
    """A behavior may call `set_code`, and return nothing. A blocking one in grpc.aio hides that."""
    if response is None and (
        not hasattr(context, "code") or context.code() not in (None, StatusCode.OK, 0)
    ):
        raise _CallEnded


class _HandlerMaker:
    """Called with a behavior, the requests' deserializer and the responses' serializer.

    The behavior takes the request, or an iterator of them, and gRPC's context. It may be async.
    """

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __call__(
        self,
        behavior: Behavior,
        deserializer: AnyDeserializer,
        serializer: AnySerializer,
        **options: Unpack[Options],
    ) -> "grpc.RpcMethodHandler[bytes, bytes]":
        codec = Codec(serializer, deserializer, **options)
        method = _Method(behavior, codec, streams_requests=self._kind.startswith("stream"))
        wrapped: Behavior
        if self._kind.endswith("unary"):
            wrapped = method.unary_async if iscoroutinefunction(behavior) else method.unary
        elif iscoroutinefunction(behavior):
            raise TypeError("yield the responses, since context.write() takes only bytes")
        else:
            wrapped = method.stream_async if isasyncgenfunction(behavior) else method.stream
        make = getattr(grpc, f"{self._kind}_rpc_method_handler")
        return cast("grpc.RpcMethodHandler[bytes, bytes]", make(wrapped))


unary_unary_handler = _HandlerMaker("unary_unary")
unary_stream_handler = _HandlerMaker("unary_stream")
stream_unary_handler = _HandlerMaker("stream_unary")
stream_stream_handler = _HandlerMaker("stream_stream")
