"""Keys as a registry holds them, and what the rules need of a registry and of a key service.

A data encryption key (DEK) encrypts messages. A registry keeps it only wrapped by a key encryption
key (KEK), which never leaves its key management service (KMS).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

Algorithm = Literal["AES128_GCM", "AES256_GCM", "AES256_SIV"]


@dataclass(frozen=True)
class Kek:
    """Says where a key encryption key is."""

    name: str
    kms_type: str
    kms_key_id: str
    shared: bool = False
    """Whether the registry can reach the KMS itself, and so makes and unwraps the data keys."""
    kms_props: Mapping[str, str] = field(default_factory=dict, repr=False)
    doc: str | None = None

    @property
    def uri(self) -> str:
        return f"{self.kms_type}://{self.kms_key_id}"


@dataclass(frozen=True)
class Dek:
    """One version of a subject's data encryption key."""

    kek_name: str
    subject: str
    version: int
    algorithm: Algorithm
    wrapped: bytes | None = field(repr=False)
    """None only on its way to a registry whose KEK is shared."""
    created_ms: int = 0
    """Set by the registry."""
    unwrapped: bytes | None = field(default=None, repr=False, compare=False)
    """A registry gives it if the KEK is shared."""


class KeyStore(Protocol):
    """A registry's keys. Any call may raise `RegistryUnavailable`, or another `RegistryError`.

    `subject` also says which context a KEK is in. With `deleted`, soft-deleted keys count too.
    """

    def kek(self, name: str, subject: str, *, deleted: bool = False) -> Kek | None: ...

    def add_kek(self, kek: Kek, subject: str) -> bool:
        """False if there is one of that name already."""

    def dek(
        self,
        kek_name: str,
        subject: str,
        algorithm: Algorithm,
        version: int | Literal["latest"],
        *,
        deleted: bool = False,
    ) -> Dek | None: ...

    def add_dek(self, dek: Dek) -> bool:
        """False if there is that version already. Of several at once, exactly one succeeds."""


class Kms(Protocol):
    """A key management service. `key` is a URI, such as `aws-kms://arn:aws:kms:...`.

    Both methods may block. Raise `KmsUnavailable` for an outage, which is then waited out. Any
    other error is a `RuleError`.
    """

    def wrap(self, key: str, data: bytes, /) -> bytes: ...

    def unwrap(self, key: str, wrapped: bytes, /) -> bytes: ...
