"""`wiretag register`: adds schemas to a subject, as its next versions."""

from typing import Annotated

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, schema_names, terminal
from wiretag.cli.declaration_options import DeclarationOptions
from wiretag.compatibility_report import STAGED_ORDERS
from wiretag.registry_client.references import all_imports
from wiretag.serdes.errors import IncompatibleSchema
from wiretag.serdes.schema import Schema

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
LostId = Annotated[
    int | None,
    typer.Option("--id", metavar="ID", help="Restore this id, which the registry has lost."),
]
ImportSubjects = Annotated[
    list[str] | None,
    typer.Option(
        "--import-subject",
        metavar="NAME=SUBJECT",
        help="The subject of an import, if not its name. May be repeated.",
    ),
]


def register(
    subject: Subject,
    references: Schemas,
    *,
    accept: Accept = None,
    lost_id: LostId = None,
    import_subjects: ImportSubjects = None,
    include: schema_names.Include = None,
    rules: DeclarationOptions,
    registry: options.RegistryOptions,
) -> None:
    """Add schemas to a subject, and print their ids. It can also declare rules and tags.

    Exit status: 1 if the registry finds one incompatible. Those before it stay registered.
    """
    if accept is not None and (accept not in STAGED_ORDERS or len(references) > 1):
        raise UsageError(f"--accept takes {' or '.join(STAGED_ORDERS)}, and one schema")
    if lost_id is not None and (accept is not None or len(references) > 1):
        raise UsageError("--id takes one schema, and no --accept")
    declared = rules.keywords()
    if any(declared.values()) and len(references) > 1:
        raise UsageError("rules and tags go with one schema; later versions inherit them")
    schemas = [schema_names.load(each, include) for each in references]
    with registry.open(_subjects_by_name(import_subjects or [], schemas)) as target:
        for reference, schema in zip(references, schemas, strict=True):
            try:
                if accept is None:
                    schema_id = target.register(subject, schema, id=lost_id, **declared)
                else:
                    schema_id = target.accept(subject, schema, STAGED_ORDERS[accept], **declared)
            except IncompatibleSchema as error:
                terminal.complain(f"{reference}: {error}")
                raise typer.Exit(1) from None
            terminal.show(str(schema_id))
            if lost_id is not None:
                terminal.note(f"Messages with id {lost_id} are read as {reference}.")
            elif any(declared.values()):
                number = max(
                    each.number for each in target.history(subject) if each.id == schema_id
                )
                terminal.note(f"{reference} is version {number} of {subject}, with these rules.")
            elif version := target.lookup(subject, schema):
                terminal.note(f"{reference} is version {version.number} of {subject}.")


def _subjects_by_name(pairs: list[str], schemas: list[Schema]) -> dict[str, str]:
    names = sorted({name for each in schemas for name, _ in all_imports(each, {})})
    subjects = {name: subject for name, _, subject in (each.partition("=") for each in pairs)}
    if not all(subject and name in names for name, subject in subjects.items()):
        known = ", ".join(names) or "none"
        raise UsageError(f"--import-subject takes NAME=SUBJECT; the imports' names are: {known}")
    return subjects
