"""Connects to RabbitMQ. Errors never show the URL, since it has a password."""

from contextlib import suppress
from urllib.parse import urlsplit

import aio_pika
from aio_pika.abc import AbstractConnection
from aio_pika.exceptions import CONNECTION_EXCEPTIONS

from wiretag.adapters.tools.errors import UsageError
from wiretag.serdes.errors import BrokerError

_CONNECT_SECONDS = 5


def address(url: str) -> str:
    """The host and port in `url`."""
    with suppress(ValueError):
        parts = urlsplit(url)
        # An @ further on means that a stray character cut the password short.
        is_whole = "@" not in parts.path + parts.query + parts.fragment
        if parts.scheme in ("amqp", "amqps") and parts.hostname and parts.port != 0 and is_whole:
            return parts.netloc.rpartition("@")[2]
    raise UsageError(
        "--amqp takes amqp://USER:PASSWORD@HOST:PORT/VHOST or amqps://..., "
        "with any / ? # or @ inside a part percent-encoded"
    )


async def connect(url: str) -> AbstractConnection:
    place = address(url)
    try:
        return await aio_pika.connect(url, timeout=_CONNECT_SECONDS)
    except (*CONNECTION_EXCEPTIONS, ValueError) as error:
        silent = isinstance(error, TimeoutError)
        cause = f"no answer in {_CONNECT_SECONDS} s" if silent else str(error) or repr(error)
        raise BrokerError(f"cannot reach RabbitMQ at {place}: {cause}") from error
