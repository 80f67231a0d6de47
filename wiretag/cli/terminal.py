"""Prints data to standard output, and all else to standard error, with control codes escaped."""

import io
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from rich.console import Console
from rich.text import Text

from wiretag.adapters.tools.errors import UsageError

_CREDENTIALS = re.compile(r"(?<=://)(?!USER:PASSWORD@)[^\s/]\S*@")
_as_json = json.JSONEncoder(ensure_ascii=False).encode


class JsonText(str):
    """One line that is JSON already."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        self.discard()
        sys.exit(141)  # A shell's status for SIGPIPE.

    def discard(self) -> None:
        """Python flushes once more on its way out."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


out = _Console(markup=False, emoji=False, highlight=False)
err = _Console(markup=False, emoji=False, highlight=False, stderr=True)


def set_up() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The clients log tracebacks for failures that they also raise.
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("wiretag").addHandler(_Warnings())


def plain(text: str, style: str = "") -> Text:
    """`text` on one line, with escapes for whatever a terminal would act on."""
    return Text("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), style)


def complain(message: str, label: str = "error") -> None:
    """A URL that was typed in the wrong place may be in `message`, so its password is hidden."""
    lines = Text("\n").join(map(plain, _CREDENTIALS.sub("***@", message).split("\n")))
    err.print(Text.assemble((f"{label}: ", "bold red"), lines), soft_wrap=True)


def warn(message: str) -> None:
    complain(message, label="warning")


def note(message: str) -> None:
    err.print(plain(message), soft_wrap=True)


def show(line: str, style: str = "") -> None:
    out.print(plain(line, style), soft_wrap=True)


def show_json(values: Iterable[Any]) -> None:
    """One a line, in UTF-8 whatever the locale. Rich would be too slow for a stream."""
    try:
        sys.stdout.buffer.write("".join(map(_json_line, values)).encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        out.on_broken_pipe()
    except OSError as error:
        out.discard()
        raise UsageError(f"cannot write to standard output: {error.strerror}") from None


def counted(number: int, noun: str = "message") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def working(activity: str) -> Iterator[Callable[[int], None]]:
    """Shows a spinner, if someone is watching. Gives a function that sets a count beside it."""
    if err.is_terminal:
        with err.status(plain(activity)) as status:
            yield lambda count: status.update(plain(f"{activity}: {count:,}"))
    else:
        yield lambda count: None


def exact_json(data: Any) -> str:
    """Of data that has a `Decimal` for a number that a float would round."""
    match data:
        case dict():
            members = (f"{exact_json(key)}: {exact_json(item)}" for key, item in data.items())
            return "{" + ", ".join(members) + "}"
        case list():
            return "[" + ", ".join(map(exact_json, data)) + "]"
    return str(data) if isinstance(data, Decimal) else json.dumps(data)


def _json_line(value: Any) -> str:
    try:
        text: str = value if isinstance(value, JsonText) else _as_json(value)
    except TypeError:  # It has a Decimal.
        text = exact_json(value)
    if not text.isprintable():
        text = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    return text + "\n"
