"""Makes one type of some modules, with its tags. What that type does not use is not looked at."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, groupby
from typing import Any, NamedTuple

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.asn1 import values
from wiretag.serdes.formats.asn1.constraints import constrained
from wiretag.serdes.formats.asn1.contents import BUILTINS
from wiretag.serdes.formats.asn1.layout import FieldLayout, Layout, Tag, Tags
from wiretag.serdes.formats.asn1.syntax import CONTEXT, Component, Module, Notation
from wiretag.serdes.formats.asn1.tokens import Tokens
from wiretag.serdes.formats.by_name.bounds import passing
from wiretag.serdes.formats.by_name.model import (
    Enumeration,
    Field,
    Group,
    Items,
    Record,
    Scalar,
    Type,
    types_in,
)
from wiretag.serdes.values.value_type import ScalarType

_CONSTRUCTED = {"SEQUENCE": 16, "SEQUENCE OF": 16, "SET": 17, "SET OF": 17}
_ENUMERATED = 10
_UNSUPPORTED = (
    *("DATE", "DATE-TIME", "DURATION", "TIME", "TIME-OF-DAY", "RELATIVE-OID", "OID-IRI"),
    *("RELATIVE-OID-IRI", "EXTERNAL", "EMBEDDED PDV", "CHARACTER STRING", "TYPE-IDENTIFIER"),
)
# Types that each take in another twice would take for ever.
_MOST_STEPS = 200_000
_MOST_TAG = 2**28
# Any bytes pass here: the codec checks that they are one element.
_ANY = Scalar(
    "ANY",
    ScalarType(bytes),
    bounds=(passing("be one DER element", bool, lambda random: b"\x05\x00"),),
    wire=Layout("ANY"),
)


class Tagged(NamedTuple):
    """A type where it is used."""

    type: Type
    tags: Tags


def scalar(builtin: str, named: dict[str, int] | None = None) -> Tagged:
    entry = BUILTINS[builtin]
    kind = Scalar(
        builtin, entry.value, bounds=entry.bounds, wire=Layout(builtin, named=named or {})
    )
    return Tagged(kind, ((0, entry.tag),))


_OF_ASPECT = {"size": scalar("INTEGER").type, "alphabet": scalar("UTF8String").type}


class Linker:
    """`find` gives the module of a name, or None."""

    def __init__(self, find: Callable[[str], Module | None]) -> None:
        self._find = find
        self._made: dict[Notation, Tagged] = {}
        self._records: dict[Notation, Record] = {}
        self._defaults: dict[Field, tuple[Tokens, Module]] = {}
        self._steps = 0

    def root(self, module: Module, name: str) -> Tagged:
        found = self._type(module.types[name], name)
        for field in list(self._defaults):  # Every record has its fields by now.
            self._set_default(field)
        return found

    def _set_default(self, field: Field) -> None:
        """After those inside its type, which its value may leave out."""
        if field in self._defaults:
            tokens, module = self._defaults.pop(field)
            for kind in types_in(field.type):
                for inner in kind.fields.values() if isinstance(kind, Record) else ():
                    self._set_default(inner)
            field.default = self._value(module, tokens.here(), field.type)

    def _type(self, notation: Notation, name: str) -> Tagged:
        if notation not in self._made:
            if notation.unsupported or notation.word in _UNSUPPORTED:
                raise notation.place.unsupported(notation.unsupported or notation.word)
            kind, tags = self._unconstrained(notation, name)
            for each in notation.constraints:
                read = partial(self._value_of_aspect, notation.module, kind)
                kind = constrained(kind, each.here(), read)
            self._made[notation] = Tagged(kind, tags)
        return self._made[notation]

    def _unconstrained(self, notation: Notation, name: str) -> Tagged:
        word, inner = notation.word, notation.inner
        own = ((0, _CONSTRUCTED[word]),) if word in _CONSTRUCTED else ()
        if notation.tag and inner:
            tag_class, place, mode = notation.tag
            if not 0 <= (number := self._number(notation.module, place)) < _MOST_TAG:
                raise place.unsupported(f"the tag number {number}")
            return _tagged(self._type(inner, name), (tag_class, number), mode)
        if inner:
            item = self._type(inner, name)
            wire = Layout(word, item_tags=item.tags)
            return Tagged(Items(f"{word} {item.type.name}", item.type, wire=wire), own)
        if word in ("SEQUENCE", "SET", "CHOICE"):
            return Tagged(self._records.get(notation) or self._record(notation, name), own)
        if word == "ENUMERATED":
            return Tagged(self._enumeration(notation, name), ((0, _ENUMERATED),))
        if word in BUILTINS:
            places = notation.named.items()
            return scalar(word, {n: self._number(notation.module, at) for n, at in places if at})
        if word == "ANY":
            return Tagged(_ANY, ())
        module, name = self._home(notation.module, word, notation.place)
        return self._type(module.types[name], name)

    def _home(self, module: Module, name: str, place: Tokens) -> tuple[Module, str]:
        """The module that defines a type or a value."""
        source, _, name = name.rpartition(".")
        passed = set()
        while source or (name not in module.types and name not in module.values):
            source = source or module.imports.get(name, "")
            if not source or source in passed:
                raise place.fault(f"{name} is not defined, or is imported from two modules")
            passed.add(source)
            if (found := self._find(source)) is None:
                raise place.fault(
                    f"{name} is from the module {source}, which is not in the text, "
                    "nor in a .asn or .asn1 file beside it or in include_dirs="
                )
            module, source = found, ""
        return module, name

    def _enumeration(self, notation: Notation, name: str) -> Enumeration:
        given = {n: self._number(notation.module, at) for n, at in notation.named.items() if at}
        root = list(notation.named)[: notation.marker]
        used = {given[each] for each in root if each in given}
        free = (number for number in count() if number not in used)
        symbols = {each: given[each] if each in given else next(free) for each in root}
        wire, last, taken = Layout("ENUMERATED", named=dict(symbols)), -1, set(symbols.values())
        for each in list(notation.named)[len(root) :]:
            free = (number for number in count(last + 1) if number not in taken)
            symbols[each] = last = given[each] if each in given else next(free)
        if not root or len(set(symbols.values())) < len(symbols):
            raise notation.place.fault(f"{name} needs symbols, each with a number of its own")
        extensible = notation.marker is not None or notation.module.is_extensible
        return Enumeration(name, symbols, extensible=extensible, wire=wire)

    def _record(self, notation: Notation, name: str) -> Record:
        extensible = notation.marker is not None or notation.module.is_extensible
        is_choice = notation.word == "CHOICE"
        record = Record(name, is_choice, extensible=extensible, wire=Layout(notation.word))
        self._records[notation] = record
        components = list(self._components(notation))
        numbers: dict[str, int] = {}
        has_tags = any(each.name and each.type.tag for each in notation.components)
        if notation.module.tagging == "AUTOMATIC" and not has_tags:
            root_first = sorted(components, key=lambda each: each.addition is not None)
            numbers = {each.name: number for number, each in enumerate(root_first)}
        parts: list[Field | Group] = []
        in_groups = groupby(enumerate(components), lambda it: it[1].in_group and (it[1].addition,))
        for group, members in in_groups:
            fields = [self._field(each, numbers.get(each.name), at, record) for at, each in members]
            parts += [Group([*fields], optional=True)] if group and not is_choice else fields
        if is_choice and all(each.addition is not None or each.optional for each in components):
            raise notation.place.fault("a CHOICE needs an alternative")
        try:
            return record.define(parts)
        except SchemaError as error:
            raise notation.place.fault(str(error)) from None

    def _components(self, notation: Notation) -> Iterator[Component]:
        for each in notation.components:
            self._step(notation.place)
            if each.name:
                yield each
                continue
            source = each.type
            while source.tag or source.word not in ("SEQUENCE", "SET"):
                self._step(each.type.place)
                if source.tag and source.inner:
                    source = source.inner
                else:
                    module, name = self._home(source.module, source.word, source.place)
                    source = module.types[name]
            if each.addition is not None or source.unsupported:
                raise each.type.place.unsupported("this COMPONENTS OF")
            yield from (inner for inner in self._components(source) if inner.addition is None)

    def _field(self, component: Component, number: int | None, index: int, record: Record) -> Field:
        found = self._type(component.type, component.name)
        kind, tags = found if number is None else _tagged(found, (CONTEXT, number), "IMPLICIT")
        is_addition = component.addition is not None
        # An addition is missing from whatever an older version wrote, and a relay passed on.
        optional = component.optional or (is_addition and not component.in_group)
        field = Field(
            component.name,
            kind,
            key=component.name,
            slots=frozenset([tags[0] if number is not None or component.type.tag else index]),
            optional=optional and not record.is_choice,
            implied=component.default is not None and not record.is_choice,
            wire=FieldLayout(tags, is_addition),
        )
        if component.default and field.implied:
            self._defaults[field] = component.default, component.type.module
        return field

    def _number(self, module: Module, place: Tokens) -> int:
        return int(self._value(module, place.here(), _OF_ASPECT["size"]))

    def _value_of_aspect(self, module: Module, kind: Type, tokens: Tokens, aspect: str) -> Any:
        return self._value(module, tokens, _OF_ASPECT.get(aspect, kind))

    def _value(self, module: Module, tokens: Tokens, kind: Type) -> Any:
        self._step(tokens)
        return values.read(tokens, kind, partial(self._named_value, module))

    def _named_value(self, module: Module, tokens: Tokens, kind: Type) -> Any:
        place, name = tokens.here(), tokens.take()
        name += f".{tokens.take()}" if tokens.accept(".") else ""
        module, name = self._home(module, name, place)
        if name not in module.values:
            raise place.unsupported(f"the type {name} as a constraint")
        notation, value = module.values[name]
        # Its own type may be the one that it constrains, so only a plain number is read without.
        if not (kind.wire.builtin == "INTEGER" and value.peek().lstrip("-").isdecimal()):
            own = self._type(notation, name).type
            is_alike = all(each.wire.builtin.endswith("String") for each in (own, kind))
            if own.wire.builtin != kind.wire.builtin and not is_alike:
                raise place.fault(f"{name} is not a value of {kind.name}")
            kind = replace(kind, wire=own.wire) if kind.wire.builtin == "INTEGER" else kind
        return self._value(module, value.here(), kind)

    def _step(self, place: Tokens) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise place.fault(f"the type expands to over {_MOST_STEPS} parts")


def _tagged(inner: Tagged, tag: Tag, mode: str) -> Tagged:
    return Tagged(inner.type, (tag, *inner.tags[mode != "EXPLICIT" :]))
