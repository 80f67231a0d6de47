"""Reads schema files with their imports, and schemas' JSON text, within the size limit."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.limits import limits

S = TypeVar("S")
Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

JSON_STRING = r'"(?:[^"\\]|\\.)*+"?'
_KEY_OR_BRACE = re.compile(rf"({JSON_STRING})\s*(:)?|[{{}}]")


def load_with_imports(path: Path, parse: Callable[[Path, bytes, Callable[[Path], S]], S]) -> S:
    """Reads a schema file and all that it imports, each once. An error names its file.

    `parse(path, data, load)` makes one file's schema, and calls `load` for each file it imports.
    """
    loaded: dict[str, S | None] = {}  # None while a file's imports are being read.

    def load(file: Path) -> S:
        key = os.path.realpath(file)
        if key not in loaded:
            loaded[key] = None
            with in_file(file):
                loaded[key] = parse(file, read_document(file), load)
        if (schema := loaded[key]) is None:
            raise SchemaError(f"it and {file.name} import each other; put their types in one file")
        return schema

    with nesting_checked():
        return load(path)


def import_folders(given: Folders) -> list[Path]:
    folders = [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))
    for folder in folders:
        if not folder.is_dir():
            raise SchemaError(f"there is no folder {folder} to look for imports in")
    return folders


def files_under(folder: Path, suffix: str) -> list[Path]:
    """At any depth, apart from hidden files and folders."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, n) for n in names if n.lower().endswith(suffix) and n[0] != "."]
    return sorted(found)


def read_document(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limits.schema_bytes + 1)
    except OSError as error:
        raise SchemaError(f"cannot read it: {error.strerror}") from None
    check_size(data)
    return data


def check_size(text: str | bytes) -> None:
    size = len(text.encode(errors="replace") if isinstance(text, str) else text)
    if size > limits.schema_bytes:
        raise SchemaError(f"the schema is over {limits.schema_bytes} bytes (limits.schema_bytes)")


def source_text(data: str | bytes, what: str) -> str:
    """The text of a schema in its own language, however its file was saved."""
    if not isinstance(data, str | bytes):
        raise SchemaError(f"expected the text of {what}, got {type(data).__name__}")
    check_size(data)
    try:
        text = data if isinstance(data, str) else data.decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SchemaError(f"line {line}: not UTF-8; save the file in that encoding") from None
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))


def json_text(data: str | bytes) -> str:
    check_size(data)
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise SchemaError(f"the schema is not valid JSON: {error}. Save it as UTF-8") from None
    return text.removeprefix("\ufeff")


def parse_json(data: str | bytes, *, strict: bool = True) -> Any:
    text = json_text(data)
    try:
        with nesting_checked():
            return json.loads(text, object_pairs_hook=without_repeats if strict else None)
    except ValueError as error:
        raise SchemaError(f"the schema is not valid JSON: {error}") from None
    except KeyError:
        raise SchemaError(_first_repeat(text)) from None


def print_json(document: Any, *, sort_keys: bool = False) -> str:
    try:
        with nesting_checked():
            return json.dumps(document, separators=(",", ":"), sort_keys=sort_keys)
    except (TypeError, ValueError) as error:
        raise SchemaError(f"the schema is not JSON: {error}") from None


def stored_document(title: str | None, media_type: str, key: str, held: Any) -> str:
    """The JSON Schema in which a registry keeps a schema of a format that it does not know.

    It has only annotations, so no registry finds fault with a new version.
    """
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    named = {} if title is None else {"title": title}
    text = print_json(draft | named | {"contentMediaType": media_type, key: held})
    check_size(text)
    return text


@contextmanager
def nesting_checked() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise SchemaError("the schema is nested too deeply") from None


@contextmanager
def in_file(path: Path | str) -> Iterator[None]:
    """Names the file in a schema's errors, unless `path` is empty."""
    try:
        yield
    except SchemaError as error:
        raise SchemaError(f"{path}: {error}" if path else str(error)) from None


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON parser's `object_pairs_hook`. Raises `KeyError` with a key that is repeated."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return members


def _first_repeat(text: str) -> str:
    """The parser's hook is not told where it is."""
    objects: list[set[str]] = []
    for token in _KEY_OR_BRACE.finditer(text):
        if token[0] == "{":
            objects.append(set())
        elif token[0] == "}":
            objects.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in objects[-1]:
                line = text.count("\n", 0, token.start()) + 1
                return f"line {line}: the key {key!r} appears twice in one object"
            objects[-1].add(key)
    raise AssertionError("the parser found a repeated key")
