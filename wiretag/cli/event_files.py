"""Reads files of events: one JSON value a line, or one JSON array of them."""

import json
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from wiretag.adapters.tools.errors import UsageError
from wiretag.serdes.limits import limits
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_files import without_repeats

_decode = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=without_repeats).decode


def read_events(
    file: BinaryIO, schemas: Callable[[], Iterable[Schema]]
) -> Iterator[tuple[str, Any]]:
    """Each value, after its place in the file. Decimals stay exact.

    A file that starts with `[` is one array of events, unless an event of `schemas` can be a list.
    """
    longest = 2 * limits.message_bytes  # Room for base64.
    lines = _lines(file, longest)
    if (first := next((each for each in lines if each[1].strip()), None)) is None:
        return
    number, text = first
    if text.lstrip().startswith("[") and not any(map(_takes_lists, schemas())):
        parts, size = [text], len(text)
        for _, line in lines:
            if (size := size + len(line)) > longest:
                raise UsageError(
                    f"{file.name}: the array is over {longest:,} bytes. Write one event a line."
                )
            parts.append(line)
        events = _parse("".join(parts), file.name, number, "The file must be one JSON array.")
        yield from ((f"{file.name}, item {n}", event) for n, event in enumerate(events, 1))
        return
    for number, text in chain([first], lines):
        if text := text.rstrip():
            advice = "Each line must be one whole JSON value, as from jq -c."
            yield f"{file.name}, line {number}", _parse(text, file.name, number, advice)


def _takes_lists(schema: Schema) -> bool:
    described = schema.value_type()
    return not described.branches or described.item is not None


def _lines(file: BinaryIO, longest: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(partial(file.readline, longest + 1), b""), 1):
        place = f"{file.name}, line {number}"
        if len(line) > longest:
            raise UsageError(f"{place}: it is over {longest:,} bytes long")
        try:
            yield number, line.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UsageError(f"{place}: not UTF-8; save the file in that encoding") from None


def _parse(text: str, name: str, number: int, advice: str) -> Any:
    """`text` starts on the line with that `number`."""
    place = name if "\n" in text.rstrip() else f"{name}, line {number}"
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        place = f"{name}, line {number + error.lineno - 1}, column {error.colno}"
        raise UsageError(f"{place}: {error.msg}. {advice}") from None
    except KeyError as error:
        raise UsageError(f"{place}: the key {error} appears twice in one object") from None
    except (ValueError, ArithmeticError, RecursionError):
        raise UsageError(f"{place}: a number is too long, or nesting too deep") from None
