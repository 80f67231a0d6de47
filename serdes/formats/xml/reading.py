"""Reads a document as its writer's schema describes it. Whatever else it has is an error."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from lxml import etree

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.by_name.checks import Budget, record_bytes
from wiretag.serdes.formats.by_name.model import (
    OMITTED,
    Enumeration,
    Field,
    Items,
    Nillable,
    Record,
    Type,
)
from wiretag.serdes.formats.xml.parsing import (
    MOST_NAMES,
    SPACE,
    XSI,
    Element,
    in_utf8,
    parse,
    resolved,
)
from wiretag.serdes.formats.xml.places import Place, item_of
from wiretag.serdes.formats.xml.repetition import continues
from wiretag.serdes.formats.xml.simple_types import builtin
from wiretag.serdes.values.graphs import once_each

Read = Callable[[Element, Budget], Any]

# libxml2 takes about this much for an element or an attribute, with its text.
_NODE_BYTES = 250
_WORD_BYTES = 64
_OWN_PREFIX = re.compile("(?:ns|a)[0-9]+|xsi")
_HINTS = (XSI + "schemaLocation", XSI + "noNamespaceSchemaLocation")
_NIL = XSI + "nil"


class _Slot(NamedTuple):
    """Where the elements of one tag go."""

    position: int
    name: str
    is_repeated: bool
    read: Read | None
    group: "_Content | None"


def decoder(root: Field) -> Callable[[bytes, Budget], Any]:
    @once_each
    def of(kind: Record) -> Callable[[str | None, Element, Budget], Any]:
        return _Content(kind, reader).element

    def reader(field: Field) -> Read:
        place, kind = field.wire, item_of(field)
        if place.kind == "any":
            return _as_text
        inner = kind.item if isinstance(kind, Nillable) else kind
        if isinstance(inner, Record):
            read: Read = partial(of(inner), place.type_name)
        else:
            read = _simple(text_reader(inner), place)
        return partial(_unless_nil, read) if isinstance(kind, Nillable) else read

    read, tag = reader(root), root.wire.tag

    def decode(body: bytes, budget: Budget) -> Any:
        body = in_utf8(body)
        # The tree is built whole. An end tag makes no node, and an attribute has = and two quotes.
        attributes = min(body.count(b"="), (body.count(b'"') + body.count(b"'")) // 2)
        budget.spend((body.count(b"<") - body.count(b"</") + attributes) * _NODE_BYTES)
        if (element := parse(body)).tag != tag:
            raise ValueFault(f"its root element is not {tag}")
        return read(element, budget)

    return decode


def text_reader(kind: Type) -> Callable[[str, Budget], Any]:
    read = kind.wire.read
    item = kind.item if isinstance(kind, Items) else None

    def symbol(text: str, budget: Budget) -> Any:
        return _known(kind, read(text))

    def words(text: str, budget: Budget) -> Any:
        budget.spend(sum(map(text.count, SPACE)) * _WORD_BYTES)
        return [_known(item, each) for each in read(text)]

    if kind.wire.parse is kind.wire.normalise is str and not isinstance(kind, Enumeration):
        return lambda text, budget: text
    return words if item else symbol if isinstance(kind, Enumeration) else lambda t, _: read(t)


def _known(kind: Type | None, value: Any) -> Any:
    if isinstance(kind, Enumeration) and value not in kind.symbols:
        raise ValueFault(f"it is not a symbol of {kind.name}")
    return value


class _Content:
    """Reads a record from an element, or from a run of its children if it is a group's item."""

    def __init__(self, kind: Record, reader: Callable[[Field], Read]) -> None:
        self._kind = kind
        self._size = record_bytes([""] if kind.is_choice else kind.fields)
        unset = {name: kind.unset(each) for name, each in kind.fields.items()}
        self._template = {name: each for name, each in unset.items() if each is not OMITTED}
        self._lists = [name for name, each in self._template.items() if isinstance(each, list)]
        self._is_sparse = len(self._template) < len(unset) and not kind.is_choice
        # In a plain sequence, the position of an element says whether it starts the next item.
        is_plain = len(kind.unconditional) == len(kind.fields) and not self._lists
        self._is_irregular = kind.wire is None and not (kind.is_choice or is_plain)
        self._attributes: dict[str, tuple[str, Callable[[str, Budget], Any]]] = {}
        self._text: Callable[[str, Budget], Any] | None = None
        self._other_attributes: str | None = None
        self.slots: dict[Any, _Slot] = {}
        """By tag. A wildcard's is the empty one."""
        for position, (name, field) in enumerate(kind.fields.items()):
            place: Place = field.wire
            if place.kind == "attribute":
                self._attributes[place.tag] = name, text_reader(field.type)
            elif place.kind == "anyAttribute":
                self._other_attributes = name
            elif place.kind == "text":
                self._text = text_reader(field.type)
            elif place.kind == "group":
                group = _Content(item_of(field), reader)
                self.slots |= dict.fromkeys(group.slots, _Slot(position, name, True, None, group))
            else:
                slot = _Slot(position, name, field.is_repeated, reader(field), None)
                self.slots[place.tag] = slot

    def element(self, type_name: str | None, element: Element, budget: Budget) -> dict[str, Any]:
        record = self._new(budget)
        for tag, text in element.items():
            self._attribute(record, element, type_name, tag, text, budget)
        if self._text:
            try:
                record["value"] = self._text(_text_of(element), budget)
            except ValueFault as error:
                raise error.in_field("value") from None
        else:
            nodes, slots = list(element), self.slots
            if "".join([element.text or "", *[each.tail or "" for each in nodes]]).strip(SPACE):
                raise ValueFault("it has text where its schema has only elements")
            tags = [key if (key := each.tag) in slots else "" for each in nodes]
            if self._kind.wire and all(map(slots.__contains__, tags)):
                order = sorted(range(len(tags)), key=lambda at: slots[tags[at]].position)
                nodes, tags = [nodes[at] for at in order], [tags[at] for at in order]
            if (end := self._fill(record, nodes, tags, 0, budget)) < len(nodes):
                if slot := slots.get(tags[end]):
                    raise ValueFault("the element is out of order, or repeated", slot.name)
                raise ValueFault("it has an element that its writer's schema lacks")
        return self._done(record, budget)

    def _new(self, budget: Budget) -> dict[str, Any]:
        budget.enter(self._size)
        record = self._template.copy()
        for name in self._lists:
            record[name] = record[name][:]
        return record

    def _done(self, record: dict[str, Any], budget: Budget) -> dict[str, Any]:
        budget.leave()
        if self._is_sparse:
            return {name: record[name] for name in self._kind.fields if name in record}
        return record

    def _attribute(
        self,
        record: dict[str, Any],
        element: Element,
        type_name: str | None,
        tag: str,
        text: str,
        budget: Budget,
    ) -> None:
        if declared := self._attributes.get(tag):
            try:
                record[declared[0]] = declared[1](text, budget)
            except ValueFault as error:
                raise error.in_field(declared[0]) from None
        elif self._other_attributes and not tag.startswith(XSI):
            record[self._other_attributes].append({"name": tag, "value": text})
        else:
            _check_attribute(element, type_name, tag, text)

    def _fill(
        self, record: dict[str, Any], nodes: list[Element], tags: list[Any], at: int, budget: Budget
    ) -> int:
        """Takes elements from `at` for as long as they come in order. Returns where it stopped."""
        slots, reached = self.slots, -1
        while at < len(nodes) and (slot := slots.get(tags[at])):
            position, name, is_repeated, read, group = slot
            if position < reached + (not is_repeated):
                break
            if self._is_irregular and not continues(self._kind, record, name):
                break
            reached = position
            try:
                if group:
                    value = group._new(budget)
                    at = group._fill(value, nodes, tags, at, budget)
                    value = group._done(value, budget)
                elif read:
                    value, at = read(nodes[at], budget), at + 1
            except ValueFault as error:
                within = error.in_item(len(record[name])) if is_repeated else error
                raise within.in_field(name) from None
            if is_repeated:
                record[name].append(value)
            else:
                record[name] = value
            if self._kind.is_choice:
                break
        return at


