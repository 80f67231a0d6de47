"""What a deserializer reads, in a form that another process can judge a writer against."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from random import Random
from typing import Any, NamedTuple

from wiretag.serdes.compatibility.contract import Contract
from wiretag.serdes.compatibility.contract_json import contract_from_json, contract_to_json
from wiretag.serdes.errors import SchemaError, ValueFault
from wiretag.serdes.event_types import versions_of
from wiretag.serdes.mismatches import (
    ALREADY_MISSING,
    FIELD_REMOVED,
    FIELD_RENAMED,
    TYPE_AMBIGUOUS,
    TYPE_UNKNOWN,
    UPGRADE_UNCLEAR,
    Example,
    Mismatch,
    Rule,
)
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import Schemas, listed
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.upgrades import Refusal, Upgrades, gap
from wiretag.serdes.values.field_paths import (
    field_paths,
    is_within,
    types_at,
    undeclared,
    values_at,
)

_SAMPLES = 30


class ReadVersion(NamedTuple):
    """One schema that a deserializer reads messages as."""

    contract: Contract
    unread: tuple[str, ...] = ()
    """The paths that its schema has and its class lacks."""

    @property
    def fields(self) -> list[str]:
        paths = field_paths(self.contract.schema.value_type())
        return [each for each in paths if not is_within(each, self.unread)]

    def reads(self, path: str) -> bool:
        is_declared = bool(types_at(self.contract.schema.value_type(), path))
        return is_declared and not is_within(path, self.unread)


class Judgement(NamedTuple):
    """What goes wrong when a deserializer meets one writer's messages."""

    reader: Schema | None
    """The schema that they would be read as, if there is one."""
    mismatches: list[Mismatch]


@dataclass(frozen=True, eq=False)
class ReaderProfile:
    """A deserializer's schemas, constraints and upgrades, without any of its code."""

    types: tuple[ReadVersion, ...]
    """Empty if it reads each message in the schema that wrote it."""
    upgraded: tuple[ReadVersion, ...] = ()
    """The old schemas for which it has an upgrade."""
    not_upgraded: tuple[ReadVersion, ...] = ()
    """Those that it lists as needing none."""
    is_list: bool = False

    @classmethod
    def of(
        cls,
        given: Schemas | None,
        upgrades: Mapping[Any, object],
        bindings: Mapping[Schema | None, Binding],
    ) -> ReaderProfile:
        """From a deserializer's arguments, and the classes that it builds."""

        def version(contract: Contract) -> ReadVersion:
            binding = bindings.get(contract.schema)
            return ReadVersion(contract, binding.unread() if binding else ())

        def old(has_function: bool) -> tuple[ReadVersion, ...]:
            keys = (key for key, function in upgrades.items() if bool(function) == has_function)
            return tuple(ReadVersion(Contract.of(each)) for key in keys for each in listed(key))

        types = () if given is None else tuple(version(Contract.of(each)) for each in listed(given))
        return cls(types, old(True), old(False), isinstance(given, list | tuple))

    def to_json(self) -> dict[str, Any]:
        lists = {name: list(map(_to_json, getattr(self, name))) for name in _LISTS}
        return lists | {"is_list": self.is_list}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> ReaderProfile:
        types, upgraded, not_upgraded = (tuple(map(_from_json, data[name])) for name in _LISTS)
        return cls(types, upgraded, not_upgraded, data["is_list"])

    def reads(self, path: str) -> bool:
        """Whether it has the field, under that name."""
        return any(each.reads(path) for each in (*self.types, *self.upgraded))

    def judge(self, writer: Contract, today: Sequence[Schema] = ()) -> Judgement:
        """The usual findings, and one for each field that it reads and `writer` lacks.

        That is only a warning if the writers of `today` all lack the field too.
        """
        version = self._version_for(writer.schema)
        if isinstance(version, Mismatch):
            return Judgement(None, [version])
        reader, found = version.contract.schema, version.contract.mismatches(writer)
        before = [_lacks(each, reader) for each in today if self._version_for(each) is version]
        if any(self._is_upgraded_for(each, version) for each in today):
            before = []  # That upgrade may supply any field.
        broken = {each.path for each in found if each.rule.breaking}
        for path, rule in _lacks(writer.schema, reader).items():
            if is_within(path, version.unread) or path in broken:
                continue
            found = [each for each in found if each.path != path]
            if before and all(each.get(path) is rule for each in before):
                found.append(Mismatch(ALREADY_MISSING, path, _DETAILS[rule]))
            else:
                found.append(
                    Mismatch(rule, path, _DETAILS[rule], partial(_example, writer, reader, path))
                )
        return Judgement(reader, found)

    def _is_upgraded_for(self, writer: Schema, version: ReadVersion) -> bool:
        its_own = self._version_for(writer)
        return its_own is not version and its_own in self.upgraded

    def _version_for(self, writer: Schema) -> ReadVersion | Mismatch:
        """Chosen as `Deserializer` does."""
        own = {each.contract.schema: each for each in self.types}
        readers = versions_of(writer, own, listed=self.is_list)
        reader = readers[0] if len(readers) == 1 else None
        old = self._upgrades.choose(writer, reader, listed=self.is_list)
        if isinstance(old, Refusal):
            return Mismatch(UPGRADE_UNCLEAR, old.path, old.reason)
        if old is not None:
            return next(each for each in self.upgraded if each.contract.schema == old)
        if reader is not None:
            return own[reader]
        known = " or ".join(each.described for each in readers or own)
        if readers:
            detail = f"{writer.described} could be {known}"
            return Mismatch(TYPE_AMBIGUOUS, "", detail)
        return Mismatch(TYPE_UNKNOWN, "", f"it knows only {known}, and not {writer.described}")

    @cached_property
    def _upgrades(self) -> Upgrades:
        functions: dict[Schema, Any] = {each.contract.schema: _not_run for each in self.upgraded}
        functions |= {each.contract.schema: None for each in self.not_upgraded}
        return Upgrades(functions, [each.contract.schema for each in self.types], {})


