"""Counts messages by the schema version that wrote them, for `tail --summary`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from wiretag.registry_client import Registry
from wiretag.serdes.errors import DecodeError, UnknownSchema
from wiretag.serdes.event import Event
from wiretag.serdes.schema import Schema
from wiretag.serdes.values.json_scalars import scalar_to_json


class Summary:
    """The counts for each version, and of tombstones and unreadable messages."""

    def __init__(self, registry: Registry, topic: str | None) -> None:
        self.bare = 0
        """Messages that are JSON with no schema id."""
        self._registry = registry
        self._topic = topic
        self._read: Counter[tuple[int | UUID | None, Schema | None]] = Counter()
        self._unreadable: Counter[int | UUID | str | None] = Counter()

    def add(self, outcome: Event | DecodeError) -> None:
        if isinstance(outcome, Event):
            self._read[outcome.schema_id, outcome.writer] += 1
        else:  # Damage can make up any number of ids.
            is_unknown = isinstance(outcome, UnknownSchema)
            self._unreadable["unknown" if is_unknown else outcome.schema_id] += 1

    def add_unread(self, schema_id: int | UUID, writer: Schema) -> None:
        self._read[schema_id, writer] += 1

    def rows(self) -> Iterator[dict[str, Any]]:
        for (schema_id, writer), count in self._read.most_common():
            if writer is None:
                yield {"tombstones": count}
            else:
                about = {"schema_id": scalar_to_json(schema_id), "type": writer.name}
                yield {"messages": count} | about | _version(self._registry, self._topic, writer)
        if self.bare:
            yield {"bare": self.bare}
        for cause, count in self._unreadable.most_common():
            yield {"unreadable": count, "schema_id": scalar_to_json(cause)}


def _version(registry: Registry, topic: str | None, writer: Schema) -> dict[str, Any]:
    """Under the subjects that a serializer would choose."""
    subjects = [f"{topic}-value", f"{topic}-{writer.name}"] if topic else []
    for subject in filter(None, [*subjects, writer.name]):
        if found := registry.lookup(subject, writer):
            return {"subject": subject, "version": found.number}
    return {"subject": None, "version": None}
