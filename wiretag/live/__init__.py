"""Asks the broker who reads a topic, and judges a new version against what is really there."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypedDict, Unpack

from wiretag.adapters.readers.census import Census, Instance, Reader, Unknown
from wiretag.adapters.tools.broker import Broker
from wiretag.adapters.tools.catalog import open_broker
from wiretag.adapters.tools.errors import UsageError
from wiretag.live import judging
from wiretag.live.report import LiveFinding, LiveReport
from wiretag.serdes.asynchronous import AsyncDeserializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.schema import Schema

__all__ = [
    "Census",
    "Instance",
    "LiveFinding",
    "LiveReport",
    "Reader",
    "Unknown",
    "check",
    "check_reader",
    "readers",
]


class Connection(TypedDict, total=False):
    """Names the broker, with either `kafka` or `amqp`."""

    kafka: Mapping[str, Any]
    """librdkafka's settings."""
    amqp: str
    """RabbitMQ's URL."""
    management: str
    """The URL of its management API, which says what is bound to an exchange."""
    routing_keys: Sequence[str]
    """Only the queues that one of these reaches count."""


def readers(topic: str, *, field: str | None = None, **connection: Unpack[Connection]) -> Census:
    """Who reads a topic, an exchange or a queue. With `field`, only those that have that path."""
    with _opened(connection) as broker:
        return judging.census(broker, topic, connection, field)


def check(
    new: Schema | type,
    topic: str,
    *,
    today: Sequence[Schema | type] = (),
    key: bool = False,
    ignore: Collection[str] = (),
    **connection: Unpack[Connection],
) -> LiveReport:
    """Judges a new producer against the topic's readers. `key` says that `new` is the key's schema.

    `today` has every version that producers now write, so that a field which they lack too is only
    a warning. `ignore` names the services, groups and queues that are not to count.
    """
    with _opened(connection) as broker:
        found = judging.census(broker, topic, connection)
    return judging.against_readers(new, topic, found, today=today, key=key, ignore=ignore)


def check_reader(
    deserializer: Deserializer | AsyncDeserializer,
    topic: str,
    *,
    key: bool = False,
    skip_unknown_types: bool = False,
    **connection: Unpack[Connection],
) -> LiveReport:
    """Judges a new consumer against the writer of every message that a topic or a stream holds."""
    if isinstance(deserializer, AsyncDeserializer):
        deserializer = deserializer.blocking
    with _opened(connection) as broker:
        return judging.against_writers(
            deserializer, topic, broker, key=key, skips_unknown_types=skip_unknown_types
        )


@contextmanager
def _opened(connection: Mapping[str, Any]) -> Iterator[Broker]:
    if others := connection.keys() - Connection.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(others)!r}")
    if ("kafka" in connection) == ("amqp" in connection):
        raise UsageError('name one broker, with kafka={"bootstrap.servers": ...} or amqp=URL')
    if "kafka" in connection and len(connection) > 1:
        raise UsageError("management= and routing_keys= are for RabbitMQ")
    if isinstance(connection.get("routing_keys"), str):
        raise TypeError("routing_keys= takes a list of keys")
    name = "Kafka" if "kafka" in connection else "RabbitMQ"
    with closing(open_broker(name, connection, lambda _: None)) as broker:
        yield broker
