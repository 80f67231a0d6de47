"""Parses ASN.1 modules. Values and constraints are only located, and read when a type needs them.

So a module may have what is not supported, such as information objects, if the event does not.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from wiretag.serdes.formats.asn1.tokens import Tokens

_TWO_WORDS = {"BIT": "STRING", "OCTET": "STRING", "OBJECT": "IDENTIFIER"}
_TWO_WORDS |= {"CHARACTER": "STRING", "EMBEDDED": "PDV"}
_CLASSES = {"UNIVERSAL": 0, "APPLICATION": 1, "PRIVATE": 3}
CONTEXT = 2


@dataclass(eq=False)
class Module:
    """One module's definitions."""

    name: str
    tagging: str = "EXPLICIT"
    is_extensible: bool = False
    imports: dict[str, str] = field(default_factory=dict)
    """The module that each name comes from."""
    types: dict[str, Notation] = field(default_factory=dict)
    values: dict[str, tuple[Notation, Tokens]] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    """The names that its definitions refer to."""


class Component(NamedTuple):
    """A part of a SEQUENCE, SET or CHOICE. `COMPONENTS OF` has no name."""

    name: str
    type: Notation
    optional: bool = False
    default: Tokens | None = None
    addition: int | None = None
    """Which extension addition it is, or is in."""
    in_group: bool = False


@dataclass(eq=False)
class Notation:
    """A type as it is written. `word` is a built-in type, a name, or `[` for a tag."""

    word: str
    module: Module
    place: Tokens
    unsupported: str = ""
    inner: Notation | None = None
    tag: tuple[int, Tokens, str] | None = None
    """Its class, its number, and IMPLICIT or EXPLICIT."""
    components: list[Component] = field(default_factory=list)
    named: dict[str, Tokens | None] = field(default_factory=dict)
    """Its named numbers, bits or symbols."""
    marker: int | None = None
    """How many symbols or components come before its `...`."""
    constraints: list[Tokens] = field(default_factory=list)


def parse(tokens: Tokens) -> list[Module]:
    if not tokens.peek():
        raise tokens.fault("it is empty; expected a module: Name DEFINITIONS ::= BEGIN ... END")
    modules = [_module(tokens)]
    while tokens.peek():
        modules.append(_module(tokens))
    return modules


def _module(tokens: Tokens) -> Module:
    module = Module(tokens.name(upper=True))
    if tokens.peek() == "{":
        tokens.skip_group()
    if tokens.peek().startswith('"'):
        tokens.take()
    tokens.expect("DEFINITIONS")
    for tagging in "EXPLICIT", "IMPLICIT", "AUTOMATIC":
        if tokens.accept(tagging, "TAGS"):
            module.tagging = tagging
    module.is_extensible = tokens.accept("EXTENSIBILITY", "IMPLIED")
    tokens.expect("::=", "BEGIN")
    if tokens.accept("EXPORTS"):
        while tokens.take() != ";":
            pass
    if tokens.accept("IMPORTS"):
        while not tokens.accept(";"):
            _imports(tokens, module)
    while not tokens.accept("END"):
        _assignment(tokens, module)
    return module


def _imports(tokens: Tokens, module: Module) -> None:
    names = list(iter(tokens.take, "FROM"))
    source = tokens.name(upper=True)
    for name in names:  # One that two modules give must be written with its module.
        module.imports[name] = source if module.imports.get(name, source) == source else ""
    if tokens.peek() == "{":
        tokens.skip_group()
    elif tokens.peek().islower() and tokens.peek(1) not in (",", "FROM", "{"):
        tokens.take()
    if tokens.accept("WITH"):
        tokens.take()


def _assignment(tokens: Tokens, module: Module) -> None:
    place = tokens.here()
    name = tokens.name(upper=tokens.peek()[:1].isupper())
    if name in module.types or name in module.values:
        raise place.fault(f"{name} is defined twice")
    has_parameters = tokens.peek() == "{" and tokens.skip_group()
    if tokens.accept("::="):
        module.types[name] = _type(tokens, module)
        if has_parameters:
            module.types[name].unsupported = f"the parameterized type {name}"
        return
    if tokens.peek() == "MACRO":
        raise tokens.unsupported("MACRO")
    kind = _type(tokens, module)
    tokens.expect("::=")
    value = tokens.skip_value()
    if name[0].islower():
        module.values[name] = kind, value
    else:
        module.types[name] = Notation(name, module, place, f"the value set or object set {name}")


