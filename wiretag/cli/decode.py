"""`wiretag decode`: prints one message as JSON."""

import sys
from base64 import b64decode
from typing import Annotated, BinaryIO

import typer

from wiretag.adapters.tools.broker import RawMessage
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, schema_names, terminal
from wiretag.cli.messages.decryption import RuleOptions
from wiretag.cli.messages.to_json_lines import MessageReader, explained
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.limits import limits

EXAMPLE = f"{schema_names.HELP}\n\nExample: wiretag decode --hex '00 00 00 00 07 02 54'"

File = Annotated[
    typer.FileBinaryRead | None,
    typer.Argument(metavar="FILE", help="The message's bytes. By default, standard input."),
]
Hex = Annotated[
    str | None,
    typer.Option("--hex", metavar="TEXT", help="The message in hex; - reads standard input."),
]
Base64 = Annotated[
    str | None,
    typer.Option("--base64", metavar="TEXT", help="The message in base64; - reads standard input."),
]
Topic = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The message's topic, if the registry has contexts."),
]


def decode(
    file: File = None,
    *,
    in_hex: Hex = None,
    in_base64: Base64 = None,
    schema: schema_names.Reader = None,
    include: schema_names.Include = None,
    topic: Topic = None,
    rules: RuleOptions,
    registry: options.RegistryOptions,
) -> None:
    """Print one message as JSON, or say at which field and byte it is damaged.

    Exit status: 1 if it cannot be read.
    """
    if [file, in_hex, in_base64].count(None) < 2:
        raise UsageError("give one of FILE, --hex and --base64")
    reader = schema_names.load(schema, include) if schema else None
    with registry.open() as source:
        reading = MessageReader(source, reader, rules)
        try:
            data = _bytes(file, in_hex, in_base64)
            event = reading.event(RawMessage(data, None, [], {"topic": topic}))
        except DecodeError as error:
            terminal.complain(explained(error))
            raise typer.Exit(1) from None
    assert event.writer
    terminal.note(f"{event.writer.described}, schema id {event.schema_id}")
    if event.unseen:
        terminal.note(f"Not shown, since --schema lacks them: {', '.join(event.unseen)}")
    terminal.show_json([reading.value(event)])


def _bytes(file: BinaryIO | None, in_hex: str | None, in_base64: str | None) -> bytes:
    given = in_base64 if in_hex is None else in_hex
    if given is None:
        return _read(file or sys.stdin.buffer, limits.message_bytes)
    try:
        if given == "-":
            given = _read(sys.stdin.buffer, 4 * limits.message_bytes).decode("utf-8-sig")
        text = "".join(given.split())
        if in_hex is not None:
            return bytes.fromhex(text.lower().replace("0x", "").replace("\\x", "").replace(":", ""))
        return b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise UsageError(f"the text is not {'base64' if in_hex is None else 'hex'}") from None


def _read(file: BinaryIO, most: int) -> bytes:
    if len(data := file.read(most + 1)) > most:
        raise UsageError(f"the input is over {most:,} bytes")
    return data
