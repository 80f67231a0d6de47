"""Gets data keys from the registry, makes those that are missing, and has the KMS unwrap them."""

import logging
from collections.abc import Callable
from importlib import import_module
from time import time
from typing import TYPE_CHECKING, Literal, NamedTuple, cast, get_args

from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.errors import (
    KmsUnavailable,
    MissingExtra,
    RegistryError,
    RegistryUnavailable,
    RuleError,
)
from wiretag.serdes.key_store import Algorithm, Dek, Kek, Kms
from wiretag.serdes.rules.rule_sets import Rule
from wiretag.serdes.schema_source import SchemaSource

if TYPE_CHECKING:
    from wiretag.serdes.rules.ciphers import Cipher

_DAY = 24 * 3600
_ALTERNATES = "encrypt.alternate.kms.key.ids"


class KeySettings(NamedTuple):
    """What an encryption rule says of its keys."""

    rule: str
    kek_name: str
    kms_type: str | None
    kms_key_id: str | None
    algorithm: Algorithm
    expiry_days: int
    """Above 0, keys are rotated, and ciphertext starts with its key's version."""

    @classmethod
    def of(cls, rule: Rule) -> "KeySettings":
        said = rule.params.get
        name, days = said("encrypt.kek.name"), said("encrypt.dek.expiry.days", "0")
        algorithm = cast(Algorithm, said("encrypt.dek.algorithm", "AES256_GCM"))
        if not name:
            raise RuleError(f"the rule {rule.name!r:.80} has no encrypt.kek.name")
        if algorithm not in get_args(Algorithm):
            raise RuleError(
                f"the rule {rule.name!r:.80} has an unknown algorithm, {algorithm!r:.40}"
            )
        if not (days.isascii() and days.isdecimal() and len(days) < 10):
            raise RuleError(f"the rule {rule.name!r:.80} has an expiry that is no number of days")
        kms = said("encrypt.kms.type"), said("encrypt.kms.key.id")
        return cls(rule.name, name, *kms, algorithm, int(days))


class DataKey(NamedTuple):
    """One version of a subject's key, ready for use."""

    version: int
    cipher: "Cipher"
    created: float

    def has_expired(self, settings: KeySettings) -> bool:
        return bool(settings.expiry_days) and time() > self.created + settings.expiry_days * _DAY


