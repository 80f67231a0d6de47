"""`wiretag import`: publishes the records of an Avro container file."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from wiretag.adapters.tools.broker import RawMessage
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options
from wiretag.cli.broker_options import BrokerOptions
from wiretag.cli.messages.spool import PendingMessage, SendOptions, Spool
from wiretag.serdes.errors import ValueFault

if TYPE_CHECKING:
    from wiretag.cli.avro_containers.blocks import BlockReader

EXAMPLE = "Example: wiretag import orders orders.avro --key-field id --kafka localhost:9092"

File = Annotated[
    typer.FileBinaryRead, typer.Argument(metavar="FILE", help="An Avro container file.")
]


def import_(
    name: options.TopicOrExchange,
    file: File,
    *,
    sending: SendOptions,
    brokers: BrokerOptions,
    registry: options.RegistryOptions,
) -> None:
    """Publish the records of an Avro container file, and register its schema.

    The whole file is checked before anything is registered or sent.
    """
    from wiretag.cli.avro_containers.blocks import BlockReader

    if not file.seekable():
        raise UsageError("FILE must be a regular file, not a pipe")
    blocks = BlockReader(file)
    with registry.open() as target, brokers.open() as broker:
        spool = Spool(broker, name, target, sending, blocks.schema)
        spool.send(_drafts(file.name, blocks, spool, sending))


def _drafts(
    path: str, blocks: "BlockReader", spool: Spool, sending: SendOptions
) -> Iterator[PendingMessage]:
    from wiretag.cli.avro_containers.records import RecordCodec

    records, selected, number = RecordCodec(blocks.schema), spool.values.choose(), 1
    try:
        for count, block in blocks:
            for body, value in records.split(count, block):
                key = sending.key_for(sending.key_field and selected.schema.to_json(value))
                yield spool.draft(RawMessage(selected.prefix + body, key, [], {}), selected)
                number += 1
    except ValueFault as error:
        raise UsageError(f"{path}, record {number}: {error.located}\nNothing was sent.") from None
