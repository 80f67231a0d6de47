"""Reads a registry's settings from the variables that the `wiretag` command reads."""

import os
from typing import Any

from wiretag.serdes.errors import RegistryError

_SUFFIXES = {
    "context": "CONTEXT",
    "basic_auth": "AUTH",
    "token": "TOKEN",
    "ca_file": "CA",
    "cert_file": "CERT",
    "key_file": "KEY",
    "key_password": "KEY_PASSWORD",
}
# An argument also displaces the variables that would contradict it.
_DISPLACED_BY = {"basic_auth": "token", "token": "basic_auth", "key_file": "cert_file"}


def with_variables(given: dict[str, Any]) -> dict[str, Any]:
    """`given`, with the environment's value for each setting that is None."""
    settings = dict(given)
    for name, suffix in _SUFFIXES.items():
        text = os.environ.get(f"WIRETAG_REGISTRY_{suffix}")
        if text and given[name] is None and given[_DISPLACED_BY.get(name, name)] is None:
            settings[name] = _login(text) if name == "basic_auth" else text
    return settings


def _login(text: str) -> tuple[str, str]:
    user, colon, password = text.partition(":")
    if not colon:
        raise RegistryError("WIRETAG_REGISTRY_AUTH is written USER:PASSWORD")
    return user, password
