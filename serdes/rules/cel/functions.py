"""The functions that Confluent adds to CEL, as far as its clients agree on what they do."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from ipaddress import IPv4Address, IPv6Address
from typing import Any

from wiretag.serdes.rules.cel.descriptors import CONFLUENTS_DECIMAL, DECIMAL
from wiretag.serdes.rules.cel.engine import cel
from wiretag.serdes.rules.cel.values import EXACT, to_cel

_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_HOSTNAME = re.compile(rf"(?:{_LABEL}\.)*(?![0-9]+\.?\Z){_LABEL}\.?")
_MAILBOX = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,9})?")


def _is_hostname(text: str) -> bool:
    return len(text) <= 253 and bool(_HOSTNAME.fullmatch(text))


def _is_email(text: str) -> bool:
    mailbox, _, host = text.partition("@")
    return len(text) <= 254 and bool(_MAILBOX.fullmatch(mailbox)) and _is_hostname(host)


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def parses(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return parses


def _number(given: Any) -> Decimal:
    if isinstance(given, str | int | float):
        if not _NUMBER.fullmatch(str(given)):
            raise ValueError
        return Decimal(str(given))
    if given.DESCRIPTOR.full_name == CONFLUENTS_DECIMAL:
        return EXACT.scaleb(int.from_bytes(given.value, signed=True), -given.scale)
    if given.DESCRIPTOR.full_name == DECIMAL:
        return Decimal(given.text)
    raise TypeError


def _on_decimals(function: Callable[..., object]) -> Callable[..., Any]:
    return lambda *given: to_cel(function(*map(_number, given)))


_TESTS_OF_TEXT: dict[str, Callable[[str], bool]] = {
    "isEmail": _is_email,
    "isHostname": _is_hostname,
    "isIpv4": _parses(IPv4Address),
    "isIpv6": _parses(IPv6Address),
    "isUuid": lambda text: bool(_UUID.fullmatch(text)),
}
_DECIMAL = cel.Type(DECIMAL)
_OF_DECIMALS: dict[str, tuple[int, cel.Type, Callable[..., object]]] = {
    **{
        name: (2, cel.Type.BOOL, getattr(operator, name)) for name in ("eq", "lt", "le", "gt", "ge")
    },
    "add": (2, _DECIMAL, EXACT.add),
    "sub": (2, _DECIMAL, EXACT.subtract),
    "mul": (2, _DECIMAL, EXACT.multiply),
    "greatest": (2, _DECIMAL, max),
    "least": (2, _DECIMAL, min),
    "neg": (1, _DECIMAL, EXACT.minus),
    "abs": (1, _DECIMAL, EXACT.abs),
    "sign": (1, cel.Type.INT, lambda number: int(EXACT.compare(number, 0))),
}


def functions(*, for_checking: bool) -> list[cel.FunctionDecl]:
    """A check takes a decimal of any type, since `static_types` has several."""
    decimal = cel.Type.DYN if for_checking else _DECIMAL
    sources = (
        [cel.Type.DYN]
        if for_checking
        else [decimal, cel.Type.STRING, cel.Type.INT, cel.Type.UINT, cel.Type.DOUBLE]
    )
    convert = _on_decimals(lambda number: number)
    overloads = {
        "decimal": [
            cel.Overload(f"decimal_{place}", _DECIMAL, [each], False, convert)
            for place, each in enumerate(sources)
        ]
    }
    for name, test in _TESTS_OF_TEXT.items():
        overloads[name] = [cel.Overload(name, cel.Type.BOOL, [cel.Type.STRING], True, test)]
    for name, (count, result, function) in _OF_DECIMALS.items():
        overload = cel.Overload(
            f"decimals_{name}", result, [decimal] * count, False, _on_decimals(function)
        )
        overloads[f"decimals.{name}"] = [overload]
    return [cel.FunctionDecl(name, listed) for name, listed in overloads.items()]
