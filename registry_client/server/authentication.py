"""Authenticates requests to the registry server."""

import base64
import hashlib
import hmac
import ipaddress
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from wiretag.registry_client.store import Refused


class Authenticator:
    """Checks a request against the credentials: `user:password` pairs, or bearer tokens.

    With no credentials, only local programs are let in, unless it is `open_to_anyone`.
    """

    def __init__(self, credentials: Iterable[str] = (), *, open_to_anyone: bool = False) -> None:
        # Hashed, so that a comparison's time does not even show their length.
        self._hashes = [hashlib.sha256(each.encode()).digest() for each in credentials]
        self.local_only = not (self._hashes or open_to_anyone)

    def check(self, headers: Mapping[str, str]) -> None:
        # A page on any site can make a browser send requests to loopback. Those that could change
        # something carry an Origin. To read an answer, the page must point its own name here.
        if "origin" in headers:
            raise Refused(403, "this registry rejects requests from web pages (with an Origin)")
        if self.local_only and not _is_local(headers.get("host", "")):
            raise Refused(
                403,
                "without a credential, this registry answers only as localhost or a loopback "
                "address. Give wiretag serve a credential to reach it by another name.",
            )
        if self._hashes:
            given = hashlib.sha256(_credential(headers.get("authorization", ""))).digest()
            if not sum(hmac.compare_digest(given, each) for each in self._hashes):
                raise Refused(401, "this registry needs a valid credential")


def _credential(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(value)
    except ValueError:
        return b""
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
