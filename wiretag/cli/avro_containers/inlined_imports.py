"""An Avro schema with its imports written into it, since a container has only one document."""

import json
from typing import Any

from wiretag.serdes.formats.avro.model import PRIMITIVES
from wiretag.serdes.formats.avro.parse import qualified
from wiretag.serdes.schema import Schema

_NAMED = ("record", "error", "enum", "fixed")
_PARTS = {"array": "items", "map": "values"}


def standalone(schema: Schema) -> Any:
    if not schema.imports:
        return json.loads(schema.text)
    definitions: dict[str, Any] = {}
    seen: set[Schema] = set()

    def collect(document: Schema) -> Any:
        for each in document.imports.values():
            if each not in seen:
                seen.add(each)
                collect(each)
        return _by_name(json.loads(document.text), "", definitions)

    return _defined_once(collect(schema), definitions)


def _by_name(node: Any, namespace: str, definitions: dict[str, Any]) -> Any:
    """`node`, with a full name for each named type. Their definitions are set aside."""
    if isinstance(node, list):
        return [_by_name(each, namespace, definitions) for each in node]
    kind = node if isinstance(node, str) else node["type"]
    if kind in PRIMITIVES:
        return node
    if isinstance(node, dict) and (part := _PARTS.get(kind)):
        return node | {part: _by_name(node[part], namespace, definitions)}
    if isinstance(node, str) or kind not in _NAMED:
        name = qualified(kind, namespace)
        return name if name in definitions else kind.removeprefix(".")
    name = qualified(
        node["name"], namespace if node.get("namespace") is None else node["namespace"]
    )
    namespace, _, short = name.rpartition(".")
    definitions[name] = node = node | {"name": short, "namespace": namespace}
    for field in node["fields"] if kind in ("record", "error") else ():
        field["type"] = _by_name(field["type"], namespace, definitions)
    return name


def _defined_once(node: Any, definitions: dict[str, Any]) -> Any:
    """Puts each definition where its name is first used."""
    if isinstance(node, list):
        return [_defined_once(each, definitions) for each in node]
    if isinstance(node, str):
        return _defined_once(definitions.pop(node), definitions) if node in definitions else node
    if part := _PARTS.get(node["type"]):
        return node | {part: _defined_once(node[part], definitions)}
    for field in node["fields"] if node["type"] in ("record", "error") else ():
        field["type"] = _defined_once(field["type"], definitions)
    return node
