"""Parses the JSON responses of Confluent's REST API. A wrong shape raises `ValueError`."""

import json
from collections.abc import Callable
from typing import TypeVar, cast

from wiretag.registry_client.remote.failover import printable
from wiretag.registry_client.store import Mode, Reference, SchemaDocument, Verdict, VersionEntry
from wiretag.registry_client.validation import is_id
from wiretag.serdes.compatibility.checker import LEVELS, Level

T = TypeVar("T")


def document(data: object) -> SchemaDocument:
    metadata, rule_set = (_member(data, name) for name in ("metadata", "ruleSet"))
    return SchemaDocument(
        text(_member(data, "schemaType") or "AVRO"),
        text(_member(data, "schema")),
        tuple(list_of(_reference)(_member(data, "references") or [])),
        None if metadata is None else json.dumps(metadata),
        None if rule_set is None else json.dumps(rule_set),
    )


def subject(data: object) -> str | None:
    """The subject in a response, if any. Outside the default context, it is qualified."""
    found = _member(data, "subject")
    return None if found is None else text(found)


def entry(name: str, data: object) -> VersionEntry:
    return VersionEntry(name, number(_member(data, "version")), schema_id(data), document(data))


def schema_id(data: object) -> int:
    return number(_member(data, "id"))


def verdict(data: object) -> Verdict:
    messages = list_of(text)(_member(data, "messages") or [])
    return Verdict(_exactly(bool, _member(data, "is_compatible")), tuple(map(printable, messages)))


def level(data: object) -> Level:
    found = _member(data, "compatibilityLevel") or _member(data, "compatibility")
    if found not in LEVELS:
        raise ValueError
    return found


def mode(data: object) -> Mode:
    return cast(Mode, printable(text(_member(data, "mode"))))


def text(data: object) -> str:
    return _exactly(str, data)


def number(data: object) -> int:
    if not is_id(data):
        raise ValueError
    return _exactly(int, data)


def list_of(read: Callable[[object], T]) -> Callable[[object], list[T]]:
    return lambda data: [read(item) for item in _exactly(list, data)]


def _reference(data: object) -> Reference:
    name, subject = (text(_member(data, key)) for key in ("name", "subject"))
    subject.encode()  # It must be fit for a URL.
    return Reference(name, subject, _exactly(int, _member(data, "version")))


def _member(data: object, name: str) -> object:
    return _exactly(dict, data).get(name)


def _exactly(kind: type[T], data: object) -> T:
    if type(data) is not kind:
        raise ValueError
    return data
