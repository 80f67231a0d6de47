"""Reads schema files and JSON text, within the limits."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.limits import limits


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
def in_file(path: Path) -> Iterator[None]:
    """Names the file in a schema's errors."""
    try:
        yield
    except SchemaError as error:
        raise SchemaError(f"{path}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise SchemaError(f"the key {key!r} appears twice in one object")
    return members
