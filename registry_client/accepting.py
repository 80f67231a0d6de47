"""Lets one version past a subject's level, for a rollout in a known order."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from wiretag.registry_client import deadline
from wiretag.registry_client.store import Store
from wiretag.serdes.compatibility import Level
from wiretag.serdes.contract import StagedOrder
from wiretag.serdes.errors import RegistryError

DIRECTIONS: dict[StagedOrder, str] = {"consumers first": "BACKWARD", "producers first": "FORWARD"}


@contextmanager
def level_for(order: StagedOrder, store: Store, subject: str, timeout: float) -> Iterator[None]:
    """Confluent's API has no level for one request, so the subject's is changed and put back."""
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
