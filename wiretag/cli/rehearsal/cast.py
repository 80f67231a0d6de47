"""The versions in a rehearsal, with their serializers and the messages that they send."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from wiretag.cli.rehearsal.pairs import Pair, risks
from wiretag.registry_client import Registry
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.event import Event
from wiretag.serdes.schema import Schema
from wiretag.serdes.serializer import Serializer

# librdkafka's own broker keeps only the last 5 MiB of a partition.
_ROUND_BYTES = 1_000_000
_ROUND_MESSAGES = 2_000


@dataclass(frozen=True, eq=False)
class Role:
    """One version, which has a producer and a consumer."""

    label: str
    path: Path
    schema: Schema


class Cue(NamedTuple):
    """One message. `key` identifies it on either broker."""

    writer: Role
    key: str
    value: Any
    data: bytes | None


Script = dict[Role, list[Any]]
Received = dict[Role, dict[str, Event]]


class Forgiving(Deserializer):
    """Gives a message's `DecodeError` as its value, so that the consumer goes on to the next."""

    def read(self, data: Any, ctx: Any = None) -> Event:
        try:
            return super().read(data, ctx)
        except DecodeError as error:
            event = super().read(None)
            event.value = error
            return event


class Cast:
    def __init__(self, roles: list[Role], script: Script, registry: Registry) -> None:
        self.roles = roles
        self.serializers = {r: Serializer(registry, r.schema, subject=r.label) for r in roles}
        self.deserializers = {role: Forgiving(registry, role.schema) for role in roles}
        self._as_written = Deserializer(registry)
        self._cues = [
            Cue(role, f"{role.label}.{number}", value, self.serializers[role](value))
            for role, values in script.items()
            for number, value in enumerate(values)
        ]

    def rounds(self) -> Iterator[list[Cue]]:
        """The messages, in lots that are each read before the next is published."""
        lot: list[Cue] = []
        size = 0
        for cue in self._cues:
            if size > _ROUND_BYTES or len(lot) == _ROUND_MESSAGES:
                yield lot
                lot, size = [], 0
            lot.append(cue)
            size += len(cue.data or b"")
        yield lot

    def judge(self, received: Received) -> list[Pair]:
        """A pair for each writer and reader, writer by writer."""
        pairs = {
            (writer, reader): Pair(writer.label, reader.label, risks(writer.schema, reader.schema))
            for writer in self.roles
            for reader in self.roles
        }
        for cue in self._cues:
            written = self._as_written(cue.data)
            for reader in self.roles:
                pairs[cue.writer, reader].count(written, received[reader].get(cue.key))
        return list(pairs.values())
