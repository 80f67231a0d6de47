"""XSD's simple types: the built-in ones, and restrictions, lists and unions of them.

libxml2 judges patterns, and the built-in types that stay text, through a schema of one element.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache, lru_cache, partial
from operator import methodcaller
from random import Random
from typing import Any, NamedTuple

from lxml import etree

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.by_name import bounds
from wiretag.serdes.formats.by_name.bounds import Bound, passing
from wiretag.serdes.formats.by_name.match import NUMBERS, class_of
from wiretag.serdes.formats.by_name.model import Enumeration, Items, Scalar, Type
from wiretag.serdes.formats.by_name.samples import Samples
from wiretag.serdes.formats.xml import spelling
from wiretag.serdes.formats.xml.parsing import SPACE, XS
from wiretag.serdes.values.pattern_samples import text_for
from wiretag.serdes.values.value_type import ScalarType

Facet = tuple[str, str]


class Spelling(NamedTuple):
    """A simple type's `wire`."""

    builtin: str
    parse: Callable[[str], Any] = str
    show: Callable[[Any], str] = str
    normalise: Callable[[str], str] = str
    patterns: tuple[Callable[[str], bool], ...] = ()
    """Of a type whose values are not text."""

    def read(self, text: str) -> Any:
        text = self.normalise(text)
        if self.patterns and not all(matches(text) for matches in self.patterns):
            raise ValueFault("it does not match its type's pattern")
        try:
            return self.parse(text)
        except (ValueError, OverflowError):
            pass  # Its text may quote the payload.
        raise ValueFault(f"it is not an xs:{self.builtin} that Python can hold")

    def write(self, value: Any) -> str:
        if not self.patterns:
            return self.show(value)
        for text in spelling.respellings(value, self.show(value)):
            if all(matches(text) for matches in self.patterns):
                return text
        raise ValueFault("it has no spelling that matches its type's pattern")


_REPLACED = passing("have no tab or line end", lambda text: spelling.replaced(text) == text)
_COLLAPSED = passing(
    "have no space at either end, nor two in a row", lambda text: spelling.collapsed(text) == text
)
_ONE_WORD = passing("be one word", lambda text: text and not any(map(text.__contains__, SPACE)))
_WHITESPACE: dict[str, tuple[Callable[[str], str], tuple[Bound, ...]]] = {
    "preserve": (str, ()),
    "replace": (spelling.replaced, (_REPLACED,)),
    "collapse": (spelling.collapsed, (_REPLACED, _COLLAPSED)),
}
_SINGLE = Bound(
    "bits", 32, lambda n: not 2.0**128 - 2.0**103 <= abs(n) < float("inf"), "fit a 32-bit float"
)

_TEXTS = {"string": "preserve", "anySimpleType": "preserve", "normalizedString": "replace"}
_TEXTS |= {"token": "collapse", "anyURI": "collapse"}
_CHECKED_TEXTS = {
    "language": "en",
    "Name": "name",
    "NCName": "name",
    "NMTOKEN": "name",
    "duration": "PT5M",
    "gYear": "2024",
    "gYearMonth": "2024-05",
    "gMonth": "--05",
    "gMonthDay": "--05-17",
    "gDay": "---17",
}
_LANGUAGE = "([a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*)?"
_LISTS = {"NMTOKENS": "NMTOKEN", "IDREFS": "IDREF"}
_WIDTHS = {"Byte": 8, "Short": 16, "Int": 32, "Long": 64}
_INTEGERS: dict[str, tuple[int | None, int | None, int | None]] = {
    "integer": (None, None, None),
    "nonNegativeInteger": (0, None, None),
    "positiveInteger": (1, None, None),
    "nonPositiveInteger": (None, 0, None),
    "negativeInteger": (None, -1, None),
    **{name.lower(): (-(2 ** (n - 1)), 2 ** (n - 1) - 1, n) for name, n in _WIDTHS.items()},
    **{f"unsigned{name}": (0, 2**n - 1, n) for name, n in _WIDTHS.items()},
}
_OTHERS: dict[str, tuple[ScalarType, Callable[[str], Any], Callable[[Any], str]]] = {
    "boolean": (ScalarType(bool), spelling.boolean, spelling.show_boolean),
    "decimal": (ScalarType(Decimal), spelling.decimal, spelling.show_decimal),
    "float": (ScalarType(float, bits=32), spelling.double, spelling.show_double),
    "double": (ScalarType(float, bits=64), spelling.double, spelling.show_double),
    "hexBinary": (ScalarType(bytes), spelling.hexadecimal, spelling.show_hexadecimal),
    "base64Binary": (ScalarType(bytes), spelling.base64, spelling.show_base64),
    "date": (ScalarType(date), spelling.day, spelling.show_day),
    "time": (ScalarType(time, unit="us"), spelling.clock, spelling.show_time),
    "dateTime": (ScalarType(datetime, unit="ns"), spelling.moment, spelling.show_time),
}
_RANGES: dict[str, Callable[[Any], Bound]] = {
    "minInclusive": bounds.at_least,
    "minExclusive": partial(bounds.at_least, exclusive=True),
    "maxInclusive": bounds.at_most,
    "maxExclusive": partial(bounds.at_most, exclusive=True),
}
_COUNTS: dict[str, list[Callable[[int], Bound]]] = {
    "length": [bounds.shortest, bounds.longest],
    "minLength": [bounds.shortest],
    "maxLength": [bounds.longest],
    "totalDigits": [bounds.most_digits],
    "fractionDigits": [bounds.most_decimals],
}
FACETS = {*_RANGES, *_COUNTS, "enumeration", "pattern", "whiteSpace"}
_stripped = methodcaller("strip", SPACE)


