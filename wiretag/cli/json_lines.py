"""Reads files of events: one JSON value a line."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, BinaryIO

from wiretag.cli.errors import UsageError


def read_json_lines(file: BinaryIO) -> Iterator[tuple[str, Any]]:
    """Each value, after its place in the file. Decimals stay exact."""
    for number, line in enumerate(file, 1):
        place = f"{file.name}, line {number}"
        try:
            if text := line.decode("utf-8-sig").rstrip():
                yield place, json.loads(text, parse_float=Decimal)
        except UnicodeDecodeError:
            raise UsageError(f"{place}: not UTF-8; save the file in that encoding") from None
        except json.JSONDecodeError as error:
            fault = f"{place}, column {error.colno}: {error.msg}"
            raise UsageError(f"{fault}. Each line must be one whole JSON value.") from None
        except (ValueError, ArithmeticError, RecursionError):
            raise UsageError(f"{place}: a number is too long, or nesting too deep") from None
