"""Finds the files that a schema file names, and the line of a place in it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from os.path import isfile
from pathlib import Path
from urllib.parse import unquote

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.json_schema.references import Document, Pointer
from wiretag.serdes.schema_files import (
    files_under,
    json_text,
    nesting_checked,
    parse_json,
    read_document,
)

_NOT_RELATIVE = re.compile(r"[/\\]|[^/]*:")
_TOKEN = re.compile(r"[^\s,:]")


class ImportFinder:
    """Looks from the file that has the `$ref`, and then in each of `folders`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._by_id = cache(_by_id)

    def named_files(self, document: Document, path: Path) -> Iterator[tuple[str, Path]]:
        """By a relative path, by a URL in the folder of the document's own `$id`, or by `$id`."""
        own = document.root.uri[: document.root.uri.rfind("/") + 1]
        for address, uri in document.outward():
            relative = unquote(uri.removeprefix(own) if _NOT_RELATIVE.match(address) else address)
            folders = () if _NOT_RELATIVE.match(relative) else (path.parent, *self._folders)
            by_path = (folder / relative for folder in folders if isfile(folder / relative))
            if found := next(by_path, None) or self._with_id(uri):
                yield address, found

    def _with_id(self, uri: str) -> Path | None:
        for folder in self._folders:
            if found := self._by_id(folder).get(uri):
                if len(set(map(read_document, found))) > 1:
                    raise SchemaError(f"{found[0]} and {found[1]} both have the $id {uri!r}")
                return found[0]
        return None


def _by_id(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for path in files_under(folder, ".json"):
        with suppress(SchemaError), nesting_checked():  # Not every JSON file is a schema.
            uri = Document(parse_json(read_document(path)), {}).root.uri
            files.setdefault(uri, []).append(path)
    return files


def line_of(data: bytes, steps: Pointer) -> int:
    text = json_text(data)
    at = _past_gap(text, 0)
    for step in steps:
        at = dict(_parts(text, at)).get(step, at)
    return text.count("\n", 0, at) + 1


def _parts(text: str, start: int) -> Iterator[tuple[str, int]]:
    """The name and the start of each part of the value at `start`."""
    if text[start] not in "[{":
        return
    decode, at = json.JSONDecoder().raw_decode, _past_gap(text, start + 1)
    for name in map(str, count()):
        if text[at] in "]}":
            return
        if text[start] == "{":
            name, end = decode(text, at)
            at = _past_gap(text, end)
        yield name, at
        at = _past_gap(text, decode(text, at)[1])


def _past_gap(text: str, at: int) -> int:
    return next(_TOKEN.finditer(text, at)).start()
