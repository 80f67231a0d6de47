"""The rules that users declare, and their form in Confluent's rule sets."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, get_args

from wiretag.serdes.errors import RuleError
from wiretag.serdes.key_store import Algorithm

KEK_NAME, KMS_TYPE, KMS_KEY_ID = "encrypt.kek.name", "encrypt.kms.type", "encrypt.kms.key.id"
ALGORITHM, EXPIRY_DAYS = "encrypt.dek.algorithm", "encrypt.dek.expiry.days"

_NAME_LENGTH = 64


@dataclass(frozen=True, kw_only=True)
class _Encryption:
    key: str | None = None
    """The key encryption key (KEK), such as `local-kms://orders` or `aws-kms://arn:...`."""
    kek_name: str | None = None
    """Its name in the registry, by default made from `key`. A registered KEK needs no `key`."""
    algorithm: Algorithm = "AES256_GCM"
    """With `AES256_SIV`, equal values have equal ciphertext."""
    expiry_days: int = 0
    """Producers make a new data key once theirs is this old. With 0, they never do."""
    name: str | None = None
    disabled: bool = False

    def __post_init__(self) -> None:
        if self.key is None and self.kek_name is None:
            raise RuleError("give key=, such as 'local-kms://orders', or the kek_name= of a KEK")
        if self.key is not None and not re.fullmatch(r"[a-z][a-z0-9-]*://\S+", str(self.key)):
            # It is not quoted, since it may be a secret that was put here by mistake.
            raise RuleError(
                "a key is a URI, such as local-kms://orders or aws-kms://arn:aws:kms:..."
            )
        if self.algorithm not in get_args(Algorithm):
            known = ", ".join(get_args(Algorithm))
            raise RuleError(f"unknown algorithm {self.algorithm!r:.80}; use one of {known}")
        if type(self.expiry_days) is not int or not 0 <= self.expiry_days < 2**31:
            raise RuleError("expiry_days must be a whole number of days, or 0 for no rotation")
        if self.name is not None:
            _check_name(self.name)

    def _as_json(self, rule_type: str, default_name: str) -> dict[str, Any]:
        params = {KEK_NAME: self.kek_name or _as_name(self.key or ""), ALGORITHM: self.algorithm}
        if self.key:
            params[KMS_TYPE], _, params[KMS_KEY_ID] = self.key.partition("://")
        if self.expiry_days:
            params[EXPIRY_DAYS] = str(self.expiry_days)
        name = self.name or default_name
        return _rule(name, "TRANSFORM", "WRITEREAD", rule_type, self.disabled) | {"params": params}


@dataclass(frozen=True)
class Encrypt(_Encryption):
    """Encrypts each field that has one of `tags`. Its default name is like `encrypt-PII`."""

    tags: Sequence[str]
    listed_in: ClassVar[str] = "domainRules"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "tags", tuple(tag_names(self.tags)))
        if not self.tags:
            raise RuleError("Encrypt needs a tag. To encrypt everything, use EncryptPayload.")

    def as_json(self) -> dict[str, Any]:
        name = _as_name("-".join(["encrypt", *self.tags]))
        if self.name is None and len(name) > _NAME_LENGTH:
            raise RuleError("these tags are too long to name the rule after; give it a name=")
        return self._as_json("ENCRYPT", name) | {"tags": list(self.tags)}


@dataclass(frozen=True, kw_only=True)
class EncryptPayload(_Encryption):
    """Encrypts the whole body of a message. Its default name is `encrypt-payload`."""

    listed_in: ClassVar[str] = "encodingRules"

    def as_json(self) -> dict[str, Any]:
        return self._as_json("ENCRYPT_PAYLOAD", "encrypt-payload")


@dataclass(frozen=True)
class Condition:
    """A CEL expression over `message`, which must be true of each message that is written.

    With `tags`, it is over the `value` of each field that has one of them. With `on_read`,
    consumers check it too.
    """

    name: str
    expr: str
    _: KW_ONLY
    tags: Sequence[str] = ()
    on_read: bool = False
    disabled: bool = False
    listed_in: ClassVar[str] = "domainRules"

    def __post_init__(self) -> None:
        _check_name(self.name)
        object.__setattr__(self, "tags", tuple(tag_names(self.tags)))
        if not (isinstance(self.expr, str) and self.expr.strip()):
            raise RuleError("a condition needs a CEL expression, such as 'message.total >= 0'")

    def as_json(self) -> dict[str, Any]:
        mode = "WRITEREAD" if self.on_read else "WRITE"
        rule = _rule(
            self.name, "CONDITION", mode, "CEL_FIELD" if self.tags else "CEL", self.disabled
        )
        return rule | {"expr": self.expr} | ({"tags": list(self.tags)} if self.tags else {})


DeclaredRule = Encrypt | EncryptPayload | Condition


def tag_names(given: Iterable[str]) -> list[str]:
    """Sorted. A string is one tag."""
    tags = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(each, str) and each and each == each.strip() for each in tags):
        raise RuleError(f"tags are names, such as ['PII'], not {given!r:.200}")
    return sorted(set(tags))


def _rule(name: str, kind: str, mode: str, rule_type: str, disabled: bool) -> dict[str, Any]:
    rule = {"name": name, "kind": kind, "mode": mode, "type": rule_type}
    return rule | {"disabled": bool(disabled)}


def _as_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text)


def _check_name(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[^\W\d][\w-]{0,63}", name)):
        raise RuleError(
            f"a rule's name starts with a letter, and has up to {_NAME_LENGTH} letters, digits, "
            f"'_' or '-', unlike {name!r:.100}"
        )
