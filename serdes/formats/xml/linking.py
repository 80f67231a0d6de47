"""Makes the types of one element of an XSD. What that element does not use is not looked at."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from wiretag.serdes.errors import SchemaError, ValueFault
from wiretag.serdes.formats.by_name import bounds
from wiretag.serdes.formats.by_name.model import (
    Enumeration,
    Field,
    Group,
    Nillable,
    Record,
    Type,
)
from wiretag.serdes.formats.xml import simple_types, wildcards
from wiretag.serdes.formats.xml.files import Definitions, children, kind_of
from wiretag.serdes.formats.xml.parsing import SPACE, XML, XS, Element, joined, split
from wiretag.serdes.formats.xml.places import Place, defined, placed
from wiretag.serdes.formats.xml.repetition import repeated
from wiretag.serdes.formats.xml.simple_types import builtin

Part = Field | Group

_COMPOSITORS = ("sequence", "choice", "all", "group")
_ATTRIBUTES = ("attribute", "attributeGroup", "anyAttribute")
# Groups that each use another twice would take for ever.
_MOST_STEPS = 200_000


class Linker:
    """A record's `wire` says whether its elements can come in any order."""

    def __init__(self, definitions: Definitions) -> None:
        self._defined = definitions
        self._made: dict[Element, Type] = {}
        self._steps = 0

    def root(self, node: Element) -> Field:
        [root, *others] = self._declarations(node)
        if others or root.wire.tag != self._tag(node):
            raise self._defined.unsupported(node, "a root with a substitution group")
        kind = root.type.item if isinstance(root.type, Nillable) else root.type
        if not isinstance(kind, Record):
            raise self._defined.unsupported(node, "a root element of a simple type")
        return replace(root, type=kind)

    def _type(self, node: Element, qname: str | None, fallback: str = "") -> Type:
        """The one that is named, or else the one that is defined inside the node."""
        if qname is None:
            inside = (each for each in children(node) if kind_of(each).endswith("Type"))
            if (found := next(inside, None)) is not None:
                return self._definition(found, node.get("name", ""))
            if not fallback:
                raise self._defined.unsupported(node, f"an xs:{kind_of(node)} with no type")
            return builtin(fallback)
        if not (name := self._defined.name_in(node, qname)).startswith(XS):
            return self._definition(self._defined.find("type", node, qname), split(name)[1])
        try:
            return builtin(split(name)[1])
        except KeyError:
            raise self._defined.unsupported(node, f"the type {qname}") from None

    def _simple(self, node: Element, qname: str | None, fallback: str = "") -> Type:
        if isinstance(kind := self._type(node, qname, fallback), Record):
            raise self._defined.fault(node, f"{kind.name} is not a simple type")
        return kind

    def _definition(self, node: Element, name: str) -> Type:
        if node not in self._made and kind_of(node) == "simpleType":
            self._made[node] = self._simple_definition(self._only_child(node), name)
        elif node not in self._made:
            if _is_true(node, "abstract"):
                raise self._defined.unsupported(node, f"xsi:type, for the abstract type {name},")
            record = self._made[node] = Record(name)
            content, attributes, record.wire = self._complex(node)
            elements = Group(content).names
            for each in attributes.values():
                content.append(
                    replace(each, name=f"@{each.name}") if each.name in elements else each
                )
            with self._as_unsupported(node):
                defined(record, content)
        return self._made[node]

    @contextmanager
    def _as_unsupported(self, node: Element) -> Iterator[None]:
        try:
            yield
        except SchemaError as error:
            raise self._defined.fault(node, f"{error}, which is not supported") from None

    def _simple_definition(self, node: Element, name: str) -> Type:
        match kind_of(node):
            case "restriction":
                return self._restricted(self._simple(node, node.get("base")), node, name)
            case "list":
                return simple_types.list_of(self._simple(node, node.get("itemType")), name)
            case "union":
                members = [self._simple(node, each) for each in node.get("memberTypes", "").split()]
                members += [self._definition(each, "") for each in children(node)]
                if members and not any(isinstance(each, Record) for each in members):
                    return simple_types.union_of(members, name)
        raise self._defined.unsupported(node)

    def _restricted(self, base: Type, node: Element, name: str) -> Type:
        facets = [
            each for each in children(node) if kind_of(each) not in ("simpleType", *_ATTRIBUTES)
        ]
        for each in facets:
            if kind_of(each) not in simple_types.FACETS:
                raise self._defined.unsupported(each)
        try:
            said = [(kind_of(each), each.get("value", "")) for each in facets]
            return simple_types.restricted(base, said, name)
        except (ValueFault, ValueError) as error:
            raise self._defined.fault(node, f"a facet is wrong: {error}") from None

    def _complex(self, node: Element) -> tuple[list[Part], dict[str, Field], bool]:
        """Its content, its attributes by tag, and whether it is an xs:all."""
        content, attributes, is_unordered = list[Part](), dict[str, Field](), False
        wrapper = next((each for each in children(node) if "Content" in kind_of(each)), node)
        if _is_true(node, "mixed") or _is_true(wrapper, "mixed"):
            raise self._defined.unsupported(node, "mixed content")
        if wrapper is not node:
            node = self._only_child(wrapper)
            if kind_of(node) not in ("extension", "restriction"):
                raise self._defined.unsupported(wrapper)
            content, attributes, is_unordered = self._inherited(node, kind_of(wrapper))
        for each in children(node):
            if kind_of(each) in _COMPOSITORS:
                is_unordered |= kind_of(self._group(each)) == "all"
                content += self._particle(each)
            elif kind_of(each) in _ATTRIBUTES:
                self._add_attributes(each, attributes)
            elif kind_of(wrapper) != "simpleContent" or kind_of(node) != "restriction":
                raise self._defined.unsupported(each)
        return content, attributes, is_unordered

    def _inherited(self, node: Element, form: str) -> tuple[list[Part], dict[str, Field], bool]:
        qname, is_restriction = node.get("base", ""), kind_of(node) == "restriction"
        name = self._defined.name_in(node, qname)
        if name == XS + "anyType" and is_restriction:
            return [], {}, False
        base = None if name.startswith(XS) else self._defined.find("type", node, qname)
        if base is None or kind_of(base) == "simpleType":
            return [placed("value", self._simple(node, qname), Place("text"))], {}, False
        content, attributes, is_unordered = self._complex(base)
        if not is_restriction:
            return content, attributes, is_unordered
        attributes.pop("", None)  # A wildcard is not inherited.
        match form, content:
            case "simpleContent", [Field(wire=Place("text")) as text]:
                narrowed = text.type
                for each in node.iterchildren(XS + "simpleType"):
                    narrowed = self._definition(each, "")
                return [replace(text, type=self._restricted(narrowed, node, ""))], attributes, False
        return [], attributes, False

    def _add_attributes(self, node: Element, attributes: dict[str, Field]) -> None:
        self._step(node)
        if kind_of(node) == "attributeGroup":
            for each in children(self._defined.find("attributeGroup", node, node.get("ref", ""))):
                self._add_attributes(each, attributes)
        elif kind_of(node) == "anyAttribute":
            kind = wildcards.attributes(node, self._defined.source(node).namespace)
            attributes[""] = placed("anyAttribute", kind, Place("anyAttribute"), optional=True)
        elif kind_of(node) == "attribute":
            field = self._attribute(node)
            attributes[field.wire.tag] = field
            if node.get("use") == "prohibited":
                del attributes[field.wire.tag]
        else:
            raise self._defined.unsupported(node)

    def _attribute(self, use: Element) -> Field:
        node, qname = use, use.get("ref")
        if qname and (tag := self._defined.name_in(use, qname)).startswith(XML):
            kind = simple_types.of_xml_attribute(split(tag)[1])  # It needs no import.
        else:
            node = self._defined.find("attribute", use, qname) if qname else use
            tag, kind = self._tag(node), self._simple(node, node.get("type"), "anySimpleType")
        kind, text = self._with_default(use if _default(use) is not None else node, kind)
        optional = use.get("use") != "required"
        default = None if text is None else kind.wire.read(text)
        implied = optional and text is not None
        place = Place("attribute", tag)
        return placed(
            split(tag)[1], kind, place, optional=optional, default=default, implied=implied
        )

    def _with_default(self, node: Element, kind: Type) -> tuple[Type, str | None]:
        if (text := _default(node)) is None:
            return kind, None
        if isinstance(kind, Record):
            raise self._defined.unsupported(node, "a default for an element of a complex type")
        if not simple_types.accepts(kind, text):
            raise self._defined.fault(node, f"the default {text!r} is not a valid {kind.name}")
        if node.get("fixed") is None:
            return kind, text
        if isinstance(kind, Enumeration):
            return replace(kind, symbols={kind.wire.read(text): 0}), text
        return replace(kind, bounds=(*kind.bounds, bounds.one_of([kind.wire.read(text)]))), text

    def _particle(self, node: Element) -> list[Part]:
        self._step(node)
        low, high = self._occurs(node)
        name, is_choice = kind_of(node), False
        if high == 0:
            return []
        if name == "element":
            qname = node.get("ref")
            declared = self._defined.find("element", node, qname) if qname else node
            parts, is_choice = list[Part](self._declarations(declared)), True
            name = declared.get("name", "")
        elif name == "any":
            kind = wildcards.element(node, self._defined.source(node).namespace)
            parts = [placed("any", kind, Place("any"))]
        elif name in _COMPOSITORS:
            group = self._group(node)
            name = split(self._defined.name_in(node, node.get("ref", kind_of(group))))[1]
            is_choice, each = kind_of(group) == "choice", map(self._particle, children(group))
            parts = [_only(found) for found in each if found or is_choice]
        else:
            raise self._defined.unsupported(node)
        if not parts:
            return []
        part = parts[0] if len(parts) == 1 else Group(parts, is_choice)
        if high > 1:
            with self._as_unsupported(node):
                return [repeated(part, name, low, high)]
        return [replace(part, optional=True) if low == 0 else part]

    def _declarations(self, node: Element) -> list[Field]:
        """An element, unless it is abstract, and all that can be substituted for it."""
        self._step(node)
        found = [] if _is_true(node, "abstract") else [self._element(node)]
        for member in self._substitutes.get(node, ()):
            found += self._declarations(member)
        if not found:
            raise self._defined.unsupported(node, "an abstract element with no substitute")
        return found

    def _element(self, node: Element) -> Field:
        for each in children(node):
            if not kind_of(each).endswith("Type"):
                raise self._defined.unsupported(each)
        typed = node
        while not (typed.get("type") or children(typed)) and typed.get("substitutionGroup"):
            self._step(typed)
            typed = self._defined.find("element", typed, typed.get("substitutionGroup", ""))
        qname = typed.get("type")
        kind, text = self._with_default(node, self._type(typed, qname))
        default = None if text is None else kind.wire.read(text)
        place = Place(
            "element", self._tag(node), qname and self._defined.name_in(typed, qname), text
        )
        kind = Nillable(kind.name, kind) if _is_true(node, "nillable") else kind
        return placed(node.get("name", ""), kind, place, default=default)

    @cached_property
    def _substitutes(self) -> dict[Element, list[Element]]:
        elements, found = self._defined.all("element"), dict[Element, list[Element]]()
        for each in elements.values():
            for qname in each.get("substitutionGroup", "").split():
                if (head := elements.get(self._defined.name_in(each, qname))) is not None:
                    found.setdefault(head, []).append(each)
        return found

    def _tag(self, node: Element) -> str:
        source, name = self._defined.source(node), node.get("name", "")
        if not simple_types.accepts(builtin("NCName"), name) or name.strip(SPACE) != name:
            raise self._defined.fault(node, f"{name!r} cannot be the name of an {kind_of(node)}")
        form = node.get("form") or source.root.get(f"{kind_of(node)}FormDefault")
        is_qualified = form == "qualified" or node.getparent() is source.root
        return joined(source.namespace if is_qualified else None, name)

    def _group(self, node: Element) -> Element:
        if kind_of(node) != "group":
            return node
        return self._only_child(self._defined.find("group", node, node.get("ref", "")))

    def _occurs(self, node: Element) -> tuple[int, float]:
        low, high = (node.get(each, "1").strip(SPACE) for each in ("minOccurs", "maxOccurs"))
        are_counts = all(
            each.isdecimal() and len(each) < 20 for each in (low, high.replace("unbounded", low))
        )
        if not are_counts or (high != "unbounded" and int(low) > int(high) > 0):
            raise self._defined.fault(node, f"it cannot occur from {low} to {high} times")
        return int(low), math.inf if high == "unbounded" else int(high)

    def _only_child(self, node: Element) -> Element:
        if len(found := children(node)) != 1:
            raise self._defined.fault(node, f"an xs:{kind_of(node)} must have one definition in it")
        return found[0]

    def _step(self, node: Element) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise self._defined.fault(node, f"the schema expands to over {_MOST_STEPS} parts")


def _only(parts: list[Part]) -> Part:
    return parts[0] if parts else Group([])


def _default(node: Element) -> str | None:
    return node.get("fixed", node.get("default"))


def _is_true(node: Element, attribute: str) -> bool:
    return node.get(attribute, "").strip(SPACE) in ("true", "1")
