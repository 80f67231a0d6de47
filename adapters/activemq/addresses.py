"""Brokers' URLs and destinations' names. Errors never show a URL, since it has a password."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ssl import SSLContext
from typing import Self
from urllib.parse import unquote, urlsplit

from wiretag.serdes.errors import BrokerError

QUEUE, TOPIC = "/queue/", "/topic/"

_PORTS = {"stomp": 61613, "stomp+ssl": 61614}
# The broker would trim spaces, and take the others for a list, a wildcard or options.
_NAME = re.compile(r"(/queue/|/topic/|(?!/))((?! )[^,*>?]+(?<! ))")


@dataclass(frozen=True)
class Server:
    """A broker's STOMP connector, and how to log in to it."""

    host: str
    port: int
    ssl: SSLContext | bool
    login: dict[str, str] = field(repr=False)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def parse(cls, url: str, ssl: SSLContext | None = None) -> Self:
        with suppress(ValueError):
            parts = urlsplit(url)
            is_whole = not (parts.path.strip("/") or parts.query or parts.fragment)
            if parts.scheme in _PORTS and parts.hostname and is_whole:
                if ssl is not None and parts.scheme == "stomp":
                    raise BrokerError("ssl= needs a URL that starts with stomp+ssl://")
                given = {"login": parts.username, "passcode": parts.password}
                login = {name: unquote(each) for name, each in given.items() if each is not None}
                host, port = (
                    parts.hostname.encode("idna").decode(),
                    parts.port or _PORTS[parts.scheme],
                )
                return cls(host, port, ssl or parts.scheme != "stomp", login)
        raise BrokerError(
            "ActiveMQ's URL is stomp://USER:PASSWORD@HOST:PORT or stomp+ssl://..., "
            "with any / ? # or @ inside a part percent-encoded"
        )


def servers(urls: str | Sequence[str], ssl: SSLContext | None) -> list[Server]:
    return [Server.parse(each, ssl) for each in ([urls] if isinstance(urls, str) else urls or [""])]


def destination(name: str) -> str:
    """The name as STOMP has it. One with no prefix is a queue's."""
    if not (isinstance(name, str) and name.isprintable() and (found := _NAME.fullmatch(name))):
        raise BrokerError(
            f"{name!r:.200} does not name one queue or topic. Write NAME for a queue or "
            "/topic/NAME, with none of , * > ? and no space at either end."
        )
    return (found[1] or QUEUE) + found[2]
