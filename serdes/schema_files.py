"""Reads schema files with their imports, and schemas' JSON text, within the size limit."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.limits import limits

S = TypeVar("S")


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


def parse_json(text: str | bytes, *, strict: bool = True) -> Any:
    check_size(text)
    try:
        with nesting_checked():
            return json.loads(
                text.removeprefix("\ufeff") if isinstance(text, str) else text,
                object_pairs_hook=_without_repeats if strict else None,
            )
    except ValueError as error:
        raise SchemaError(f"the schema is not valid JSON: {error}") from None


def print_json(document: Any, *, sort_keys: bool = False) -> str:
    try:
        with nesting_checked():
            return json.dumps(document, separators=(",", ":"), sort_keys=sort_keys)
    except (TypeError, ValueError) as error:
        raise SchemaError(f"the schema is not JSON: {error}") from None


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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise SchemaError(f"the key {key!r} appears twice in one object")
    return members
