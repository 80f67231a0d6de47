"""Computes the embedded store's schema ids and GUIDs from a schema's content.

Separate stores give the same schema the same id, so these functions must never change.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wiretag.registry_client.store import SchemaDocument
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_files import parse_json, print_json

FIRST_ID, END_ID = 2**24, 2**30

# The fields that Confluent hashes, in its order.
_METADATA = ("tags", "properties", "sensitive")
_RULE_SET = ("migrationRules", "domainRules", "encodingRules", "enableAt")
_RULE = (
    *("name", "doc", "kind", "mode", "type", "tags", "params"),
    *("expr", "onSuccess", "onFailure", "disabled"),
)


def derive_digest(document: SchemaDocument, schema: Schema) -> bytes:
    """A hash of the schema, its metadata and its rule set."""
    extras = _extras(document)
    if extras == [None, None]:
        return schema.digest
    return hashlib.sha256(schema.digest + print_json(extras, sort_keys=True).encode()).digest()


def derive_id(digest: bytes, clashes: int) -> int:
    hashed = hashlib.sha256(digest + clashes.to_bytes(4)).digest() if clashes else digest
    return FIRST_ID + int.from_bytes(hashed[:8]) % (END_ID - FIRST_ID)


def is_derived(schema_id: int, document: SchemaDocument, schema: Schema) -> bool:
    """Whether the id is this document's hash. If so, it means the same in every context."""
    with suppress(SchemaError):
        return schema_id == derive_id(derive_digest(document, schema), 0)
    return False


def derive_guid(document: SchemaDocument, clashes: int) -> bytes:
    """The GUID that Confluent computes, unless another schema already has it.

    That can happen, since Confluent hashes neither the schema's type nor the referenced schemas.
    """
    guid = hashlib.md5(document.text.encode(), usedforsecurity=False)
    for each in document.references:
        guid.update(each.name.encode() + each.subject.encode() + each.version.to_bytes(4))
    for extra, fields in zip(_extras(document), (_METADATA, _RULE_SET), strict=True):
        if extra is not None:
            guid.update("".join(["\1", *_words(extra, fields)]).encode(errors="replace"))
    if clashes:
        guid.update(clashes.to_bytes(4))
    return guid.digest()


def _extras(document: SchemaDocument) -> list[Any]:
    texts = (document.metadata, document.rule_set)
    extras = [None if text is None else parse_json(text) for text in texts]
    if not all(isinstance(extra, dict | None) for extra in extras):
        raise SchemaError("a schema's metadata and rule set must be JSON objects")
    return extras


def _words(value: Any, fields: tuple[str, ...] = ()) -> Iterator[str]:
    match value:
        case dict() if fields:
            for field in fields:
                yield from _words(value.get(field))
        case dict():
            for key in sorted(value):
                yield key
                yield from _words(value[key])
        case [dict(), *_]:
            for rule in value:
                yield from _words(rule, _RULE)
        case list():
            yield from sorted(set(map(str, value)))
        case True:
            yield "\1"
        case str():
            yield value
