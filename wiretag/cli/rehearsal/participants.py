"""The versions in a rehearsal, with their serializers and the messages that they send."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from wiretag.adapters.tools.rehearsal import Publication, Rehearser, Scenario, VersionSerdes
from wiretag.cli.rehearsal.pair_results import PairResult
from wiretag.registry_client import Registry
from wiretag.serdes.compatibility.contract import Contract
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.event import Event
from wiretag.serdes.mismatches import Mismatch
from wiretag.serdes.schema import Schema
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.typed.class_fields import is_record_class

# librdkafka's own broker keeps only the last 5 MiB of a partition.
_ROUND_BYTES = 1_000_000
_ROUND_MESSAGES = 2_000


@dataclass(frozen=True, eq=False)
class RehearsedVersion:
    """One schema version, which gets a producer and a consumer."""

    label: str
    path: Path
    contract: Contract

    @property
    def schema(self) -> Schema:
        return self.contract.schema


class PlannedMessage(NamedTuple):
    """One message to publish. Its key is unique."""

    writer: RehearsedVersion
    key: str
    value: Any
    data: bytes | None


EventsByVersion = dict[RehearsedVersion, list[Any]]
Incompatibilities = dict[tuple[RehearsedVersion, RehearsedVersion], list[Mismatch]]
"""By writer and reader, what `check` fails."""


def risks_among(roles: list[RehearsedVersion]) -> Incompatibilities:
    risks: Incompatibilities = {}
    for (one, writer), (other, reader) in product(enumerate(roles), repeat=2):
        between = [each.contract for each in roles[min(one, other) + 1 : max(one, other)]]
        found = [] if writer is reader else reader.contract.mismatches(writer.contract, between)
        risks[writer, reader] = [each for each in found if each.rule.breaking]
    return risks


class NonRaisingDeserializer(Deserializer):
    """Gives a message's `DecodeError` as its value, so that the consumer goes on to the next.

    An instance is given as plain data, to be compared with what was written.
    """

    def read(self, data: Any, ctx: Any = None) -> Event:
        try:
            event = super().read(data, ctx)
        except DecodeError as error:
            event = super().read(None)
            event.value = error
        if is_record_class(type(event.value)):
            event.value = self._bindings[self.schemas[0]].as_plain(event.value, as_held=True)
        return event


class Participants:
    """The serdes of all versions, and the messages that they exchange on each broker."""

    def __init__(
        self,
        roles: list[RehearsedVersion],
        risks: Incompatibilities,
        script: EventsByVersion,
        registry: Registry,
    ) -> None:
        self.roles = roles
        self._risks = risks
        self.serializers = {
            r: Serializer(registry, r.schema.without_class(), subject=r.label) for r in roles
        }
        self.deserializers = {
            r: NonRaisingDeserializer(registry, r.schema, into=r.contract.cls) for r in roles
        }
        self._as_written = Deserializer(registry)
        self._planned = [
            PlannedMessage(role, f"{role.label}.{number}", value, self.serializers[role](value))
            for role, values in script.items()
            for number, value in enumerate(values)
        ]

    def _rounds(self) -> Iterator[list[Publication]]:
        """The messages, in batches that are each read before the next is published."""
        batch: list[Publication] = []
        size = 0
        for planned in self._planned:
            if size > _ROUND_BYTES or len(batch) == _ROUND_MESSAGES:
                yield batch
                batch, size = [], 0
            batch.append(Publication(planned.writer.label, planned.key, planned.value))
            size += len(planned.data or b"")
        yield batch

    def rehearse(self, broker: Rehearser) -> list[PairResult]:
        """The result for each writer and reader, writer by writer."""
        versions = {
            r.label: VersionSerdes(self.serializers[r], self.deserializers[r]) for r in self.roles
        }
        received = broker.rehearse(Scenario(versions, self._rounds()))
        pairs = {
            (writer, reader): PairResult(writer.label, reader.label, list(map(_described, risks)))
            for (writer, reader), risks in self._risks.items()
        }
        for planned in self._planned:
            written = self._as_written(planned.data)
            for reader in self.roles:
                pairs[planned.writer, reader].count(
                    written, received[reader.label].get(planned.key)
                )
        return list(pairs.values())


def _described(risk: Mismatch) -> str:
    return f"{risk.path}: {risk.detail}".removeprefix(": ")
