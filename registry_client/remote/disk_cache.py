"""Keeps fetched schemas in files, for a restart during an outage.

A file holds one id's schema with all its imports. Its first line gives the format and a SHA-256 of
the folder's name, the file's name and the rest, so a damaged or misplaced file is only a miss.
"""

import hashlib
import json
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from uuid import UUID, uuid4

from wiretag.registry_client.references import all_imports
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats import parse_schema
from wiretag.serdes.schema import Schema

log = logging.getLogger("wiretag.registry")

# Files in this format must stay readable for ever, under the names that they have now.
_FORMAT = b"wiretag schema cache 1"
_SUFFIX = ".schema"


class DiskCache:
    """The files of one context of one registry. `urls` must hold no credentials."""

    def __init__(self, root: Path, urls: Iterable[str], context: str) -> None:
        registry = json.dumps([sorted(set(urls)), context])
        self.folder = root.absolute() / hashlib.sha256(registry.encode()).hexdigest()[:32]

    def read(self, schema_id: int | UUID) -> Schema | None:
        path = self._path(schema_id)
        with suppress(OSError, SchemaError):
            header, _, body = path.read_bytes().partition(b"\n")
            if header == _header(path, body):
                return _parsed(body)
        return None

    def write(self, schema_id: int | UUID, schema: Schema) -> None:
        path, body = self._path(schema_id), _printed(schema)
        draft = path.with_name(f"{uuid4().hex}.tmp")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as file:
                file.write(_header(path, body) + b"\n" + body)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            log.warning("cannot keep schema %s in cache_dir: %s", schema_id, error)
            with suppress(OSError):
                draft.unlink()

    def remove(self, schema_id: int | UUID) -> None:
        with suppress(OSError):
            self._path(schema_id).unlink()

    def clear(self) -> None:
        for path in self.files():
            with suppress(OSError):
                path.unlink()

    def files(self) -> list[Path]:
        with suppress(OSError):
            return list(self.folder.glob(f"*{_SUFFIX}"))
        return []

    def _path(self, schema_id: int | UUID) -> Path:
        return self.folder / f"{schema_id}{_SUFFIX}"


def _header(path: Path, body: bytes) -> bytes:
    checksum = hashlib.sha256(f"{path.parent.name}/{path.name}\n".encode() + body)
    return _FORMAT + b" " + checksum.hexdigest().encode()


def _printed(schema: Schema) -> bytes:
    """A list that ends with `schema`, in which an import is the place of an earlier item."""
    schemas = list(dict.fromkeys([*(each for _, each in all_imports(schema)), schema]))
    places = {each: place for place, each in enumerate(schemas)}
    items = [
        {
            "type": each.schema_type,
            "text": each.text,
            "imports": {name: places[imported] for name, imported in each.imports.items()},
        }
        for each in schemas
    ]
    return json.dumps(items).encode() + b"\n"


def _parsed(body: bytes) -> Schema:
    schemas: list[Schema] = []
    for item in json.loads(body):
        imports = {name: schemas[place] for name, place in item["imports"].items()}
        schemas.append(parse_schema(item["type"], item["text"], imports))
    return schemas[-1]
