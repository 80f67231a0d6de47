"""`wiretag publish`: publishes JSON lines to a topic or an exchange."""

import sys
from typing import Annotated

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, schema_names
from wiretag.cli.broker_options import BrokerOptions
from wiretag.cli.event_files import read_events
from wiretag.cli.messages.from_json_lines import drafts
from wiretag.cli.messages.spool import SendOptions, Spool

EXAMPLE = (
    f"{schema_names.HELP}\n\n"
    "Example: wiretag publish orders orders.jsonl --schema order.avsc --kafka localhost:9092\n\n"
    "Example: wiretag tail orders --stop-at-end --envelope | wiretag publish copy --envelope"
)

File = Annotated[
    typer.FileBinaryRead | None,
    typer.Argument(
        metavar="FILE", help="One JSON value a line, or an array. By default, standard input."
    ),
]
Writer = Annotated[
    str | None,
    typer.Option(
        metavar="SCHEMA",
        help="Register and use this schema. By default, the subject's latest version.",
    ),
]
KeyWriter = Annotated[
    str | None, typer.Option(metavar="SCHEMA", help="With --envelope: the schema of the keys.")
]
Envelope = Annotated[
    bool,
    typer.Option(
        "--envelope", help="Each line has a key and headers too, as tail --envelope prints."
    ),
]


def publish(
    name: options.TopicOrExchange,
    file: File = None,
    *,
    schema: Writer = None,
    key_schema: KeyWriter = None,
    envelope: Envelope = False,
    sending: SendOptions,
    include: schema_names.Include = None,
    brokers: BrokerOptions,
    registry: options.RegistryOptions,
) -> None:
    """Publish JSON lines. Every line is checked before anything is registered or sent.

    A line of null is a tombstone. On RabbitMQ, the NAME '' is the default exchange.
    """
    if key_schema and (not envelope or sending.key is not None or sending.key_field):
        raise UsageError("--key-schema is for the keys that --envelope gives")
    writers = [schema_names.load(each, include) if each else None for each in (schema, key_schema)]
    with registry.open() as source, brokers.open() as broker:
        spool = Spool(broker, name, source, sending, *writers)
        lines = read_events(
            file or sys.stdin.buffer,
            lambda: [] if envelope else [spool.values.choose(None, None).schema],
        )
        spool.send(drafts(lines, spool, sending, envelopes=envelope))
