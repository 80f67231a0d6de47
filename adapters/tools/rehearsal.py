"""What `wiretag rehearse` asks a broker to publish and consume."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer

TIMEOUT = 15
"""Seconds to wait for a broker."""

Received = dict[str, dict[str, Event]]
"""What each version's consumer read, by key."""


class VersionSerdes(NamedTuple):
    """The serializer and the deserializer of one schema version."""

    serializer: Serializer
    deserializer: Deserializer


class Publication(NamedTuple):
    """One value for one version's producer to publish. Its key is unique."""

    version: str
    key: str
    value: Any


class Scenario(NamedTuple):
    """The schema versions of a rehearsal, and what they publish."""

    versions: dict[str, VersionSerdes]
    """Each has a producer and a consumer."""
    rounds: Iterable[list[Publication]]
    """Every consumer reads one round before the next is published."""


class Rehearser(Protocol):
    """A broker on which a scenario can run."""

    @property
    def description(self) -> str:
        """For the report, such as "Kafka at localhost:9092". It has no password."""

    def rehearse(self, scenario: Scenario) -> Received:
        """Creates what it needs under a `unique_name`, and removes that afterwards."""


def unique_name() -> str:
    return f"wiretag-rehearsal-{uuid4().hex[:16]}"


@contextmanager
def removing(what: str, *failures: type[Exception]) -> Iterator[None]:
    """A removal that fails is reported, and stops neither the others nor the results."""
    try:
        yield
    except failures as error:
        logging.getLogger(__name__).warning("%s may be left behind: %s", what, error)
