"""Reads a trace's context from a message's headers, and writes it there."""

from opentelemetry import propagate
from opentelemetry.context import Context

from wiretag.adapters.headers import Pairs


def extract(headers: Pairs, into: Context | None = None) -> Context:
    """A header that cannot be understood is passed over."""
    names = _names()
    carrier = {name.lower(): _text(value) for name, value in headers if name.lower() in names}
    return propagate.extract(carrier, into)


def inject(headers: Pairs, context: Context) -> None:
    """In place of what a forwarded message brought along."""
    carrier: dict[str, str] = {}
    propagate.inject(carrier, context)
    if carrier:
        names = _names()
        headers[:] = [*(each for each in headers if each[0].lower() not in names), *carrier.items()]


def _names() -> set[str]:
    return {name.lower() for name in propagate.get_global_textmap().fields}


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value)