def _type(tokens: Tokens, module: Module) -> Notation:
    found = Notation(tokens.peek(), module, tokens.here())
    if tokens.accept("["):
        tag_class = _CLASSES[tokens.take()] if tokens.peek() in _CLASSES else CONTEXT
        number = tokens.skip_value()
        tokens.expect("]")
        mode = tokens.take() if tokens.peek() in ("IMPLICIT", "EXPLICIT") else module.tagging
        found.tag, found.inner = (tag_class, number, mode), _type(tokens, module)
        return found
    word = tokens.name(upper=True)
    if word in _TWO_WORDS and tokens.accept(_TWO_WORDS[word]):
        found.word = word = f"{word} {_TWO_WORDS[word]}"
    if word in ("SEQUENCE", "SET", "CHOICE") and tokens.peek() == "{":
        _components(tokens, found)
    elif word in ("SEQUENCE", "SET"):
        _list(tokens, found)
    elif word in ("ENUMERATED", "INTEGER", "BIT STRING"):
        _named_numbers(tokens, found)
    elif word == "ANY" and tokens.accept("DEFINED", "BY"):
        tokens.take()
    else:
        _reference(tokens, found)
    while tokens.peek() == "(":
        found.constraints.append(tokens.skip_group())
    return found


def _list(tokens: Tokens, found: Notation) -> None:
    found.word += " OF"
    if tokens.peek() in ("SIZE", "("):
        found.constraints.append(tokens.here())
        tokens.accept("SIZE")
        if tokens.peek() == "(":
            tokens.skip_group()
    tokens.expect("OF")
    if tokens.peek()[:1].islower():
        tokens.take()
    found.inner = _type(tokens, found.module)


def _reference(tokens: Tokens, found: Notation) -> None:
    if found.word == "INSTANCE" and tokens.accept("OF"):
        found.unsupported = f"INSTANCE OF {tokens.take()}"
    while tokens.accept("."):
        found.word += f".{tokens.take()}"
    found.module.used.add(found.word)
    if "&" in found.word or found.word == "CLASS":
        found.unsupported = f"{found.word}, of an information object class,"
    if tokens.peek() == "{":
        tokens.skip_group()
        found.unsupported = found.unsupported or f"the parameterized type {found.word}"
    if tokens.accept("WITH", "SYNTAX") and tokens.peek() == "{":
        tokens.skip_group()


def _named_numbers(tokens: Tokens, found: Notation) -> None:
    for _ in tokens.listed() if tokens.peek() == "{" or found.word == "ENUMERATED" else ():
        if _marker(tokens):
            found.marker = len(found.named)
            continue
        if (name := tokens.name(upper=False)) in found.named:
            raise tokens.fault(f"{name} is listed twice")
        found.named[name] = None
        if tokens.accept("("):
            found.named[name] = tokens.skip_value()
            tokens.expect(")")


def _marker(tokens: Tokens) -> bool:
    if (found := tokens.accept("...")) and tokens.accept("!"):
        tokens.skip_value()
    return found


def _components(tokens: Tokens, found: Notation) -> None:
    addition: int | None = None
    for _ in tokens.listed():
        if _marker(tokens):  # After a second one, the root goes on.
            addition = 0 if found.marker is None else None
            found.marker = len(found.components) if found.marker is None else found.marker
            continue
        in_group = addition is not None and tokens.accept("[", "[")
        if in_group and tokens.peek(1) == ":":
            tokens.at += 2  # its version number
        found.components.append(_component(tokens, found.module, addition, in_group))
        while in_group and not tokens.accept("]", "]"):
            tokens.expect(",")
            found.components.append(_component(tokens, found.module, addition, in_group))
        addition = None if addition is None else addition + 1


def _component(tokens: Tokens, module: Module, addition: int | None, in_group: bool) -> Component:
    name = "" if tokens.accept("COMPONENTS", "OF") else tokens.name(upper=False)
    kind = _type(tokens, module)
    default = tokens.skip_value() if tokens.accept("DEFAULT") else None
    return Component(
        name, kind, bool(default) or tokens.accept("OPTIONAL"), default, addition, in_group
    )