_LISTS = "types", "upgraded", "not_upgraded"
_DETAILS = {
    FIELD_REMOVED: "it reads this field, and would get a default in its place",
    FIELD_RENAMED: "it reads this field, and would get the value of one that has another name",
}


def _lacks(writer: Schema, reader: Schema) -> dict[str, Rule]:
    """Where fields match by number, two schemas do not show if one was renamed or replaced."""
    found = dict.fromkeys(gap(writer, reader).defaulted, FIELD_REMOVED)
    if reader.schema_type != "AVRO":  # There, an alias says so.
        others = undeclared(reader.value_type(), writer.value_type(), by_branch=True)
        rule = FIELD_REMOVED if reader.self_describing else FIELD_RENAMED
        found |= {path: rule for path in others if not is_within(path, found)}
    return found


def _not_run(value: Any) -> Any:
    raise AssertionError("an upgrade's function does not leave its own process")


def _to_json(version: ReadVersion) -> dict[str, Any]:
    marker = version.contract.schema.marker.hex()
    return contract_to_json(version.contract) | {"marker": marker, "unread": version.unread}


def _from_json(data: dict[str, Any]) -> ReadVersion:
    contract = contract_from_json(data)
    if marker := bytes.fromhex(data["marker"]):
        contract = replace(contract, schema=contract.schema.select(marker)[0])
    return ReadVersion(contract, tuple(data["unread"]))


def _example(writer: Contract, reader: Schema, path: str) -> Example | None:
    """The smallest of some random events that has a place for the field."""
    encode, decode = writer.schema.writer().encode, reader.resolve(writer.schema).reader.decode
    random, examples = Random(0), []
    for _ in range(_SAMPLES):
        with suppress(SchemaError, ValueFault):
            written = writer.sample(random, redraws=_SAMPLES)
            read = decode(encode(written))
            if any(each is not None for each in values_at(read, path.rpartition(".")[0])):
                examples.append(Example(written, read=read))
    return min(examples, key=lambda each: len(ascii(each.written)), default=None)
