"""`wiretag copy`: copies one registry into another, and keeps the ids."""

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, terminal

EXAMPLE = "Example: wiretag copy --registry sqlite:///schemas.db --target https://registry:8081"


def copy(*, registry: options.RegistryOptions, target: options.RegistryOptions) -> None:
    """Copy every version into another registry with its id, so that old messages stay readable.

    Rules and wrapped encryption keys go along. The target's producers cannot register meanwhile.
    It is safe to run again.
    """
    if not target.url:
        raise UsageError("say where to copy to, with --target URL")
    with registry.open() as source, target.open() as destination, terminal.working("Copying"):
        copied = source.copy_to(destination)
    for line in str(copied).splitlines():
        terminal.show(line)