class KeyRing:
    """One serde's keys. Its methods block. It keeps `limits.cache_entries` of them, unwrapped."""

    def __init__(self, registry: SchemaSource, kms: Kms | None) -> None:
        if kms is not None and not all(callable(getattr(kms, e, None)) for e in ("wrap", "unwrap")):
            raise TypeError("kms= takes LocalKms(secret), AwsKms(), or an object like them")
        self.has_kms = kms is not None
        self._registry, self._kms = registry, kms
        self._unwrapped: dict[Dek, DataKey] = {}

    def for_reading(
        self, settings: KeySettings, subject: str, version: int | Literal["latest"]
    ) -> DataKey | None:
        """None if the subject has no such key."""
        keys, name = self._registry.keys, settings.kek_name
        if (dek := keys.dek(name, subject, settings.algorithm, version, deleted=True)) is None:
            return None
        if known := self._unwrapped.get(dek):
            return known
        if (kek := keys.kek(name, subject, deleted=True)) is None:
            raise RuleError(f"{_of(settings)}: the registry has no key {name!r}")
        return self._opened(settings, _checked(settings, kek), dek)

    def for_writing(self, settings: KeySettings, subject: str) -> DataKey:
        """Makes the subject's first key, or its next one once the latest has expired."""
        kek = self._kek(settings, subject)
        if (dek := self._newest(settings, subject)) is None:
            return self._made(settings, kek, subject, 1)
        key = self._opened(settings, kek, dek)
        if not key.has_expired(settings):
            return key
        try:
            return self._made(settings, kek, subject, dek.version + 1)
        except (RegistryError, RuleError) as error:
            # Messages are as safe as they were a minute ago, so that is no reason to stop.
            logging.getLogger("wiretag.registry").warning(
                "The key of subject %r has expired, and is still used: %s", subject, error
            )
            return key

    def _newest(self, settings: KeySettings, subject: str) -> Dek | None:
        version: Literal["latest", 1] = "latest" if settings.expiry_days else 1
        return self._registry.keys.dek(settings.kek_name, subject, settings.algorithm, version)

    def _kek(self, settings: KeySettings, subject: str) -> Kek:
        keys, name = self._registry.keys, settings.kek_name
        if (kek := keys.kek(name, subject)) is None:
            if not (settings.kms_type and settings.kms_key_id):
                raise RuleError(f"{_of(settings)}: the registry has no key {name!r}")
            kek = Kek(name, settings.kms_type, settings.kms_key_id)
            self._service(settings, kek)  # Without one, nothing is left behind.
            if not keys.add_kek(kek, subject) and (kek := keys.kek(name, subject)) is None:
                raise _not_there(settings, keys.kek(name, subject, deleted=True))
        return _checked(settings, kek)

    def _made(self, settings: KeySettings, kek: Kek, subject: str, version: int) -> DataKey:
        """Of writers that make one at the same time, all use the one that the registry kept."""
        keys, wrapped = self._registry.keys, None
        if not kek.shared:
            wrap = self._service(settings, kek).wrap
            _require_extra()
            from wiretag.serdes.rules.ciphers import new_key

            wrapped = _through_kms(settings, kek, wrap, new_key(settings.algorithm))
        keys.add_dek(Dek(kek.name, subject, version, settings.algorithm, wrapped))
        place = kek.name, subject, settings.algorithm, version
        if (dek := keys.dek(*place)) is None:
            raise _not_there(settings, keys.dek(*place, deleted=True))
        return self._opened(settings, kek, dek)

    def _opened(self, settings: KeySettings, kek: Kek, dek: Dek) -> DataKey:
        if known := self._unwrapped.get(dek):
            return known
        _require_extra()
        from wiretag.serdes.rules.ciphers import cipher_for

        material = dek.unwrapped or _through_kms(
            settings, kek, self._service(settings, kek).unwrap, dek.wrapped or b""
        )
        try:
            cipher = cipher_for(settings.algorithm, material)
        except RuleError as error:
            raise RuleError(f"{_of(settings)}: the KMS gave a data key, but {error}") from None
        return remember(self._unwrapped, dek, DataKey(dek.version, cipher, dek.created_ms / 1000))

    def _service(self, settings: KeySettings, kek: Kek) -> Kms:
        if self._kms is None:
            raise RuleError(
                f"{_of(settings)}: it needs the key {kek.uri}. Pass kms=, such as LocalKms(secret) "
                "or AwsKms() from wiretag.encryption."
            )
        return self._kms


def _require_extra() -> None:
    """Not on import, since a reader that lacks the encrypted fields needs none."""
    try:
        import_module("cryptography")
    except ModuleNotFoundError as error:
        raise MissingExtra.of("An encryption rule", "encryption", error) from None


def _through_kms(
    settings: KeySettings, kek: Kek, call: Callable[[str, bytes], bytes], data: bytes
) -> bytes:
    """Another library's error is not quoted or chained, since it may show a key."""
    others = filter(None, map(str.strip, kek.kms_props.get(_ALTERNATES, "").split(",")))
    outage, reason = None, ""
    for uri in (kek.uri, *(f"{kek.kms_type}://{each}" for each in others)):
        try:
            if isinstance(result := call(uri, data), bytes) and result:
                return result
            reason = f"the KMS returned {type(result).__name__} for {uri}, and not a key"
        except KmsUnavailable as error:
            outage = error
        except MissingExtra:
            raise
        except (ConnectionError, TimeoutError) as error:
            outage = KmsUnavailable(f"the KMS for {uri} raised {type(error).__name__}")
        except RuleError as error:
            reason = str(error)
        except Exception as error:
            reason = f"the KMS raised {type(error).__name__} for {uri}"
    raise outage or RuleError(f"{_of(settings)}: {reason}")


def _checked(settings: KeySettings, kek: Kek) -> Kek:
    wanted = settings.kms_type or kek.kms_type, settings.kms_key_id or kek.kms_key_id
    if wanted != (kek.kms_type, kek.kms_key_id):
        raise RuleError(
            f"{_of(settings)}: it names {'://'.join(wanted)}, but the registry's key {kek.name!r} "
            f"is {kek.uri}. Give the rule another key name."
        )
    return kek


def _not_there(settings: KeySettings, deleted: object) -> Exception:
    if deleted:
        return RuleError(f"{_of(settings)}: its key was deleted. Restore it, or name another.")
    return RegistryUnavailable("the registry cannot find a key that it has. A replica may lag.")


def _of(settings: KeySettings) -> str:
    return f"cannot run the rule {settings.rule!r:.80}"
