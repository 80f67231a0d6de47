"""Gathers the named types of an IDL file and its imports, and writes one out as a whole schema."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.avro.files import parse_avsc
from wiretag.serdes.formats.avro.idl.syntax import (
    NAMED,
    Definition,
    IdlFile,
    Import,
    Node,
    Reference,
)
from wiretag.serdes.formats.avro.model import PRIMITIVES
from wiretag.serdes.formats.avro.normal_form import respelled
from wiretag.serdes.formats.avro.parse import Parser, qualified
from wiretag.serdes.schema_files import in_file, nesting_checked, read_document

KINDS = {".avdl": "idl", ".avpr": "protocol"}
"""The files that hold several types, and what an import statement calls each."""

_ITEM_KEYS = {"array": "items", "map": "values"}


class NamedTypes:
    """All that a file defines or imports. Any fault in them is refused, as Java refuses it."""

    def __init__(self, path: Path, folders: Sequence[Path]) -> None:
        self._path, self._folders = path, folders
        self._nodes: dict[str, Node] = {}
        self._places: dict[str, str] = {}
        self._own: list[str] = []
        self._main: Any = None
        self._read_files: set[str] = set()
        with nesting_checked():
            main_place = self._read(path, KINDS[path.suffix.lower()])
            self._validate(main_place)

    @property
    def names(self) -> list[str]:
        return list(self._nodes)

    @property
    def default(self) -> Any:
        """The type on the `schema` line, or else the file's only record or only type, or None."""
        records = [name for name in self._own if self._nodes[name]["type"] == "record"]
        candidates = records or self._own
        if self._main is None and len(candidates) == 1:
            return Reference.to(candidates[0], "", "")
        return self._main

    def document(self, name: str | None) -> Any:
        """The JSON of a type, with each type that it uses defined at its first use."""
        kind = self.default if name is None else Reference.to(self._full_name(name), "", "")
        if kind is None:
            raise self._choose("it does not say which type is the event")
        with in_file(self._path), nesting_checked():
            return respelled(self._written_out(kind, "", set()))

    def _full_name(self, name: str) -> str:
        if name in self._nodes:
            return name
        found = [each for each in self._nodes if each.rpartition(".")[2] == name]
        if len(found) != 1:
            raise self._choose(f"it has {'several types' if found else 'no type'} named {name!r}")
        return found[0]

    def _choose(self, problem: str) -> SchemaError:
        if not self._nodes:
            return SchemaError(f"{self._path}: it defines no type")
        names = ", ".join(dict.fromkeys([*self._own, *self._nodes]))
        return SchemaError(
            f"{self._path}: {problem}. Name one with Avro.load(path, NAME), or in a command as "
            f"{self._path.name}:NAME. It has {names:.1000}"
        )

    def _read(self, path: Path, kind: str) -> str:
        """Each file once, so that files may import each other. Gives its `schema` line's place."""
        if (real_path := os.path.realpath(path)) in self._read_files:
            return ""
        self._read_files.add(real_path)
        with in_file(path):
            data = read_document(path)
            file = IdlFile(data, str(path)) if kind == "idl" else None
            statements = file.statements if file else _json_definitions(data, kind, str(path))
        for each in statements:
            if isinstance(each, Import):
                self._read(self._locate(each, path), each.kind)
            else:
                self._define(each, is_own=path is self._path)
        if file and path is self._path:
            self._main = file.main
        return file.main_place if file else ""

    def _locate(self, statement: Import, importer: Path) -> Path:
        """The folders stand for Java's class path."""
        places = [importer.parent / statement.path]
        resource = statement.path.removeprefix("classpath:").lstrip("/")
        places += [folder / resource for folder in self._folders]
        if found := next(filter(os.path.isfile, places), None):
            return found
        raise SchemaError(
            f"{importer}: line {statement.line}: cannot find {statement.path!r}; "
            "give its folder to import_paths= or --include"
        )

    def _define(self, definition: Definition, *, is_own: bool) -> None:
        """Two `.avsc` files often both spell out a type that they share."""
        name = definition.node["name"]
        if name not in self._nodes:
            self._nodes[name] = definition.node
            self._places |= definition.places
            self._own += [name] if is_own else []
        elif _without_docs(self._nodes[name]) != _without_docs(definition.node):
            raise SchemaError(
                f"{definition.places[name]}: {name} is defined in another way in "
                f"{self._places[name]}"
            )

    def _validate(self, main_place: str) -> None:
        parser, written = Parser(strict=True), set[str]()
        # Records last, so that a fault in an enum is not blamed on the field that uses it.
        names = sorted(self._nodes, key=lambda name: "fields" in self._nodes[name])
        kinds = [(Reference.to(name, "", ""), self._places[name]) for name in names]
        for kind, place in kinds + ([] if self._main is None else [(self._main, main_place)]):
            document = self._written_out(kind, "", written)
            try:
                parser.parse(document)
            except SchemaError as error:
                # The parser's errors start with the fields that lead to the fault.
                fields = [each for each in str(error).split(": ") if each in self._places]
                place = self._places[fields[-1]] if fields else place
                raise SchemaError(f"{place}: {error}") from None

    def _written_out(self, kind: Any, namespace: str, written: set[str]) -> Any:
        if not isinstance(kind, Reference):
            return _with_parts(kind, lambda part: self._written_out(part, namespace, written))
        name = next((each for each in (str(kind), kind.written) if each in self._nodes), None)
        if name is None:
            raise SchemaError(f"{kind.place}: unknown type {kind.written!r}; define or import it")
        if name in written:
            return f".{name}" if namespace and f"{namespace}.{name}" in self._nodes else name
        written.add(name)
        namespace = name.rpartition(".")[0]
        node = {"type": None, "name": None, "namespace": namespace} | self._nodes[name]
        return _with_parts(node, lambda part: self._written_out(part, namespace, written))


