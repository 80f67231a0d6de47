"""Data goes to standard output and all else to standard error. Users' text stays text."""

import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # Python flushes once more on its way out. The status is a shell's for SIGPIPE.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())
        sys.exit(141)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage(), label="warning")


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
    lines = Text("\n").join(map(plain, message.split("\n")))
    err.print(Text.assemble((f"{label}: ", "bold red"), lines), soft_wrap=True)


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Shows a spinner, if someone is watching."""
    if err.is_terminal:
        with err.status(plain(activity)):
            yield
    else:
        yield