def _check_attribute(element: Element, type_name: str | None, tag: str, text: str) -> None:
    if tag == XSI + "type":
        _check_scope(element)
        if type_name is None or resolved(element, text) != type_name:
            raise ValueFault("its xsi:type is not its declared type, and others are not supported")
    elif tag == _NIL:
        if _is_nil(element):
            raise ValueFault("it is nil, and not nillable")
    elif tag not in _HINTS:
        raise ValueFault("it has an attribute that its writer's schema lacks")


def _text_of(element: Element) -> str:
    if len(element):
        raise ValueFault("it has an element where its schema has only text")
    return element.text or ""


def _simple(read: Callable[[str, Budget], Any], place: Place) -> Read:
    if_empty = place.if_empty or ""

    def simple(element: Element, budget: Budget) -> Any:
        for tag, text in element.items():
            _check_attribute(element, place.type_name, tag, text)
        return read((_text_of(element) if len(element) else element.text) or if_empty, budget)

    return simple


def _is_nil(element: Element) -> bool:
    return (text := element.get(_NIL)) is not None and builtin("boolean").wire.read(text)


def _unless_nil(read: Read, element: Element, budget: Budget) -> Any:
    if not _is_nil(element):
        return read(element, budget)
    has_attributes = any(not each.startswith(XSI) for each in element.keys())  # noqa: SIM118
    if has_attributes or len(element) or element.text:
        raise ValueFault("it is nil, and has content or attributes, which None cannot hold")
    return None


def _check_scope(element: Element) -> None:
    if len(element.nsmap) > MOST_NAMES:
        raise ValueFault(f"it has over {MOST_NAMES} namespaces in scope, which is not supported")


def _as_text(element: Element, budget: Budget) -> str:
    """With the namespaces that are in scope, since its text may use them; but not our own."""
    _check_scope(element)
    text = etree.tostring(element, encoding="unicode", with_tail=False)
    budget.spend(len(text))  # Each one repeats the declarations around it.
    for prefix in filter(_OWN_PREFIX.fullmatch, filter(None, element.nsmap)):
        if f"{prefix}:" not in text:
            text = re.sub(f' xmlns:{prefix}="[^"]*"', "", text, count=1)
    return text
