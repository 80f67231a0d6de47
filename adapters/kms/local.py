"""`LocalKms`: a key encryption key that is derived from a secret."""

import os

from wiretag.serdes.errors import MissingExtra, RuleError

_PREFIX = "local-kms://"
_NONCE_BYTES = 12


class LocalKms:
    """For `local-kms://` keys, as Confluent's clients with that `secret`.

    Every such key is the same one, whatever its name. The secret is not stretched, so use a long
    random one.
    """

    def __init__(self, secret: str) -> None:
        if not (isinstance(secret, str) and secret):
            raise RuleError("the secret of a LocalKms must be a string, and not an empty one")
        try:
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM
            from cryptography.hazmat.primitives.hashes import SHA256
            from cryptography.hazmat.primitives.kdf.hkdf import HKDF
        except ImportError as error:
            raise MissingExtra.of("LocalKms", "encryption", error) from error
        derive = HKDF(SHA256(), 16, salt=None, info=None).derive
        self._cipher = AESGCM(derive(secret.encode(errors="surrogateescape")))

    def wrap(self, key: str, data: bytes, /) -> bytes:
        _check(key)
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, None)

    def unwrap(self, key: str, wrapped: bytes, /) -> bytes:
        from cryptography.exceptions import InvalidTag

        _check(key)
        try:
            return self._cipher.decrypt(wrapped[:_NONCE_BYTES], wrapped[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            raise RuleError(
                f"this LocalKms cannot unwrap a data key of {key!r:.200}. Give it the secret that "
                "the first producer had."
            ) from None

    def __repr__(self) -> str:
        return "LocalKms(...)"


def _check(key: str) -> None:
    """A local secret must not stand in for a key that the rule puts in a real service."""
    if not key.startswith(_PREFIX):
        raise RuleError(f"LocalKms has only {_PREFIX} keys. Pass a kms= that has {key!r:.200}.")
