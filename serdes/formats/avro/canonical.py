"""Avro's parsing canonical form, and its CRC-64-AVRO fingerprint."""

import json
from collections.abc import Iterator
from functools import cache

from wiretag.serdes.formats.avro.model import Collection, Enum, Fixed, Named, Record, Type, Union

_POLYNOMIAL = 0xC15D213AA4D7A795


def canonical_form(root: Type) -> str:
    return json.dumps(_reduced(root, set()), separators=(",", ":"), ensure_ascii=False)


def annotations(node: object, field: str = "") -> Iterator[str]:
    """The logical types and scales in a schema's JSON, which the canonical form leaves out."""
    if isinstance(node, list):
        for each in node:
            yield from annotations(each, field)
    elif isinstance(node, dict) and not isinstance(node.get("fields"), list):
        if meaning := node.get("logicalType") or node.get("connect.name"):
            yield f"{field} {meaning} {node.get('scale', 0)}"
        yield from annotations([node.get(key) for key in ("type", "items", "values")], field)
    elif isinstance(node, dict):
        for each in node["fields"]:
            yield from annotations(each["type"], each["name"])


def fingerprint(canonical: str) -> int:
    """Signed, as Java gives it."""
    crc = _POLYNOMIAL
    for byte in canonical.encode(errors="surrogatepass"):
        crc = crc >> 8 ^ _remainder((crc ^ byte) & 0xFF)
    return crc - (crc >> 63 << 64)


@cache
def _remainder(byte: int) -> int:
    for _ in range(8):
        byte = byte >> 1 ^ (_POLYNOMIAL if byte & 1 else 0)
    return byte


def _reduced(kind: Type, defined: set[str]) -> object:
    if isinstance(kind, Union):
        return [_reduced(branch, defined) for branch in kind.branches]
    if isinstance(kind, Collection):
        key = "items" if kind.kind == "array" else "values"
        return {"type": kind.kind, key: _reduced(kind.item, defined)}
    if not isinstance(kind, Named) or kind.name in defined:
        return kind.label
    defined.add(kind.name)
    node: dict[str, object] = {"name": kind.name, "type": kind.kind}
    if isinstance(kind, Record):
        node["fields"] = [
            {"name": each.name, "type": _reduced(each.type, defined)} for each in kind.fields
        ]
    elif isinstance(kind, Enum):
        node["symbols"] = kind.symbols
    elif isinstance(kind, Fixed):
        node["size"] = kind.size
    return node
