"""The classes whose values are written as their own text: URLs, IP addresses and paths."""

from collections.abc import Iterator
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any

from wiretag.serdes.errors import EncodeError

_STANDARD = (IPv4Address, IPv6Address, IPv4Network, IPv6Network, PurePath)
_PYDANTICS = {
    *("_BaseUrl", "_BaseMultiHostUrl", "Url", "MultiHostUrl"),
    *("IPvAnyAddress", "IPvAnyInterface", "IPvAnyNetwork"),
}


@lru_cache(maxsize=1000)
def is_text_type(cls: Any) -> bool:
    return issubclass(cls, _STANDARD) or any(
        each.__name__ in _PYDANTICS and each.__module__.startswith("pydantic")
        for each in cls.__mro__
    )


def from_text(text: str, cls: Any) -> Any:
    try:
        return cls(text)
    except ValueError:
        raise EncodeError(f"the text is not a {cls.__name__}") from None


def integer_from_text(text: str) -> int:
    """Of a map's key. Only as `str` spells it, so that two keys never become one."""
    if str(number := from_text(text, int)) != text:
        raise EncodeError("the text is not an integer")
    return int(number)


def example_texts(cls: type) -> Iterator[str]:
    """For samples. The hosts and addresses are those that are reserved for documentation."""
    schemes = getattr(getattr(cls, "_constraints", None), "allowed_schemes", None) or ["https"]
    for n in range(1, 50):
        if issubclass(cls, PurePath):
            yield f"data/{n}"
        elif not (name := _ip_name(cls)):
            yield f"{schemes[0]}://{'' if schemes[0] == 'file' else 'example.org'}/{n}"
        else:
            yield from [] if "6" in name else [f"192.0.2.{n}{'/32' * ('Address' not in name)}"]
            yield from [] if "4" in name else [f"2001:db8::{n}{'/128' * ('Address' not in name)}"]


def _ip_name(cls: type) -> str:
    return next((each.__name__ for each in cls.__mro__ if each.__name__.startswith("IPv")), "")
