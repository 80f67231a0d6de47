"""What a deserializer reads, in a form that another process can judge a writer against."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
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
    FIELD_DEFAULTED,
    FIELD_REMOVED,
    TYPE_AMBIGUOUS,
    TYPE_UNKNOWN,
    UPGRADE_UNCLEAR,
    Example,
    Mismatch,
)
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import Schemas, listed
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.upgrades import Refusal, Upgrades, gap
from wiretag.serdes.values.field_paths import field_paths, is_within, steps_of, types_at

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


class Missing(NamedTuple):
    """The fields of one of a reader's types that get defaults, since a writer lacks them."""

    type: str | None
    fields: Sequence[str]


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

    def missing(self, writer: Schema) -> list[Missing]:
        """What it lacks when it meets `writer`. An upgrade may well supply any field."""
        if isinstance(version := self._version_for(writer), Mismatch):
            return []
        if version in self.upgraded:
            return [Missing(each.contract.schema.name, ()) for each in self.types]
        reader = version.contract.schema
        return [Missing(reader.name, gap(writer, reader).defaulted)]

    def judge(self, writer: Contract, missing_today: Sequence[Missing] | None = None) -> Judgement:
        """With `missing_today`, a field that it reads and `writer` lacks is a finding too.

        That has the results of `missing` for the writers that it is known to meet.
        """
        version = self._version_for(writer.schema)
        if isinstance(version, Mismatch):
            return Judgement(None, [version])
        reader = version.contract.schema
        found = version.contract.mismatches(writer)
        today = [each.fields for each in missing_today or () if each.type == reader.name]
        broken = {each.path for each in found if each.rule.breaking}
        for path in () if missing_today is None else gap(writer.schema, reader).defaulted:
            if is_within(path, version.unread) or path in broken:
                continue
            if version in self.types and today and all(is_within(path, each) for each in today):
                detail = "no message that it has met has this field either"
                found.append(Mismatch(FIELD_DEFAULTED, path, detail))
            else:
                detail = "it reads this field, and would get a default in its place"
                show = partial(_example, writer, reader, path)
                found.append(Mismatch(FIELD_REMOVED, path, detail, show))
        return Judgement(reader, found)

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
            if any(_records_at(read := decode(encode(written)), steps_of(path)[:-1])):
                examples.append(Example(written, read=read))
    return min(examples, key=lambda each: len(ascii(each.written)), default=None)


def _records_at(value: Any, steps: Sequence[str]) -> Iterator[bool]:
    if not steps:
        yield value is not None
    elif steps[0] != "[]":
        if isinstance(value, dict):
            yield from _records_at(value.get(steps[0]), steps[1:])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _records_at(item, steps[1:])