@cache
def builtin(name: str) -> Type:
    """Raises `KeyError` for one that is not supported."""
    found = list[Bound]()
    if name in ("ID", "IDREF"):
        base = builtin("NCName")
        distinct = replace(base.bounds[-1], example=lambda random: f"id{random.randrange(10**6)}")
        wire = base.wire._replace(builtin=name)
        return replace(base, name=f"xs:{name}", bounds=(*base.bounds[:-1], distinct), wire=wire)
    if name in _LISTS:
        return replace(list_of(builtin(_LISTS[name]), f"xs:{name}"), bounds=(bounds.shortest(1),))
    if name in _INTEGERS:
        low, high, bits = _INTEGERS[name]
        value = ScalarType(int, bits=bits, signed=low is None or low < 0)
        wire = Spelling(name, spelling.integer, str, _stripped)
        found += [bounds.at_least(low)] if low is not None else []
        found += [bounds.at_most(high)] if high is not None else []
    elif name in _OTHERS:
        value, parse, show = _OTHERS[name]
        wire, found = Spelling(name, parse, show, _stripped), [_SINGLE] * (name == "float")
    else:
        normalise, kept = _WHITESPACE["collapse" if name in _CHECKED_TEXTS else _TEXTS[name]]
        value, wire, found = ScalarType(str), Spelling(name, normalise=normalise), list(kept)
        if example := _CHECKED_TEXTS.get(name):
            found.append(
                passing(f"be an xs:{name}", _libxml2_check(name, ()), lambda random: example)
            )
    return Scalar(f"xs:{name}", value, bounds=tuple(found), wire=wire)


def of_xml_attribute(name: str) -> Type:
    """The type of `xml:lang` and its like."""
    if name == "lang":
        return restricted(builtin("token"), [("pattern", _LANGUAGE)], "xml:lang")
    if name == "space":
        spaces = [("enumeration", "default"), ("enumeration", "preserve")]
        return restricted(builtin("token"), spaces, "xml:space")
    return builtin("ID" if name == "id" else "anyURI")


def list_of(item: Type, name: str) -> Items:
    if isinstance(item, Scalar) and item.value.cls in (str, bytes):
        word = _ONE_WORD if item.value.cls is str else bounds.shortest(1)
        item = replace(item, bounds=(*item.bounds, word))
    elif isinstance(item, Enumeration):
        item = replace(item, symbols=_numbered(filter(_ONE_WORD.holds, item.symbols)))
    wire = Spelling(
        "list",
        lambda text: [item.wire.read(each) for each in text.split(" ") if each],
        lambda items: " ".join(map(item.wire.write, items)),
        spelling.collapsed,
    )
    return Items(name, item, wire=wire)


def union_of(members: Sequence[Type], name: str) -> Type:
    """Its values are text, since text can fit several members."""
    wire = Spelling("string")
    enumerations = [each for each in members if isinstance(each, Enumeration)]
    if len(enumerations) == len(members) and len({each.wire.normalise for each in members}) == 1:
        symbols = [symbol for each in enumerations for symbol in each.symbols]
        return Enumeration(name, _numbered(symbols), wire=members[0].wire)

    def example(random: Random) -> str:
        member = random.choice(members)
        return str(member.wire.write(Samples(member, random).value(member, 1)))

    demand = f"fit one of: {'; '.join(map(_described, members))}"
    fits = passing(demand, lambda text: any(accepts(each, text) for each in members), example)
    return Scalar(name, ScalarType(str), bounds=(fits,), wire=wire)


def accepts(kind: Type, text: str) -> bool:
    with suppress(ValueFault):
        return holds(kind, kind.wire.read(text))
    return False


def holds(kind: Type, value: Any) -> bool:
    if isinstance(kind, Enumeration) and value not in kind.symbols:
        return False
    if isinstance(kind, Items) and not all(holds(kind.item, each) for each in value):
        return False
    return all(each.of_spelling or each.holds(value) for each in kind.bounds)


