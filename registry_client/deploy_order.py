"""Supports `Registry.accept`: registering a version that is safe only in one deploy order."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from wiretag.registry_client import deadline
from wiretag.registry_client.store import Store
from wiretag.serdes.compatibility.checker import Level, Report
from wiretag.serdes.compatibility.contract import StagedOrder
from wiretag.serdes.errors import RegistryError

DIRECTIONS: dict[StagedOrder, str] = {"consumers first": "BACKWARD", "producers first": "FORWARD"}

_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/].*@")


def without_password(url: str) -> str:
    return _USER_AND_PASSWORD.sub("", url)


def accept_command(order: str, settings: Sequence[str], subject: str, reference: str) -> str:
    separator = ["--"] if subject.startswith("-") or reference.startswith("-") else []
    options = ["--accept", order.replace(" ", "-"), *settings, *separator]
    return shlex.join(["wiretag", "register", *options, subject, reference])


def how_to_accept(report: Report, settings: Sequence[str], subject: str) -> str:
    """Advice to add to an incompatibility error. Empty if no deploy order makes the change safe."""
    if (order := report.deploy_order) not in DIRECTIONS:
        return ""
    *includes, reference = report.new.named_by or ["SCHEMA"]
    lines = [""]
    if all(f.against != len(report.history) - 1 for f in report.findings if f.rule.breaking):
        lines.append(
            "It is compatible with the latest version, but a transitive level also checks the "
            "earlier versions, until those are soft-deleted."
        )
    when = "Once every consumer can read it"
    if order == "producers first":
        when = "If consumers upgrade only after the old messages are gone"
    lines.append(f"{when}, have the registry accept this one version:")
    call = f"registry.accept({subject!r}, schema, {order!r})"
    if "--registry=memory://" in settings:  # No command can reach it.
        return "\n".join([*lines, f"  {call}"])
    lines.append(f"  {accept_command(order, [*includes, *settings], subject, reference)}")
    lines.append(f"From Python, that is {call}.")
    return "\n".join(lines)


@contextmanager
def level_for(order: StagedOrder, store: Store, subject: str, timeout: float) -> Iterator[None]:
    """Lower the subject's compatibility level for the block, and then restore it.

    Confluent's API cannot set a level for a single request.
    """
    with deadline.within(timeout):
        level, inherits = store.level(subject), store.inherits_level(subject)
    lowered = cast(Level, DIRECTIONS[order] + "_TRANSITIVE" * level.endswith("_TRANSITIVE"))
    try:
        if lowered != level:
            with deadline.within(timeout):
                store.set_level(subject, lowered)
        yield
    finally:
        with deadline.within(timeout):
            _put_back(store, subject, level, inherits)


def _put_back(store: Store, subject: str, level: Level, inherits: bool) -> None:
    try:
        if inherits and store.level(subject) != level:
            store.inherit_level(subject)
        if store.level(subject) != level:
            store.set_level(subject, level)
    except RegistryError as error:
        raise RegistryError(
            f"the level of {subject!r} may still be lowered: {error}. Set it back to {level}."
        ) from error
