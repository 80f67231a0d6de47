"""Normalises a schema's JSON, since Java and its registries reprint the schemas that they store.

Embedded ids derive from the result, so it must never change.
"""

from typing import Any

from wiretag.serdes.formats.avro.model import PRIMITIVES
from wiretag.serdes.formats.avro.parse import qualified


def respelled(node: Any, namespace: str = "") -> Any:
    """For a valid schema. Names are as short as they can be, and the implicit is left out."""
    if isinstance(node, str):
        return _shortened(node, namespace)
    if isinstance(node, list):
        return [respelled(branch, namespace) for branch in node]
    if len(node) == 1:
        return respelled(node["type"], namespace)
    node, kind = dict(node), node["type"]
    if kind in ("record", "error", "enum", "fixed"):
        namespace = _rename(node, namespace)
    if kind in ("record", "error"):
        node["fields"] = [_field(dict(each), namespace) for each in node["fields"]]
    elif part := {"array": "items", "map": "values"}.get(kind):
        node[part] = respelled(node[part], namespace)
    return node


def _rename(node: dict[str, Any], outer: str) -> str:
    """Returns the type's own namespace."""
    given = node.pop("namespace", None)
    name = qualified(node["name"], outer if given is None else given)
    namespace, _, node["name"] = name.rpartition(".")
    if namespace != outer:
        node["namespace"] = namespace
    if aliases := node.pop("aliases", None):
        node["aliases"] = sorted({_shortened(alias, namespace) for alias in aliases})
    return namespace


def _field(field: dict[str, Any], namespace: str) -> dict[str, Any]:
    field["type"] = respelled(field["type"], namespace)
    if field.get("order") == "ascending":
        del field["order"]
    if field.get("aliases") == []:
        del field["aliases"]
    default = field.get("default")
    if field["type"] in ("float", "double") and type(default) is int and abs(default) < 2**24:
        field["default"] = float(default)
    return field


def _shortened(name: str, namespace: str) -> str:
    space, _, short = name.rpartition(".")
    return short if space and space == namespace and short not in PRIMITIVES else name
