"""`wiretag redrive`: dead letters back to where they came from."""

from contextlib import closing
from typing import Annotated

import typer

from wiretag.cli import options, terminal
from wiretag.cli.brokers import Count

EXAMPLE = "Example: wiretag redrive orders.dlq --kafka localhost:9092"

Source = Annotated[str, typer.Argument(metavar="NAME", help="The dead letters' topic or queue.")]
To = Annotated[
    str | None, typer.Option("--to", metavar="NAME", help="Send them to this topic or queue.")
]
GroupName = Annotated[
    str, typer.Option("--group", metavar="NAME", help="Kafka: its offsets record what is done.")
]


def redrive(
    name: Source,
    *,
    to: To = None,
    group: GroupName = "wiretag-redrive",
    count: Count = None,
    brokers: options.Brokers,
) -> None:
    """Send the dead letters that are there now back to the topic or queue that each came from.

    An interrupted run loses none, and the next goes on from there.
    """
    sent = 0
    with brokers.open() as broker, closing(broker.redrive(name, to, count, group)) as steps:
        try:
            with terminal.working("Sending back") as progress:
                for more in steps:
                    progress(sent := sent + more)
        finally:
            terminal.note(f"Sent back {terminal.counted(sent)}.")
