"""`wiretag import`: a container file's records as messages."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from wiretag.adapters.tools.broker import Message
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options
from wiretag.cli.broker_options import BrokerOptions
from wiretag.cli.messages.spool import Draft, Sending, Spool
from wiretag.serdes.errors import ValueFault

if TYPE_CHECKING:
    from wiretag.cli.containers.files import BlockReader

EXAMPLE = "Example: wiretag import orders orders.avro --key-field id --kafka localhost:9092"

File = Annotated[typer.FileBinaryRead, typer.Argument(metavar="FILE", help="An Avro container.")]


def import_(
    name: options.Place,
    file: File,
    *,
    sending: Sending,
    brokers: BrokerOptions,
    registry: options.RegistryAccess,
) -> None:
    """Publish the records of an Avro container file, and register its schema.

    The whole file is checked before anything is registered or sent.
    """
    from wiretag.cli.containers.files import BlockReader

    if not file.seekable():
        raise UsageError("FILE must be a plain file, not a pipe")
    blocks = BlockReader(file)
    with registry.open() as target, brokers.open() as broker:
        shipment = Spool(broker, name, target, sending, blocks.schema)
        shipment.send(_drafts(file.name, blocks, shipment, sending))


def _drafts(path: str, blocks: "BlockReader", shipment: Spool, sending: Sending) -> Iterator[Draft]:
    from wiretag.cli.containers.records import Records

    records, pen, number = Records(blocks.schema), shipment.values.choose(), 1
    try:
        for count, block in blocks:
            for body, value in records.split(count, block):
                key = sending.key_for(sending.key_field and pen.schema.to_json(value))
                yield shipment.draft(Message(pen.prefix + body, key, [], {}), pen)
                number += 1
    except ValueFault as error:
        raise UsageError(f"{path}, record {number}: {error.located}\nNothing was sent.") from None
