"""`wiretag tail`: prints the messages of a topic or an exchange as JSON lines."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Annotated, Any

import typer

from wiretag.adapters.tools.broker import RawMessage
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, schema_names, terminal
from wiretag.cli.broker_options import Count, TailOptions
from wiretag.cli.messages.decryption import RuleOptions
from wiretag.cli.messages.summary import Summary
from wiretag.cli.messages.to_json_lines import (
    MessageReader,
    bare_envelope,
    bare_json,
    explained,
    masked_envelope,
    unreadable,
)
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.rules.encryption import MASK, MaskedPayload

EXAMPLE = (
    f"{schema_names.HELP}\n\nExample: wiretag tail orders --kafka localhost:9092 --last 10\n\n"
    "Example: wiretag tail orders.dlq --amqp amqp://localhost --peek 5 --envelope"
)

Envelope = Annotated[
    bool,
    typer.Option(
        "--envelope", help="Also print each message's key, headers, offset and schema id."
    ),
]
DecodeKeys = Annotated[
    bool, typer.Option("--decode-keys", help="With --envelope: deserialize the keys too.")
]
StopAtEnd = Annotated[
    bool,
    typer.Option(
        "--stop-at-end",
        help="Read only the messages that are there now, by default from the first.",
        rich_help_panel="Reading",
    ),
]
Summarize = Annotated[
    bool,
    typer.Option(
        "--summary", help="Only count the messages of each version. A topic is read to its end."
    ),
]


def tail(
    name: options.TopicOrExchange,
    *,
    schema: schema_names.Reader = None,
    envelope: Envelope = False,
    decode_keys: DecodeKeys = False,
    summary: Summarize = False,
    include: schema_names.Include = None,
    rules: RuleOptions,
    count: Count = None,
    stop_at_end: StopAtEnd = False,
    brokers: TailOptions,
    registry: options.RegistryOptions,
) -> None:
    """Print messages as JSON lines, which publish can read back.

    It joins no consumer group, commits no offset and removes no message.

    Exit status: 1 if any message could not be read.
    """
    if decode_keys and not envelope:
        raise UsageError("--decode-keys needs --envelope")
    request = brokers.request(count, stop_at_end=stop_at_end)
    reader = schema_names.load(schema, include) if schema else None
    with registry.open() as source, brokers.open() as broker:
        source.ping()
        if summary and broker.has_topics:
            request = replace(request, stop_at_end=True)
        reading = MessageReader(source, reader, rules, keys=decode_keys)
        with closing(broker.read(name, request)) as batches:
            if summary:
                topic = name if broker.has_topics else None
                damaged = _count(batches, reading, Summary(source, topic))
            else:
                damaged = _Printer(reading, envelopes=envelope).print(batches)
    if damaged:
        raise typer.Exit(1)


def _count(batches: Iterable[list[RawMessage]], reading: MessageReader, summary: Summary) -> int:
    """Returns how many could not be read."""
    total = damaged = 0
    try:
        with terminal.working("Counting") as progress:
            for batch in batches:
                for message in batch:
                    try:
                        summary.add(reading.event(message))
                    except MaskedPayload as masked:
                        summary.add_unread(*masked.writer)
                    except DecodeError as error:
                        if _bare_json(message, reading):
                            summary.bare += 1
                        else:
                            summary.add(error)
                            damaged += 1
                progress(total := total + len(batch))
    except KeyboardInterrupt:  # It is how an exchange's summary ends.
        terminal.show_json(summary.rows())
        raise
    terminal.show_json(summary.rows())
    return damaged


def _bare_json(message: RawMessage, reading: MessageReader) -> str | None:
    """With --schema every line has that schema's shape, which bare JSON may not."""
    return None if reading.schema else bare_json(message)


class _Printer:
    def __init__(self, reading: MessageReader, *, envelopes: bool) -> None:
        self._damaged = 0
        self._has_shown_bare = False
        self._reading = reading
        self._envelopes = envelopes
        self._writers: set[Any] = set()

    def print(self, batches: Iterable[list[RawMessage]]) -> int:
        """Returns how many could not be read."""
        for batch in batches:
            terminal.show_json(self._lines(batch))
        return self._damaged

    def _lines(self, batch: list[RawMessage]) -> Iterator[Any]:
        for message in batch:
            try:
                yield self._line(message)
            except MaskedPayload:
                yield masked_envelope(message) if self._envelopes else MASK
            except DecodeError as error:
                if text := _bare_json(message, self._reading):
                    yield self._bare_line(message, text)
                    continue
                self._damaged += 1
                terminal.warn(f"cannot read the {message.place}: {explained(error)}")
                if self._envelopes:
                    yield unreadable(message, error)

    def _bare_line(self, message: RawMessage, text: str) -> terminal.JsonText:
        if self._envelopes:
            return terminal.JsonText(bare_envelope(message, text))
        if not self._has_shown_bare:
            self._has_shown_bare = True
            terminal.note("Messages that are JSON with no schema id are shown as they are.")
        return terminal.JsonText(text)

    def _line(self, message: RawMessage) -> Any:
        event = self._reading.event(message)
        if self._envelopes:
            return self._reading.envelope(message, event)
        if event.writer and self._reading.schema is None and len(self._writers) < 2:
            self._writers.add((event.schema_id, event.name))
            if len(self._writers) == 2:
                terminal.note(
                    "The messages have several schemas. To publish them again, use --envelope."
                )
        return self._reading.value(event)
