"""The embedded store's compatibility levels and modes, and how a subject inherits them."""

from collections.abc import Mapping
from typing import Any

from wiretag.registry_client.embedded.tables import Tables
from wiretag.registry_client.store import Code, Mode, Refused
from wiretag.serdes.compatibility.checker import Level

DEFAULT_LEVEL: Level = "FULL_TRANSITIVE"

_DEFAULTS = {"compatibility": DEFAULT_LEVEL, "mode": "READWRITE"}


def in_force(tables: Tables, subject: str | None) -> dict[str, Any]:
    """A subject's own settings win over its context's, and those over the default context's."""
    inherited = _DEFAULTS | tables.within(".").settings(None) | tables.settings(None)
    return inherited | tables.settings(subject)


def change_settings(
    tables: Tables, subject: str | None, changes: Mapping[str, str | None], *, force: bool
) -> None:
    """None clears a setting."""
    if changes.keys() != {"mode"}:
        require_mode(tables, subject, "READWRITE", "IMPORT")
    entering = changes.get("mode") == "IMPORT" and in_force(tables, subject)["mode"] != "IMPORT"
    if entering and not force and tables.rows(subject):
        message = f"{_scope(subject)} has versions, so the IMPORT mode needs force=true"
        raise Refused(Code.NOT_PERMITTED, message)
    for name, value in changes.items():
        tables.set_setting(subject, name, value)


def require_mode(tables: Tables, subject: str | None, *modes: Mode) -> None:
    if (mode := in_force(tables, subject)["mode"]) not in modes:
        message = f"{_scope(subject)} is in the {mode} mode, and this request needs {modes[0]}"
        raise Refused(Code.NOT_PERMITTED, message)


def _scope(subject: str | None) -> str:
    return "the registry" if subject is None else repr(subject)
