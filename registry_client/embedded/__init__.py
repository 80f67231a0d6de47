"""The embedded registry, which runs in the application's process, on SQLite."""

from pathlib import Path

from wiretag.registry_client.embedded.store import EmbeddedStore
from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import RegistryError

__all__ = ["EmbeddedStore", "open_embedded"]


def open_embedded(url: str, level: Level | None, timeout: float, context: str) -> EmbeddedStore:
    """The store that `url` names. Does no I/O."""
    if url == "memory://":
        return EmbeddedStore(None, level, timeout, context)
    prefix, _, path = url.partition(":///")
    if prefix == "sqlite" and path not in ("", ":memory:"):
        return EmbeddedStore(Path(path).absolute(), level, timeout, context)
    # The URL is not quoted, since it may hold a password.
    raise RegistryError(
        "a registry's URL must be https://host, http://host, memory://, sqlite:///relative.db or "
        "sqlite:////absolute.db"
    )
