"""The settings that every consumer has, whatever its broker."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from wiretag.adapters.delivery.retry import Retry
from wiretag.serdes.errors import BrokerError
from wiretag.serdes.event import Event

Retries = Retry | Sequence[Retry]
KeyFunction = Callable[[Event], Hashable]

DEFAULT_RETRY = Retry()


class ConsumerOptions(TypedDict, total=False):
    """The keyword arguments that become `Settings`."""

    skip_unknown_types: bool
    unknown_id_grace: float
    max_unknown_ids: int | None
    auto_done: bool
    idle_timeout: float | None
    check_fingerprints: bool


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A consumer's options, with their defaults. docs/delivery.md says what each one means."""

    skip_unknown_types: bool = False
    unknown_id_grace: float = 10
    max_unknown_ids: int | None = 50
    auto_done: bool = True
    idle_timeout: float | None = None
    check_fingerprints: bool = True

    def __post_init__(self) -> None:
        if not self.unknown_id_grace >= 0 or (self.max_unknown_ids or 0) < 0:
            raise BrokerError("unknown_id_grace and max_unknown_ids cannot be negative")


@dataclass(frozen=True)
class Run:
    """The arguments of one `consumer.run`. A plain loop has none."""

    retries: Sequence[Retry]
    workers: int = 1
    key: KeyFunction | None = None
    is_transactional: bool = False
    is_inline: bool = False
    """Whether the driver calls the handler itself, and so does nothing else meanwhile."""
    check: Callable[[Event], object] | None = None
    """Raises `UnknownType` for an event that no handler takes."""

    def __post_init__(self) -> None:
        if type(self.workers) is not int or self.workers < 1:
            raise ValueError(f"workers must be 1 or more, not {self.workers!r}")
        if not all(isinstance(each, Retry) for each in self.retries):
            raise TypeError("retry= takes a Retry, such as Retry(attempts=5), or a list of them")
