"""`wiretag config`: shows or sets the compatibility level and the mode."""

from typing import Annotated, cast, get_args

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, terminal
from wiretag.registry_client.store import Mode
from wiretag.serdes.compatibility.checker import LEVELS, Level

EXAMPLE = "Example: wiretag config orders-value --level BACKWARD"

_MODES = get_args(Mode)

Subject = Annotated[
    str | None, typer.Argument(metavar="SUBJECT", help="Leave it out for the registry's defaults.")
]
NewLevel = Annotated[
    str | None,
    typer.Option("--level", metavar="LEVEL", help=f"Set the level: {', '.join(LEVELS)}."),
]
NewMode = Annotated[
    str | None, typer.Option("--mode", metavar="MODE", help=f"Set the mode: {', '.join(_MODES)}.")
]


def config(
    subject: Subject = None,
    *,
    level: NewLevel = None,
    mode: NewMode = None,
    registry: options.RegistryOptions,
) -> None:
    """Show or set the compatibility level and the mode."""
    for option, given, known in ("--level", level, LEVELS), ("--mode", mode, _MODES):
        if given is not None and given.upper() not in known:
            raise UsageError(f"{option} is one of {', '.join(known)}")
    if subject == "":
        raise UsageError("the subject is empty; leave it out for the registry's defaults")
    with registry.open() as store:
        if level:
            store.set_compatibility(cast(Level, level.upper()), subject)
        if mode:
            store.set_mode(cast(Mode, mode.upper()), subject)
        terminal.show(f"level {store.compatibility(subject)}")
        terminal.show(f"mode {store.mode(subject)}")
        if subject and subject not in store.subjects():
            terminal.warn(f"subject {subject!r} has no versions yet")
