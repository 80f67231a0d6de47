"""Reads and writes the files in `cache_dir`.

A file holds one id's schema with all its imports, its rule set and its metadata, but no key. Its
first line gives the format and a SHA-256 of the folder's name, the file's name and the rest, so a
damaged or misplaced file counts as a cache miss.
"""

import hashlib
import json
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from wiretag.registry_client.references import all_imports
from wiretag.registry_client.schema_cache import SchemaKey
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.catalog import parse_schema
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import Registered

log = logging.getLogger("wiretag.registry")

# Files in these formats must stay readable for ever, under the names that they have now.
_SCHEMA_ONLY = b"wiretag schema cache 1"
_FORMAT = b"wiretag schema cache 2"
_SUFFIX = ".schema"


class CacheFiles:
    """The cached schemas of one context of one registry. `urls` must hold no credentials."""

    def __init__(self, root: Path, urls: Iterable[str], context: str) -> None:
        registry = json.dumps([sorted(set(urls)), context])
        self.folder = root.absolute() / hashlib.sha256(registry.encode()).hexdigest()[:32]

    def read(self, key: SchemaKey) -> Registered | None:
        """Read the id's file for these subjects, or else its file that is valid in any context."""
        for path in self._paths(key):
            with suppress(OSError, SchemaError):
                header, _, body = path.read_bytes().partition(b"\n")
                if header == _header(_SCHEMA_ONLY, path, body):
                    return Registered(_parsed(json.loads(body)))
                if header == _header(_FORMAT, path, body):
                    held = json.loads(body)
                    # Older files lack the metadata, whose tags say which fields a rule encrypts.
                    is_whole = "metadata" in held or held["ruleSet"] is None
                    if is_whole and (held["global"] or path == self._path(key)):
                        rest = held["ruleSet"], held["global"], held.get("metadata")
                        return Registered(_parsed(held["schemas"]), *rest)
        return None

    def write(self, key: SchemaKey, found: Registered) -> None:
        path = self._path(SchemaKey(key.id) if found.is_global else key)
        held = {"schemas": _listed(found.schema), "ruleSet": found.rule_set}
        body = (
            json.dumps(held | {"global": found.is_global, "metadata": found.metadata}).encode()
            + b"\n"
        )
        draft = path.with_name(f"{uuid4().hex}.tmp")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as file:
                file.write(_header(_FORMAT, path, body) + b"\n" + body)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            log.warning("cannot keep schema %s in cache_dir: %s", key.id, error)
            with suppress(OSError):
                draft.unlink()

    def remove(self, key: SchemaKey) -> None:
        for path in self._paths(key):
            with suppress(OSError):
                path.unlink()

    def clear(self) -> None:
        for path in self.files():
            with suppress(OSError):
                path.unlink()

    def files(self) -> list[Path]:
        with suppress(OSError):
            return list(self.folder.glob(f"*{_SUFFIX}"))
        return []

    def _paths(self, key: SchemaKey) -> list[Path]:
        return list(dict.fromkeys([self._path(key), self._path(SchemaKey(key.id))]))

    def _path(self, key: SchemaKey) -> Path:
        subjects = hashlib.sha256(json.dumps(key.subjects).encode()).hexdigest()[:32]
        stem = f"{key.id}-{subjects}" if key.subjects else key.id
        return self.folder / f"{stem}{_SUFFIX}"


def _header(form: bytes, path: Path, body: bytes) -> bytes:
    checksum = hashlib.sha256(f"{path.parent.name}/{path.name}\n".encode() + body)
    return form + b" " + checksum.hexdigest().encode()


def _listed(schema: Schema) -> list[dict[str, Any]]:
    """A list that ends with `schema`, in which an import is the place of an earlier item."""
    schemas = list(dict.fromkeys([*(each for _, each in all_imports(schema, {})), schema]))
    places = {each: place for place, each in enumerate(schemas)}
    return [
        {
            "type": each.schema_type,
            "text": each.text,
            "imports": {name: places[imported] for name, imported in each.imports.items()},
        }
        for each in schemas
    ]


def _parsed(items: list[dict[str, Any]]) -> Schema:
    schemas: list[Schema] = []
    for item in items:
        imports = {name: schemas[place] for name, place in item["imports"].items()}
        schemas.append(parse_schema(item["type"], item["text"], imports))
    return schemas[-1]
