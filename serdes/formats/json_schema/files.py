"""Finds the files that a schema file names, and the line of a place in it."""

import json
import re
from collections.abc import Iterator
from itertools import count
from os.path import isfile
from pathlib import Path
from urllib.parse import unquote

from wiretag.serdes.formats.json_schema.references import Document, Pointer

_NOT_RELATIVE = re.compile(r"[/\\]|[^/]*:")
_TOKEN = re.compile(r"[^\s,:]")


def named_files(document: Document, path: Path) -> Iterator[tuple[str, Path]]:
    """By a relative path, or by a URL that is in the same folder as the document's own `$id`."""
    folder = document.root.uri[: document.root.uri.rfind("/") + 1]
    for address, uri in document.outward():
        relative = unquote(uri.removeprefix(folder) if _NOT_RELATIVE.match(address) else address)
        if not _NOT_RELATIVE.match(relative) and isfile(path.parent / relative):
            yield address, path.parent / relative


def line_of(data: bytes, steps: Pointer) -> int:
    text = data.decode(json.detect_encoding(data), errors="replace")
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
