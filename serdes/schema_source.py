"""The interface through which serializers and deserializers use a registry."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar
from uuid import UUID

from wiretag.serdes.errors import RegistryError
from wiretag.serdes.key_store import KeyStore
from wiretag.serdes.schema import Schema

T = TypeVar("T")


class Declared(NamedTuple):
    """What a registry keeps beside a schema, in Confluent's JSON."""

    rule_set: str | None = None
    metadata: str | None = None


NO_RULES = Declared()


@dataclass(frozen=True)
class Version:
    """One version of a subject."""

    subject: str
    number: int
    id: int
    schema: Schema
    rule_set: str | None = None
    """Confluent's, as JSON."""
    metadata: str | None = None
    """Confluent's, as JSON. It has the tags that are not in the schema."""

    @property
    def declared(self) -> Declared:
        return Declared(self.rule_set, self.metadata)


@dataclass(frozen=True)
class Registered:
    """What a registry holds under an id."""

    schema: Schema
    rule_set: str | None = None
    """Confluent's, as JSON."""
    is_global: bool = False
    """Whether the id means this under every subject. One that a context counted may not."""
    metadata: str | None = None

    @property
    def declared(self) -> Declared:
        return Declared(self.rule_set, self.metadata)


class RuleSets(NamedTuple):
    """The rules that a producer must heed."""

    own: Declared = NO_RULES
    """Those of its schema id."""
    latest: Version | None = None
    """The subject's latest version, if that has a rule set."""


class SchemaSource(Protocol):
    """The methods of `Registry` that serializers and deserializers call."""

    def register(self, subject: str, schema: Schema) -> int:
        """The id of `schema`, which becomes a version of `subject` unless it is one."""

    def lookup(self, subject: str, schema: Schema) -> Version | None:
        """The version of `subject` that is `schema`, if there is one."""

    def version(self, subject: str) -> Version:
        """The latest version of `subject`. Raises `RegistryError` if there is none."""

    def history(self, subject: str) -> list[Version]:
        """The versions of `subject`, oldest first."""

    def registered(self, schema_id: int | UUID, subjects: tuple[str, ...], /) -> Registered:
        """From the context that has the id under one of `subjects`, else from the registry's own.

        Raises `UnknownSchema` if there is none.
        """

    def rule_sets(self, schema_id: int | None, subject: str, /) -> RuleSets:
        """The subject's, and the id's if it has one."""

    def subjects_of(self, schema_id: int | UUID, subjects: tuple[str, ...] = (), /) -> list[str]:
        """All that have the id where `registered` finds it, soft-deleted ones too. Not cached.

        One in another context than the registry's is qualified, as `keys` needs it: `:.eu:orders`.
        """

    @property
    def keys(self) -> KeyStore:
        """The registry's encryption keys."""

    def watch(self, forget: Callable[[], object], /) -> None:
        """Call this method when earlier answers of `registered` may no longer hold."""

    def ping(self) -> None:
        """Raise `RegistryError` unless the registry answers."""


def refuse_confluents_client(registry: object) -> None:
    if any(each.__module__.startswith("confluent_kafka.") for each in type(registry).__mro__):
        raise RegistryError(
            f"got Confluent's {type(registry).__name__}. Pass wiretag.Registry(url) instead, with "
            "basic_auth=(user, password), token= or ca_file= where the client had those settings."
        )


class Wait(Protocol):
    """Runs the blocking `fetch` and passes its result to `use`, or raises `Miss` to have that done.

    Calls with the same `key` fetch the same thing, and can share one request.
    """

    def __call__(
        self, key: Hashable, fetch: Callable[[], Any], use: Callable[[Any], T] = ..., /
    ) -> T: ...


def block(key: Hashable, fetch: Callable[[], Any], use: Any = None, /) -> Any:
    return fetch() if use is None else use(fetch())
