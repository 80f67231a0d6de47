"""The three algorithms, with keys and ciphertext laid out as Confluent's clients have them."""

from os import urandom
from typing import Protocol

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from cryptography.hazmat.primitives.constant_time import bytes_eq

from wiretag.serdes.errors import RuleError
from wiretag.serdes.key_store import Algorithm

# A data key is a Protobuf message with one field. Its start gives that field's number and length.
_KEY_STARTS = {"AES128_GCM": b"\x1a\x10", "AES256_GCM": b"\x1a\x20", "AES256_SIV": b"\x12\x40"}
_NONCE, _TAG = 12, 16


class Cipher(Protocol):
    """Authenticated encryption under one data key."""

    def encrypt(self, data: bytes) -> bytes: ...

    def decrypt(self, data: bytes) -> bytes | None:
        """None unless this key made exactly these bytes."""


def new_key(algorithm: Algorithm) -> bytes:
    start = _KEY_STARTS[algorithm]
    return start + urandom(start[1])


def cipher_for(algorithm: Algorithm, key: bytes) -> Cipher:
    start = _KEY_STARTS[algorithm]
    if not key.startswith(start) or len(key) != len(start) + start[1]:
        raise RuleError(f"it is not a key for {algorithm}")
    return (_Siv if algorithm == "AES256_SIV" else _Gcm)(key[len(start) :])


class _Gcm:
    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def encrypt(self, data: bytes) -> bytes:
        nonce = urandom(_NONCE)
        return nonce + self._aes.encrypt(nonce, data, None)

    def decrypt(self, data: bytes) -> bytes | None:
        if len(data) < _NONCE + _TAG:
            return None
        try:
            return self._aes.decrypt(data[:_NONCE], data[_NONCE:], None)
        except InvalidTag:
            return None


class _Siv:
    def __init__(self, key: bytes) -> None:
        self._aes, self._of_nothing = AESSIV(key), _siv_of_nothing(key[: len(key) // 2])

    def encrypt(self, data: bytes) -> bytes:
        return self._aes.encrypt(data, [b""]) if data else self._of_nothing

    def decrypt(self, data: bytes) -> bytes | None:
        if len(data) <= _TAG:
            return b"" if bytes_eq(data, self._of_nothing) else None
        try:
            return self._aes.decrypt(data, [b""])
        except InvalidTag:
            return None


def _siv_of_nothing(mac_key: bytes) -> bytes:
    """RFC 5297's S2V of one empty item and an empty plaintext, which most OpenSSLs refuse."""

    def mac(data: bytes) -> int:
        cmac = CMAC(AES(mac_key))
        cmac.update(data)
        return int.from_bytes(cmac.finalize())

    def doubled(block: int) -> int:
        return (block << 1) % 2**128 ^ 0x87 * (block >> 127)

    padded_nothing = 1 << 127
    last = doubled(doubled(mac(bytes(16))) ^ mac(b"")) ^ padded_nothing
    return mac(last.to_bytes(16)).to_bytes(16)
