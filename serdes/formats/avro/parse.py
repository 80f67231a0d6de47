"""Turns an Avro schema's JSON into types, or says where it is wrong."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.avro.canonical import canonical_form
from wiretag.serdes.formats.avro.defaults import DefaultEncoder
from wiretag.serdes.formats.avro.logical_types import Logical, connect_type, logical_type
from wiretag.serdes.formats.avro.model import (
    PRIMITIVES,
    Collection,
    Enum,
    Field,
    Fixed,
    Named,
    Record,
    Type,
    Union,
)
from wiretag.serdes.values import variable_scale
from wiretag.serdes.values.value_type import inline_tags

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Java has long left namespaces unchecked, and Kafka Connect makes them from names such as `db-1`.
_FULL_NAME = re.compile(rf"([A-Za-z0-9_-]+\.)*{_NAME.pattern}")
_ITEM_KEYS = {"array": "items", "map": "values"}
_JSON_KINDS = {str: "a string", list: "a list", int: "an integer", object: "given"}

Finder = Callable[[list[str]], Mapping[str, Named]]
"""Given the full names that a reference may mean, more named types to look among."""


class Parser:
    """Parses a document. Unless `strict`, it lets bad names and defaults by, as registries do."""

    def __init__(self, *, strict: bool, find: Finder | None = None) -> None:
        self.named: dict[str, Named] = {}
        self._strict = strict
        self._find = find
        self._defaults: dict[Field, tuple[str, Any]] = {}
        # Wide records repeat a few types, which are then resolved and compiled once each.
        self._repeated: dict[object, Type] = {}

    def include(self, named: Mapping[str, Named]) -> None:
        """Make an imported document's types known. One document may arrive by several routes."""
        for name, each in named.items():
            known = self.named.setdefault(name, each)
            if self._strict and known is not each and canonical_form(known) != canonical_form(each):
                raise SchemaError(f"the type {name} is defined twice, in different ways")

    def parse(self, document: Any) -> Type:
        root = self._type(document, "")
        DefaultEncoder(self._defaults, strict=self._strict).encode_all()
        return root

    def _type(self, node: Any, namespace: str) -> Type:
        if isinstance(node, str):
            return PRIMITIVES.get(node) or self._reference(node, namespace)
        if isinstance(node, list):
            return self._union(node, namespace)
        if not isinstance(node, dict):
            raise SchemaError(f"a type is a name, a list or an object, not {node!r:.40}")
        kind = _member(node, "type", str)
        if kind in PRIMITIVES:
            logical = logical_type(node, kind)
            connect = None if logical else connect_type(node, kind)
            if not (logical or connect):
                return PRIMITIVES[kind]
            return self._repeated.setdefault((kind, logical, connect), Type(kind, logical, connect))
        if kind in _ITEM_KEYS:
            item = self._type(_member(node, _ITEM_KEYS[kind], object), namespace)
            return self._repeated.setdefault((kind, item), Collection(kind, item=item))
        if kind in ("record", "error"):
            return self._record(node, namespace)
        if kind == "enum":
            return self._enum(node, namespace)
        if kind == "fixed":
            return self._fixed(node, namespace)
        return self._reference(kind, namespace)

    def _reference(self, name: str, namespace: str) -> Named:
        names = list(dict.fromkeys([qualified(name, namespace), name.removeprefix(".")]))
        if self._find and not any(each in self.named for each in names):
            self.include(self._find(names))
        for each in names:
            if each in self.named:
                return self.named[each]
        raise SchemaError(
            f"unknown type {name!r}; define it before its use, or import it: give its folder to "
            "import_paths= or --include"
        )

    def _union(self, nodes: list[Any], namespace: str) -> Type:
        branches = tuple([self._type(node, namespace) for node in nodes])
        if branches not in self._repeated:
            if any(isinstance(branch, Union) for branch in branches):
                raise SchemaError("a union cannot directly contain another")
            _refuse_repeats([branch.label for branch in branches], "the union has")
            self._repeated[branches] = Union("union", branches=branches)
        return self._repeated[branches]

    def _record(self, node: dict[str, Any], namespace: str) -> Record:
        name, aliases = self._names(node, namespace)
        record = self.named[name] = Record("record", name=name, aliases=aliases, doc=_doc(node))
        record.fields += [self._field(each, name) for each in _member(node, "fields", list)]
        _refuse_repeats([each.name for each in record.fields], f"{name} has the field")
        if name == variable_scale.NAME:
            layout = {each.name: each.type.kind for each in record.fields}
            if layout == {"scale": "int", "value": "bytes"}:
                record.connect = Logical(name, "amount")
        return record

    def _field(self, node: Any, record_name: str) -> Field:
        if not isinstance(node, dict) or not isinstance(node.get("name"), str):
            raise SchemaError(f"{record_name}: each field is an object with a name and a type")
        place = f"{record_name}.{node['name']}"
        try:
            self._check_name(node["name"], _NAME)
            kind = self._type(_member(node, "type", object), record_name.rpartition(".")[0])
            field = Field(node["name"], kind, _strings(node, "aliases"), doc=_doc(node))
        except SchemaError as error:
            raise SchemaError(f"{place}: {error}") from None
        if "confluent:tags" in node:
            field.tags = inline_tags(node["confluent:tags"])
        if "default" in node:
            self._defaults[field] = place, node["default"]
        return field

    def _enum(self, node: dict[str, Any], namespace: str) -> Enum:
        name, aliases = self._names(node, namespace)
        _member(node, "symbols", list)
        symbols = _strings(node, "symbols")
        for symbol in symbols:
            self._check_name(symbol, _NAME)
        _refuse_repeats(symbols, f"{name} has the symbol")
        default = node.get("default")
        if default is not None and default not in symbols:
            if self._strict:
                raise SchemaError(f"the default of {name}, {default!r:.40}, is not a symbol of it")
            default = None
        enum = Enum("enum", name=name, aliases=aliases, symbols=symbols, default=default)
        enum.doc = _doc(node)
        self.named[name] = enum
        return enum

    def _fixed(self, node: dict[str, Any], namespace: str) -> Fixed:
        name, aliases = self._names(node, namespace)
        size = _member(node, "size", int)
        if isinstance(size, bool) or not 0 <= size < 2**31:
            raise SchemaError(f"{name} cannot have a size of {size}")
        logical = logical_type(node, "fixed", size)
        fixed = self.named[name] = Fixed("fixed", logical, name=name, aliases=aliases, size=size)
        return fixed

    def _names(self, node: dict[str, Any], namespace: str) -> tuple[str, tuple[str, ...]]:
        """The full name and aliases of a type that is being defined."""
        if node.get("namespace") is not None:
            namespace = _member(node, "namespace", str)
        name = qualified(_member(node, "name", str), namespace)
        self._check_name(name, _FULL_NAME)
        if name in self.named or name in PRIMITIVES:
            raise SchemaError(f"the type {name} is defined twice")
        namespace = name.rpartition(".")[0]
        return name, tuple(qualified(alias, namespace) for alias in _strings(node, "aliases"))

    def _check_name(self, name: str, pattern: re.Pattern[str]) -> None:
        if self._strict and not pattern.fullmatch(name):
            raise SchemaError(
                f"{name!r:.80} is not a valid name: use letters, digits and _, and no digit first"
            )


def qualified(name: str, namespace: str) -> str:
    return name.removeprefix(".") if "." in name or not namespace else f"{namespace}.{name}"


def _member(node: dict[str, Any], key: str, kind: type) -> Any:
    if key not in node or not isinstance(node[key], kind):
        raise SchemaError(f'"{key}" must be {_JSON_KINDS[kind]}')
    return node[key]


def _doc(node: dict[str, Any]) -> str:
    return doc if isinstance(doc := node.get("doc"), str) else ""


def _strings(node: dict[str, Any], key: str) -> tuple[str, ...]:
    if key not in node:
        return ()
    if not all(isinstance(each, str) for each in _member(node, key, list)):
        raise SchemaError(f'"{key}" must be a list of strings')
    return tuple(node[key])


def _refuse_repeats(names: Iterable[str], subject: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise SchemaError(f"{subject} {name} twice")
