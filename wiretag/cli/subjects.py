"""`wiretag subjects`: lists a registry's subjects."""

from typing import Annotated

import typer

from wiretag.cli import options, terminal

EXAMPLE = "Example: wiretag subjects --registry https://registry:8081"

Deleted = Annotated[bool, typer.Option("--deleted", help="List soft-deleted subjects too.")]


def subjects(*, deleted: Deleted = False, registry: options.RegistryOptions) -> None:
    """List the registry's subjects, one a line."""
    with registry.open() as source:
        for subject in source.subjects(deleted=deleted):
            terminal.show(subject)
