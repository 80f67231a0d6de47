"""Reads files of events: one JSON value a line."""

import json
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import Any, BinaryIO

from wiretag.adapters.tools.errors import UsageError
from wiretag.serdes.limits import limits


def read_json_lines(file: BinaryIO) -> Iterator[tuple[str, Any]]:
    """Each value, after its place in the file. Decimals stay exact."""
    parse = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_without_repeats).decode
    longest = 2 * limits.message_bytes  # Room for base64.
    for number, line in enumerate(iter(partial(file.readline, longest + 1), b""), 1):
        place = f"{file.name}, line {number}"
        if len(line) > longest:
            raise UsageError(f"{place}: it is over {longest:,} bytes long")
        try:
            if text := line.decode().removeprefix("\ufeff").rstrip():
                yield place, parse(text)
        except UnicodeDecodeError:
            raise UsageError(f"{place}: not UTF-8; save the file in that encoding") from None
        except json.JSONDecodeError as error:
            fault = f"{place}, column {error.colno}: {error.msg}"
            raise UsageError(f"{fault}. Each line must be one whole JSON value.") from None
        except KeyError as error:
            raise UsageError(f"{place}: the key {error} appears twice in one object") from None
        except (ValueError, ArithmeticError, RecursionError):
            raise UsageError(f"{place}: a number is too long, or nesting too deep") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return members
