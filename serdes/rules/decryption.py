"""Finds the data key that opens a ciphertext.

A key belongs to a subject, and a message does not say which. Its topic suggests one, but a dead
letter or a mirrored message was written to another. So the keys of every subject that has the
schema id are tried, which is safe: a wrong key cannot authenticate a ciphertext.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from time import monotonic

from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.errors import DecodeError, RuleError
from wiretag.serdes.rules.key_ring import DataKey, KeyRing, KeySettings
from wiretag.serdes.transforms.transform import KeyNotCached

VERSION_LENGTH = 5
_FRESH_SECONDS = 1.0


@dataclass
class _Search:
    """What the subjects were found to have of one version."""

    keys: list[DataKey]
    asked_all: bool = False
    """Whether all of them were asked, and not only the likely ones."""
    ended_at: float = 0.0
    newest_keys: Sequence[DataKey | None] = ()
    """The latest key of each subject that the message may be from, and that lacks the version."""
    refusal: RuleError | None = None


class Decryptor:
    """For one rule, one schema id and one topic. `subjects` blocks, and lists those with the id."""

    def __init__(
        self,
        ring: KeyRing,
        settings: KeySettings,
        likely: Sequence[str],
        subjects: Callable[[], Sequence[str]],
    ) -> None:
        self._ring, self._settings, self._likely, self._subjects = ring, settings, likely, subjects
        self._is_rotated = bool(settings.expiry_days)
        self._searches: dict[int, _Search] = {}

    def decrypt(self, data: bytes) -> bytes:
        """Raises `KeyNotCached` where it would have to ask the registry or the KMS."""
        version = 1
        if self._is_rotated:  # With the byte 00 before it, which nothing else would check.
            version, data = int.from_bytes(data[:VERSION_LENGTH]), data[VERSION_LENGTH:]
            if not (data and 0 < version < 2**31):
                raise self.altered()
        if (search := self._searches.get(version)) is not None:
            for key in search.keys:
                if (plain := key.cipher.decrypt(data)) is not None:
                    return plain
            if search.asked_all and monotonic() < search.ended_at + _FRESH_SECONDS:
                raise self._failure(search, version, data)
        raise KeyNotCached(
            (self, version), partial(self._search, version, asked_all=search is not None)
        )

    def has_key(self) -> bool:
        """Blocks. False if the key is refused, or is not there."""
        if self._ring.has_kms:
            with suppress(RuleError):
                latest = partial(self._ring.for_reading, self._settings, version="latest")
                return any(map(latest, self._likely)) or any(map(latest, self._subjects()))
        return False

    def altered(self) -> DecodeError:
        return DecodeError(
            f"the rule {self._settings.rule!r:.80} cannot decrypt it: it has been altered, or was "
            "not encrypted with that rule's key"
        )

    def _search(self, version: int, *, asked_all: bool) -> None:
        with_id, search = self._subjects() if asked_all else (), _Search([], asked_all)
        keyless = []
        for subject in dict.fromkeys([*self._likely, *with_id]):
            try:
                if key := self._ring.for_reading(self._settings, subject, version):
                    search.keys.append(key)
                else:
                    keyless.append(subject)
            except RuleError as refusal:  # Another subject's key may yet open it.
                search.refusal = refusal
        if asked_all and not search.refusal:
            sources = [each for each in with_id if each in self._likely] or with_id
            latest = partial(self._ring.for_reading, self._settings, version="latest")
            search.newest_keys = [latest(each) for each in sources if each in keyless]
        search.ended_at = monotonic()
        remember(self._searches, version, search)

    def _failure(self, search: _Search, version: int, data: bytes) -> Exception:
        """A message is called bad only if no key that could be missing would explain it."""
        if search.refusal is not None:
            return RuleError(str(search.refusal))
        cached = (key for each in self._searches.copy().values() for key in each.keys)
        known = filter(None, [*search.newest_keys, *cached])
        # The very next version may not have reached this replica of the registry yet.
        may_be_missing = any(
            each is None or version <= each.version + 1 for each in search.newest_keys
        )
        is_certain = bool(search.keys or search.newest_keys) and not may_be_missing
        if is_certain or any(each.cipher.decrypt(data) is not None for each in known):
            return self.altered()
        return RuleError(
            f"cannot run the rule {self._settings.rule!r:.80}: the registry has no version "
            f"{version} of the data key under {self._settings.kek_name!r}, for the subject that "
            "wrote the message. Check that it is the producer's registry, with its keys."
        )
