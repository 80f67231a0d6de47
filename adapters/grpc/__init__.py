"""gRPC methods whose requests and responses are wiretag's messages, blocking or in `grpc.aio`.

gRPC reports any error of its own serializer hooks as INTERNAL, and runs them on the event loop. So
it is given bare bytes, which are read and written around the handler and the call.
"""

from wiretag.serdes.errors import MissingExtra

try:
    from wiretag.adapters.grpc.async_client import AsyncChannel
    from wiretag.adapters.grpc.client import Channel
    from wiretag.adapters.grpc.server import (
        stream_stream_handler,
        stream_unary_handler,
        unary_stream_handler,
        unary_unary_handler,
    )
except ModuleNotFoundError as error:
    raise MissingExtra.of("gRPC", "grpc", error) from None

__all__ = [
    "AsyncChannel",
    "Channel",
    "stream_stream_handler",
    "stream_unary_handler",
    "unary_stream_handler",
    "unary_unary_handler",
]
