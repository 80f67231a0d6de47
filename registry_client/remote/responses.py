"""Parses the JSON responses of Confluent's REST API. A wrong shape raises `ValueError`."""

import json
from base64 import b64decode
from collections.abc import Callable
from typing import TypeVar, cast

from wiretag.registry_client.remote.failover import printable
from wiretag.registry_client.store import Mode, Reference, SchemaDocument, Verdict, VersionEntry
from wiretag.registry_client.validation import is_id
from wiretag.serdes.compatibility.checker import LEVELS, Level
from wiretag.serdes.key_store import Algorithm, Dek, Kek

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


def subject_version(data: object) -> tuple[str, int]:
    return text(_member(data, "subject")), number(_member(data, "version"))


def context_id(data: object) -> tuple[str, int]:
    return text(_member(data, "context")), schema_id(data)


def kek(data: object) -> Kek:
    name, kms_type, key_id = (text(_member(data, key)) for key in ("name", "kmsType", "kmsKeyId"))
    props = {
        key: text(each) for key, each in _exactly(dict, _member(data, "kmsProps") or {}).items()
    }
    doc = text(_member(data, "doc") or "") or None
    return Kek(name, kms_type, key_id, _member(data, "shared") is True, props, doc)


def dek(kek_name: str, subject: str, algorithm: Algorithm, data: object) -> Dek:
    wrapped = b64decode(text(_member(data, "encryptedKeyMaterial")), validate=True)
    unwrapped = b64decode(text(_member(data, "keyMaterial") or ""), validate=True) or None
    version, created_ms = number(_member(data, "version")), _exactly(int, _member(data, "ts") or 0)
    return Dek(kek_name, subject, version, algorithm, wrapped, created_ms, unwrapped)


def added(data: object) -> bool:
    """The answer to a new key repeats it."""
    return bool(text(_member(data, "name") or _member(data, "kekName")))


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