def _json_definitions(data: bytes, kind: str, place: str) -> Sequence[Import | Definition]:
    """The named types at any depth of a schema or a protocol."""
    definitions = []

    def lifted(node: Any, namespace: str) -> Any:
        if isinstance(node, str):
            return {"type": node} if node in PRIMITIVES else Reference.to(node, namespace, place)
        if not isinstance(node, dict) or node.get("type") not in NAMED:
            name = node.get("type") if isinstance(node, dict) else None
            if isinstance(name, str) and name not in PRIMITIVES and name not in _ITEM_KEYS:
                return lifted(name, namespace)
            return _with_parts(node, lambda part: lifted(part, namespace))
        name = _name_of(node, "name", namespace)
        node = _with_parts(node, lambda part: lifted(part, name.rpartition(".")[0]))
        node.pop("namespace", None)
        definitions.append(Definition(node | {"name": name}, {name: place}))
        return Reference.to(name, "", place)

    document = parse_avsc(data)
    if kind == "schema":
        lifted(document, "")
    else:
        namespace = _name_of(document, "protocol", "").rpartition(".")[0]
        lifted(document.get("types", []), namespace)
    return definitions


def _name_of(node: Any, key: str, namespace: str) -> str:
    if not isinstance(node, dict) or not isinstance(node.get(key), str):
        raise SchemaError(f'"{key}" must be a string')
    given = node.get("namespace")
    return qualified(node[key], given if isinstance(given, str) else namespace)


def _with_parts(node: Any, change: Callable[[Any], Any]) -> Any:
    """A copy with each type directly inside it changed. What is malformed is left to the parser."""
    if isinstance(node, list):
        return list(map(change, node))
    if not isinstance(node, dict):
        return node
    if (key := _ITEM_KEYS.get(str(node.get("type")))) and key in node:
        return node | {key: change(node[key])}
    if node.get("type") in ("record", "error") and isinstance(node.get("fields"), list):
        fields = [
            field | {"type": change(field["type"])}
            if isinstance(field, dict) and "type" in field
            else field
            for field in node["fields"]
        ]
        return node | {"fields": fields}
    return dict(node)


def _without_docs(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(_without_docs, node))
    if not isinstance(node, dict):
        return node
    return node | {"doc": None, "fields": _without_docs(node.get("fields"))}
