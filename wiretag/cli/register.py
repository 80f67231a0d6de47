"""`wiretag register`: adds schemas to a subject, as its next versions."""

from typing import Annotated

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, schema_names, terminal
from wiretag.compatibility_report import STAGED_ORDERS
from wiretag.serdes.errors import IncompatibleSchema

EXAMPLE = (
    f"{schema_names.HELP}\n\nExample: wiretag register orders-value order.v1.avsc order.v2.avsc"
)

Subject = Annotated[
    str,
    typer.Argument(
        metavar="SUBJECT",
        help="Usually TOPIC-value, or the type's full name where there is no topic.",
    ),
]
Schemas = Annotated[
    list[str], typer.Argument(metavar="SCHEMA", help="The schemas to add, oldest first.")
]
Accept = Annotated[
    str | None,
    typer.Option(
        metavar="ORDER",
        help="Accept a break that is safe in this deploy order: " + " or ".join(STAGED_ORDERS),
    ),
]


def register(
    subject: Subject,
    references: Schemas,
    *,
    accept: Accept = None,
    include: schema_names.Include = None,
    registry: options.RegistryOptions,
) -> None:
    """Add schemas to a subject, and print their ids.

    Exit status: 1 if the registry finds one incompatible. Those before it stay registered.
    """
    if accept is not None and (accept not in STAGED_ORDERS or len(references) > 1):
        raise UsageError(f"--accept takes {' or '.join(STAGED_ORDERS)}, and one schema")
    schemas = [schema_names.load(each, include) for each in references]
    with registry.open() as target:
        for reference, schema in zip(references, schemas, strict=True):
            try:
                if accept is None:
                    terminal.show(str(target.register(subject, schema)))
                else:
                    terminal.show(str(target.accept(subject, schema, STAGED_ORDERS[accept])))
            except IncompatibleSchema as error:
                terminal.complain(f"{reference}: {error}")
                raise typer.Exit(1) from None
            if version := target.lookup(subject, schema):
                terminal.note(f"{reference} is version {version.number} of {subject}.")
