"""Parses one IDL file into the JSON of its named types, which refer to each other by name."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

from wiretag.serdes.formats.avro.idl.tokens import (
    Token,
    float_of,
    integer_of,
    string_of,
    tokenize,
)
from wiretag.serdes.formats.avro.logical_types import logical_type, near_miss
from wiretag.serdes.formats.avro.model import PRIMITIVES
from wiretag.serdes.formats.avro.parse import qualified

T = TypeVar("T")
Node = dict[str, Any]
Annotations = dict[str, tuple[Token, Any]]

NAMED = ("record", "error", "enum", "fixed")

_LOGICAL = {
    "date": ("int", "date"),
    "time_ms": ("int", "time-millis"),
    "timestamp_ms": ("long", "timestamp-millis"),
    "local_timestamp_ms": ("long", "local-timestamp-millis"),
    "uuid": ("string", "uuid"),
}
_CONSTANTS = {"null": None, "true": True, "false": False}
_FIELD_KEYS = {"aliases", "default", "doc", "name", "order", "type"}
_TYPE_KEYS = {"aliases", "doc", "fields", "items", "name", "namespace", "size", "symbols", "values"}


class Reference(str):
    """The full name of a type that may be defined later, or in another file."""

    written: str
    place: str

    @classmethod
    def to(cls, written: str, namespace: str, place: str) -> Self:
        reference = cls(qualified(written, namespace))
        reference.written, reference.place = written, place
        return reference


class Definition(NamedTuple):
    """A named type. `places` has the file and line of its full name, and of each `name.field`."""

    node: Node
    places: dict[str, str]


class Import(NamedTuple):
    """An import statement. `kind` is `idl`, `protocol` or `schema`."""

    kind: str
    path: str
    line: int


class IdlFile:
    """A file's imports and types, in order, and its `schema` line. Messages are passed over."""

    def __init__(self, data: bytes, label: str) -> None:
        self.statements: list[Import | Definition] = []
        self.main: Any = None
        self.main_place = ""
        self._label = label
        self._tokens = tokenize(data)
        self._next = next(self._tokens)
        self._file()

    def _file(self) -> None:
        namespace = ""
        if self._skip("namespace"):
            namespace = self._name()
            self._expect(";")
        if self._next.text == "schema":
            self.main_place = self._place(self._take())
            self.main = self._type(namespace)
            self._expect(";")
        while self._next.kind != "end":
            first, annotations = self._next, self._annotations()
            if not (namespace or self.main or self.statements) and self._skip("protocol"):
                self._protocol(annotations)
                self._take("end", "the end of the file")
                return
            if not self._statement(first, annotations, namespace):
                raise self._unexpected("import, record, error, enum or fixed")

    def _protocol(self, annotations: Annotations) -> None:
        namespace = self._full_name(annotations, "").rpartition(".")[0]
        self._expect("{")
        while not self._skip("}"):
            first, annotations = self._next, self._annotations()
            if not self._statement(first, annotations, namespace):
                self._message(namespace)

    def _statement(self, first: Token, annotations: Annotations, namespace: str) -> bool:
        if not annotations and self._skip("import"):
            if self._next.text not in ("idl", "protocol", "schema"):
                raise self._unexpected("idl, protocol or schema")
            kind, path = self._take().text, string_of(self._take("string", "a path in quotes"))
            self.statements.append(Import(kind, path, first.line))
            self._expect(";")
        elif self._next.text in NAMED:
            self.statements.append(self._definition(first, annotations, namespace))
        else:
            return False
        return True

    def _message(self, namespace: str) -> None:
        self._type(namespace)
        self._name()
        self._expect("(")
        self._list(lambda: self._field(self._type(namespace), None), ")")
        if self._skip("throws"):
            self._list(self._name, ";")
        else:
            self._skip("oneway")
            self._expect(";")

    def _definition(self, first: Token, annotations: Annotations, namespace: str) -> Definition:
        keyword = self._take()
        name = self._full_name(annotations, namespace)
        if (short_name := name.rpartition(".")[2]) in PRIMITIVES or short_name in _LOGICAL:
            raise keyword.fault(f"{short_name} is a built-in type, so no other can have that name")
        node: Node = {"type": keyword.text, "name": name}
        node |= {} if first.doc is None else {"doc": first.doc}
        definition = Definition(node, {name: self._place(keyword)})
        if keyword.text == "fixed":
            self._expect("(")
            node["size"] = self._integer()
            self._expect(")")
            self._expect(";")
        elif keyword.text == "enum":
            self._enum(node, annotations)
        else:
            self._record(definition)
        node |= _aliases(annotations)
        return definition._replace(node=_annotated(node, annotations, _TYPE_KEYS))

    def _enum(self, node: Node, annotations: Annotations) -> None:
        if "default" in annotations:
            raise annotations["default"][0].fault("an enum's default follows it: { A, B } = A;")
        self._expect("{")
        node["symbols"] = self._list(lambda: (self._annotations(), self._name())[1], "}")
        if self._skip("="):
            node["default"] = self._name()
            self._expect(";")

    def _record(self, record: Definition) -> None:
        name, fields = record.node["name"], record.node.setdefault("fields", [])

        def add(kind: Any, doc: str | None) -> None:
            first, field = self._next, self._field(kind, doc)
            if (path := f"{name}.{field['name']}") in record.places:
                raise first.fault(f"{name} has the field {field['name']} twice")
            record.places[path] = self._place(first)
            fields.append(field)

        self._expect("{")
        while not self._skip("}"):
            doc, kind = self._next.doc, self._type(name.rpartition(".")[0])
            add(kind, doc)
            while self._skip(","):
                add(kind, doc)
            self._expect(";")

    def _field(self, kind: Any, doc: str | None) -> Node:
        doc = doc if self._next.doc is None else self._next.doc
        annotations = self._annotations()
        field: Node = {"name": self._name(), "type": kind} | ({} if doc is None else {"doc": doc})
        if self._skip("="):
            field["default"] = self._value()
            if isinstance(kind, _Nullable) and field["default"] is not None:
                field["type"] = kind[::-1]
        if "logicalType" in annotations:
            raise annotations["logicalType"][0].fault(
                "@logicalType has no effect on a field; put it before the field's type"
            )
        if "order" in annotations:
            token, order = annotations.pop("order")
            if str(order).lower() not in ("ascending", "descending", "ignore"):
                raise token.fault('@order takes "ascending", "descending" or "ignore"')
            field["order"] = order.lower()
        return _annotated(field | _aliases(annotations), annotations, _FIELD_KEYS)

    def _type(self, namespace: str) -> Any:
        annotations, token = self._annotations(), self._next
        kind = self._plain_type(namespace)
        if isinstance(kind, Reference) and annotations:
            raise token.fault(
                "a reference to a type takes no annotation; a field's go just before its name"
            )
        if isinstance(kind, list) and annotations:  # JSON has no place for it, so Java drops it.
            raise token.fault(
                "an annotation has no effect on a union; put a type's on its branch, "
                "and a field's just before its name"
            )
        if isinstance(kind, dict):
            kind = _annotated(kind, annotations, _TYPE_KEYS)
        if not self._skip("?"):
            return kind
        if token.text in ("array", "map", "union"):
            raise token.fault(f"? cannot follow {token.text}; write union {{ null, ... }}")
        return _Nullable(["null", kind])

    def _plain_type(self, namespace: str) -> Any:
        token = self._take("name", "a type")
        if token.text in ("array", "map") and self._skip("<"):
            item = self._type(namespace)
            self._expect(">")
            return {"type": token.text, "items" if token.text == "array" else "values": item}
        if token.text == "union" and self._skip("{"):
            if self._next.text == "}":
                raise self._unexpected("a type")
            return self._list(lambda: self._type(namespace), "}")
        if token.text == "decimal" and self._skip("("):
            return self._decimal(token)
        if token.text in _LOGICAL:
            return dict(zip(("type", "logicalType"), _LOGICAL[token.text], strict=True))
        if token.text in PRIMITIVES:
            return {"type": token.text}
        return Reference.to(token.text.replace("`", ""), namespace, self._place(token))

    def _decimal(self, token: Token) -> Node:
        node = {"type": "bytes", "logicalType": "decimal", "precision": self._integer()}
        node["scale"] = self._integer() if self._skip(",") else 0
        self._expect(")")
        if logical_type(node, "bytes") is None:
            raise token.fault("a decimal's precision is at least 1, and no less than its scale")
        return node

    def _annotations(self) -> Annotations:
        annotations: Annotations = {}
        while self._skip("@"):
            token, name = self._next, self._name()
            if name in annotations:
                raise token.fault(f"@{name} is given twice")
            self._expect("(")
            annotations[name] = token, self._value()
            self._expect(")")
        return annotations

    def _value(self) -> Any:
        token = self._next
        if self._skip("["):
            return self._list(self._value, "]")
        if self._skip("{"):
            pairs = self._list(self._pair, "}")
            if len(members := dict(pairs)) < len(pairs):
                raise token.fault("a key appears twice in this object")
            return members
        if token.text in _CONSTANTS:
            return _CONSTANTS[self._take().text]
        if read := {"string": string_of, "integer": integer_of, "float": float_of}.get(token.kind):
            return read(self._take())
        raise self._unexpected("a JSON value, with text in double quotes")

    def _pair(self) -> tuple[str, Any]:
        key = string_of(self._take("string", "a key in quotes"))
        self._expect(":")
        return key, self._value()

    def _full_name(self, annotations: Annotations, namespace: str) -> str:
        token, namespace = annotations.pop("namespace", (self._next, namespace))
        if not isinstance(namespace, str):
            raise token.fault("@namespace takes a string")
        return qualified(self._name(), namespace)

    def _name(self) -> str:
        return self._take("name", "a name").text.replace("`", "")

    def _integer(self) -> int:
        return integer_of(self._take("integer", "a whole number"))

    def _list(self, item: Callable[[], T], closing: str) -> list[T]:
        items = [] if self._next.text == closing else [item()]
        while self._skip(","):
            items.append(item())
        self._expect(closing)
        return items

    def _take(self, kind: str = "", what: str = "") -> Token:
        if kind and self._next.kind != kind:
            raise self._unexpected(what)
        token, self._next = self._next, next(self._tokens, self._next)
        return token

    def _skip(self, text: str) -> bool:
        return self._next.text == text and bool(self._take())

    def _expect(self, text: str) -> None:
        if not self._skip(text):
            raise self._unexpected(repr(text))

    def _unexpected(self, expected: str) -> Exception:
        found = "the end of the file" if self._next.kind == "end" else f"{self._next.text!r:.40}"
        return self._next.fault(f"expected {expected}, found {found}")

    def _place(self, token: Token) -> str:
        return f"{self._label}: line {token.line}"


class _Nullable(list[Any]):
    """The union that `?` makes. Null comes last where a field has another default."""


def _aliases(annotations: Annotations) -> Node:
    return {"aliases": annotations.pop("aliases")[1]} if "aliases" in annotations else {}


def _annotated(node: Node, annotations: Annotations, reserved: set[str]) -> Node:
    for name, (token, value) in annotations.items():
        if name == "aliases":
            raise token.fault("a field's @aliases go after its type, just before its name")
        if name == "logicalType" and (meant := near_miss(str(value))):
            raise token.fault(f"there is no logical type {value!r:.40}; did you mean {meant!r}?")
        if name in reserved or name == "type" or node.setdefault(name, value) != value:
            raise token.fault(f"@{name} cannot be set here, since the declaration itself says that")
    return node