def restricted(base: Type, facets: Sequence[Facet], name: str) -> Type:
    """Raises `ValueError` or `ValueFault` for a facet that is wrong, or does not apply."""
    kind = replace(base, name=name or base.name)
    is_text = class_of(base) is str
    for facet, text in facets:
        if facet == "whiteSpace" and is_text and text != "preserve":
            normalise, kept = _WHITESPACE.get(text) or _misapplied(facet, base)
            kind.wire, kind.bounds = kind.wire._replace(normalise=normalise), kind.bounds + kept
        elif facet in _COUNTS:
            if class_of(base) not in ((int, Decimal) if "Digits" in facet else (str, bytes, None)):
                _misapplied(facet, base)
            kind.bounds += tuple(make(int(text)) for make in _COUNTS[facet])
        elif facet in _RANGES:
            kind.bounds += (_range(base, facet, text),)
    if patterns := [text for facet, text in facets if facet == "pattern"]:
        _add_patterns(kind, patterns)
    plain = kind.wire._replace(patterns=())
    listed = [plain.read(text) for facet, text in facets if facet == "enumeration"]
    if is_text and (listed or isinstance(kind, Enumeration)):
        symbols = listed or list(getattr(kind, "symbols", ()))
        return Enumeration(kind.name, _numbered(filter(partial(holds, kind), symbols)), wire=plain)
    kind.bounds += (bounds.one_of(listed),) if listed else ()
    if isinstance(kind, Scalar) and kind.value.cls is Decimal:
        precision, scale = (bounds.tightest(kind.bounds, each) for each in ("digits", "decimals"))
        if precision is not None and scale is not None:
            # Unlike a database's, it can have all its digits before the point.
            kind.value = ScalarType(Decimal, precision=precision + scale, scale=scale)
    return kind


def _misapplied(facet: str, base: Type) -> Any:
    raise ValueFault(f"this xs:{facet} does not apply to {base.name}")


def _range(base: Type, facet: str, text: str) -> Bound:
    wire: Spelling = base.wire._replace(patterns=())
    limit = wire.read(text)
    if class_of(base) in NUMBERS:
        return _RANGES[facet](limit)
    # Times with and without a zone, and durations, have an order of XSD's own.
    is_within = _libxml2_check(wire.builtin, ((facet, text),))
    return passing(f"keep to {facet} {text}", lambda it: is_within(wire.show(it)), lambda r: limit)


def _add_patterns(kind: Type, patterns: list[str]) -> None:
    matches = _libxml2_check("string", tuple(("pattern", each) for each in patterns))
    demand = f"match the pattern {'|'.join(patterns)}"

    def example(random: Random) -> Any:
        text = text_for(random.choice(patterns), random, _matches_atom)
        with suppress(ValueFault):
            return kind.wire.read(text)
        return None

    def is_spelled(value: Any) -> bool:
        with suppress(ValueFault):
            return value is not None and kind.wire.write(value) is not None
        return False

    if class_of(kind) is str:
        kind.bounds += (passing(demand, matches, example),)
    else:
        kind.wire = kind.wire._replace(patterns=(*kind.wire.patterns, matches))
        kind.bounds += (replace(passing(demand, is_spelled, example), of_spelling=True),)


@lru_cache(maxsize=1_000)
def _libxml2_check(base: str, facets: tuple[Facet, ...]) -> Callable[[str], bool]:
    root = etree.Element(XS + "schema", nsmap={"xs": XS[1:-1]})
    simple = etree.SubElement(etree.SubElement(root, XS + "element", name="v"), XS + "simpleType")
    restriction = etree.SubElement(simple, XS + "restriction", base=f"xs:{base}")
    for facet, value in facets:
        etree.SubElement(restriction, XS + facet, value=value)
    try:
        schema = etree.XMLSchema(root)
    except etree.XMLSchemaParseError:
        facet, value = facets[0]
        raise ValueFault(f"the xs:{facet} {value!r:.200} is not valid for xs:{base}") from None

    def is_valid(text: str) -> bool:
        element = etree.Element("v")
        try:
            element.text = text
            return schema.validate(element)
        except (ValueError, etree.XMLSchemaValidateError):  # libxml2 bounds its backtracking.
            return False

    return is_valid


def _matches_atom(anchored: str, text: str) -> bool:
    with suppress(ValueFault):
        return _libxml2_check("string", (("pattern", anchored[1:-1]),))(text)
    return False


def _numbered(symbols: Any) -> dict[str, int]:
    return {symbol: number for number, symbol in enumerate(dict.fromkeys(symbols))}


def _described(kind: Type) -> str:
    inner = [_described(kind.item)] if isinstance(kind, Items) else getattr(kind, "symbols", ())
    return ", ".join([f"xs:{kind.wire.builtin}", *inner, *(each.demand for each in kind.bounds)])
