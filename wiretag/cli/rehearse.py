"""`wiretag rehearse`: runs every version's producer against every version's consumer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from wiretag.adapters.tools.catalog import embedded_broker
from wiretag.adapters.tools.rehearsal import Rehearser
from wiretag.cli import options, schema_names, terminal
from wiretag.cli.broker_options import BrokerOptions
from wiretag.cli.event_files import read_events
from wiretag.cli.rehearsal import events, report
from wiretag.cli.rehearsal.participants import Participants, RehearsedVersion, risks_among
from wiretag.cli.rehearsal.temporary_registry import TemporaryRegistry
from wiretag.serdes.compatibility.contract import Contract

EXAMPLE = (
    f"{schema_names.HELP}\n\n"
    "Example: wiretag rehearse order.v1.avsc order.v2.avsc --kafka localhost:9092"
)

_BUNDLED = Path(__file__).with_name("example")

Schemas = Annotated[
    list[str] | None,
    typer.Argument(metavar="SCHEMA", help="The versions, oldest first. By default, an example."),
]
Events = Annotated[
    typer.FileBinaryRead | None,
    typer.Option("--events", metavar="FILE", help="Publish these JSON lines; - is standard input."),
]
Count = Annotated[int, typer.Option(min=1, metavar="N", help="Events to generate per version.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The random seed for generated events.")]


def rehearse(
    schemas: Schemas = None,
    *,
    events_file: Events = None,
    count: Count = 500,
    seed: Seed = 0,
    include: schema_names.Include = None,
    brokers: BrokerOptions,
    registry: options.RegistryOptions,
) -> None:
    """Run a producer and a consumer of each schema version, and show who can read whom.

    It uses an in-process broker and registry unless you name real ones. There it removes all that
    it creates, except for an empty topic on ActiveMQ.

    Exit status: 1 if any pair failed or is incompatible, 2 if the rehearsal could not run.
    """
    named = enumerate(schemas or sorted(map(str, _BUNDLED.glob("*.avsc"))), 1)
    roles = [
        RehearsedVersion(
            f"v{n}", Path(name), Contract.of(schema_names.load_as_given(name, include))
        )
        for n, name in named
    ]
    risks = risks_among(roles)
    places: Sequence[Rehearser] = brokers.all_named() or [embedded_broker()]
    if events_file is None:
        by_version = events.generate(roles, risks, count, seed)
    else:
        given = read_events(events_file, lambda: [role.schema for role in roles])
        by_version = events.assign(roles, given)
    with terminal.working("Rehearsing"), TemporaryRegistry(registry) as temporary:
        participants = Participants(roles, risks, by_version, temporary)
        results = {each.description: participants.rehearse(each) for each in places}
    terminal.out.print(report.render(roles, by_version, results))
    if any(pair.failed or pair.risks for pairs in results.values() for pair in pairs):
        raise typer.Exit(1)
