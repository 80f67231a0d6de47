"""Writes a document, as text: building lxml's tree first would take several times as long."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from lxml import etree

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.by_name.model import Field, Nillable, Record, types_in
from wiretag.serdes.formats.xml.parsing import (
    XML,
    XSI,
    check_attribute_count,
    in_utf8,
    parse,
    split,
)
from wiretag.serdes.formats.xml.places import Place, item_of
from wiretag.serdes.formats.xml.repetition import is_regular, runs_on, set_fields
from wiretag.serdes.values.graphs import once_each

Write = Callable[[Any], str]

_ILLEGAL = r"\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
# A parser would turn a bare \r into \n, and in an attribute all three into a space.
_IN_TEXT = re.compile(rf"[&<>\r{_ILLEGAL}]")
_IN_ATTRIBUTE = re.compile(rf'[&<>"\r\n\t{_ILLEGAL}]')
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_ESCAPES |= {each: f"&#{ord(each)};" for each in "\r\n\t"}


def _escape(found: re.Match[str]) -> str:
    if found[0] not in _ESCAPES:
        raise ValueFault("it has a character that XML cannot hold")
    return _ESCAPES[found[0]]


def quoted(text: str) -> str:
    return f'"{_IN_ATTRIBUTE.sub(_escape, text)}"'


class Encoder:
    """Declares every namespace on the root, and that of the root as the default where it can."""

    def __init__(self, root: Field) -> None:
        kinds = types_in(root.type)
        records = [each for each in kinds if isinstance(each, Record)]
        places = [root.wire, *(f.wire for each in records for f in each.fields.values() if f.wire)]
        # An element in no namespace, which a wildcard may hold too, cannot be under a default.
        is_qualified = all("{" in each.tag for each in places if each.kind in ("element", "any"))
        self._default = split(root.wire.tag)[0] if is_qualified else ""
        self._prefixes = {split(XML)[0]: "xml"}
        self._declared = f" xmlns={quoted(self._default)}" if self._default else ""
        if any(isinstance(each, Nillable) for each in kinds):
            self._declared += f" xmlns:xsi={quoted(split(XSI)[0])}"
        for each in places:
            self._name(each)
        self._record = once_each(self._content)
        assert isinstance(root.type, Record)
        self._root, self._write = self._name(root.wire), self._record(root.type)

    def encode(self, value: Any) -> bytes:
        attributes, content = self._write(value)
        body = f"<{self._root}{self._declared}{attributes}>{content}</{self._root}>".encode()
        check_attribute_count(body)
        return body

    def _name(self, place: Place) -> str:
        namespace, local = split(place.tag)
        if not namespace or (namespace == self._default and place.kind == "element"):
            return local
        if namespace not in self._prefixes:
            self._prefixes[namespace] = f"ns{len(self._prefixes)}"
            self._declared += f" xmlns:{self._prefixes[namespace]}={quoted(namespace)}"
        return f"{self._prefixes[namespace]}:{local}"

    def _content(self, kind: Record, owner: Record | None = None) -> Callable[[Any], Any]:
        """Gives a record's attributes and its content. `owner` has the group whose item it is."""
        fields = [
            (name, each.is_nillable, "ttribute" in each.wire.kind, self._field(each, owner or kind))
            for name, each in kind.fields.items()
        ]

        def write(record: dict[str, Any]) -> tuple[str, str]:
            parts: tuple[list[str], list[str]] = [], []
            try:
                for name, is_nillable, is_attribute, inner in fields:
                    if (item := record.get(name)) is not None or (is_nillable and name in record):
                        parts[is_attribute].append(inner(item))
            except ValueFault as error:
                raise error.in_field(name) from None
            return "".join(parts[True]), "".join(parts[False])

        return write

    def _field(self, field: Field, owner: Record) -> Write:
        place, kind = field.wire, item_of(field)
        if place.kind == "anyAttribute":
            return partial(_other_attributes, _tags(owner, "attribute"))
        if place.kind == "attribute":
            start, show = f" {self._name(place)}=", kind.wire.write
            return lambda value: start + quoted(show(value))
        if place.kind == "text":
            return lambda value: _IN_TEXT.sub(_escape, kind.wire.write(value))
        if place.kind == "any":
            write: Write = partial(_other_element, _tags(owner, "element"))
        elif place.kind == "group":
            write = partial(_run, self._content(kind, owner))
            if not is_regular(kind):
                return partial(_kept_apart, kind, write)
        else:
            write = self._element(place, kind)
        return partial(_each, write) if field.is_repeated else write

    def _element(self, place: Place, kind: Any) -> Write:
        name = self._name(place)
        if isinstance(kind, Nillable):
            inner, nil = self._element(place, kind.item), f'<{name} xsi:nil="true"/>'
            if isinstance(kind.item, Record) and _requires_attributes(kind.item):
                return partial(_never_nil, inner)
            return lambda value: nil if value is None else inner(value)
        content = self._record(kind) if isinstance(kind, Record) else kind.wire.write

        def complex_element(value: Any) -> str:
            attributes, inside = content(value)
            return f"<{name}{attributes}>{inside}</{name}>"

        def simple_element(value: Any) -> str:
            if not (text := content(value)) and place.if_empty:
                raise ValueFault("it cannot be empty, since an empty element means the default")
            return f"<{name}>{_IN_TEXT.sub(_escape, text)}</{name}>"

        return complex_element if isinstance(kind, Record) else simple_element


def _requires_attributes(record: Record) -> bool:
    return any(f.wire.kind == "attribute" and not f.optional for f in record.fields.values())


def _never_nil(write: Write, value: Any) -> str:
    if value is None:
        raise ValueFault("even as nil it needs its required attributes, which None cannot hold")
    return write(value)


def _tags(record: Record, kind: str) -> set[str]:
    fields = record.fields.values()
    groups = (_tags(item_of(each), kind) for each in fields if each.wire.kind == "group")
    return {each.wire.tag for each in fields if each.wire.kind == kind}.union(*groups)


def _run(content: Callable[[Any], tuple[str, str]], item: Any) -> str:
    return content(item)[1]


def _each(write: Write, items: list[Any]) -> str:
    parts: list[str] = []
    try:
        for item in items:
            parts.append(write(item))
    except ValueFault as error:
        raise error.in_item(len(parts)) from None
    return "".join(parts)


def _kept_apart(item: Record, write: Write, items: list[Any]) -> str:
    """Nothing in a document marks where an item of a group ends."""
    for index, record in enumerate(items):
        if not set_fields(item, record):
            raise ValueFault("it has no element, so it would not be read back").in_item(index)
        if index and runs_on(item, items[index - 1], record):
            raise ValueFault("it would be read as a part of the item before it").in_item(index)
    return _each(write, items)


def _other_element(declared: set[str], text: str) -> str:
    if (element := parse(in_utf8(text))).tag in declared:
        raise ValueFault("the schema declares this element, so it must be given in its own field")
    return etree.tostring(element, encoding="unicode")


def _other_attributes(declared: set[str], pairs: list[dict[str, str]]) -> str:
    names, parts = [each["name"] for each in pairs], []
    if len({*names} - declared) < len(names):
        raise ValueFault("an attribute is repeated, or is one that has its own field")
    for number, pair in enumerate(pairs):
        namespace, name = split(pair["name"])
        if namespace == split(XML)[0]:
            name = f"xml:{name}"
        elif namespace:
            name = f"xmlns:a{number}={quoted(namespace)} a{number}:{name}"
        parts.append(f" {name}={quoted(pair['value'])}")
    return "".join(parts)
