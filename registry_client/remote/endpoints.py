"""Parses a registry's URLs. No password appears in an error or a repr."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

import httpx2

from wiretag.registry_client.remote.credentials import basic_authorization
from wiretag.serdes.errors import RegistryError

_URL = re.compile(
    r"(?P<scheme>https?://)(?:(?P<login>[^/?#]*)@)?(?P<place>[^@?#,\s]+?)"
    r"(?:/contexts/(?P<context>\.[\w.-]*))?/*",
    re.IGNORECASE,
)


@dataclass
class Endpoint:
    """One of a registry's URLs, without the credentials and the context that came in it."""

    url: str
    authorization: str | None = field(repr=False)
    not_before: float = 0
    """When its last Retry-After ends, on the monotonic clock."""


def parse_urls(texts: Sequence[str], context: str | None) -> tuple[list[Endpoint], str]:
    """A text may hold several, with commas between them, and each may end in /contexts/.name."""
    urls = [url for text in texts for url in re.split(r"(?i),\s*(?=https?://|$)", text) if url]
    parsed = [_endpoint(url) for url in urls]
    contexts = {named or context or "." for _, named in parsed}
    if len(contexts) > 1 or context not in (None, *contexts):
        raise RegistryError("the URLs and context= must all name the same context")
    return [endpoint for endpoint, _ in parsed], contexts.pop()


def _endpoint(text: str) -> tuple[Endpoint, str | None]:
    parts = _URL.fullmatch(text.strip())
    if parts is None or not _is_address(parts["scheme"] + parts["place"]):
        raise RegistryError(
            "a registry's URL must look like https://user:password@host:8081/path, with no query. "
            "In a user or password, write / ? # as %2F %3F %23, or pass basic_auth instead."
        )
    authorization = None
    if parts["login"]:
        user, _, password = parts["login"].partition(":")
        authorization = basic_authorization(
            unquote_to_bytes(f"{user}:{password}".encode(errors="replace"))
        )
    return Endpoint(parts["scheme"].lower() + parts["place"], authorization), parts["context"]


def _is_address(url: str) -> bool:
    try:
        parsed = httpx2.URL(url)
        return bool(parsed.host) and 0 <= (parsed.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        return False
