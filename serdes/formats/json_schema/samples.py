"""Makes random values for a JSON Schema, by guessing and then validating each guess."""

import math
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction
from random import Random
from typing import Any
from uuid import UUID

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.json_schema.model import OF_KIND, Case, Node, exact, kind_of
from wiretag.serdes.formats.json_schema.patterns import matches
from wiretag.serdes.formats.json_schema.steps import fresh
from wiretag.serdes.values.pattern_samples import text_for
from wiretag.serdes.values.samples import sample_primitive

PLAIN_FROM_DEPTH = 5

_DEEPEST = 40
_TRIES = 16
_MOST_GUESSES = 50_000
_LONGEST = 100_000
_FORMATS: dict[str, Callable[[Random], str]] = {
    "date-time": lambda random: _moment(random).isoformat(),
    "date": lambda random: _moment(random).date().isoformat(),
    "time": lambda random: _moment(random).timetz().isoformat(),
    "uuid": lambda random: str(UUID(int=random.getrandbits(128), version=4)),
    "decimal": lambda random: f"{random.randrange(1000)}.{random.randrange(100):02}",
    "duration": lambda random: f"P{random.randrange(30)}D",
    "ipv4": lambda random: f"192.0.2.{random.randrange(256)}",
    "ipv6": lambda random: f"2001:db8::{random.randrange(256):x}",
    "json-pointer": lambda random: f"/items/{random.randrange(9)}",
    "relative-json-pointer": lambda random: f"{random.randrange(9)}/items",
    "email": lambda random: f"user{random.randrange(100)}@example.com",
    "hostname": lambda random: f"host{random.randrange(100)}.example.com",
    "uri": lambda random: f"https://example.com/{random.randrange(100)}",
}
_LIKE = {
    "idn-email": "email",
    "idn-hostname": "hostname",
    "iri": "uri",
    "uri-reference": "uri",
    # pydantic's own
    "uuid4": "uuid",
    "name-email": "email",
    **dict.fromkeys(["ipvanyaddress", "ipvanyinterface", "ipvanynetwork"], "ipv4"),
    **{f"{ip}{of}": ip for ip in ("ipv4", "ipv6") for of in ("interface", "network")},
}


class NoValue(SchemaError):
    """No guess was valid."""

    def __init__(self) -> None:
        super().__init__("no value that fits this schema was found; give it `examples`")


class ValidatingSampler:
    """Makes one value, within a limit on the number of guesses."""

    checks_formats = True

    def __init__(self, random: Random) -> None:
        self._random = random
        self._guesses = 0

    def sample(self, node: Node, depth: int = 0) -> Any:
        """From some depth on, takes the shortest way out, so that recursive schemas end."""
        cases = [each for case in node.cases for each in (case, *_conditional(case))]
        options = [(case, kind) for case in cases for kind in _likely_kinds(case)]
        self._random.shuffle(options)
        if depth >= PLAIN_FROM_DEPTH:
            options.sort(key=lambda option: _weight(*option))
        options += [(c, kind) for c in node.cases if not c.is_typed for kind in c.kinds]
        for attempt in range(max(_TRIES, len(options)) if options and depth < _DEEPEST else 0):
            self._guesses += 1
            if self._guesses > _MOST_GUESSES:
                break
            with suppress(NoValue):
                value = self._guess(*options[attempt % len(options)], depth, attempt)
                if node.accepts(value, formats=self.checks_formats):
                    return value
        for example in (each for case in node.cases for each in _examples(case)):
            if node.accepts(example, formats=True):
                return fresh(example)
        raise NoValue

    def _guess(self, case: Case, kind: str, depth: int, attempt: int) -> Any:
        if case.listed is not None:
            fitting = [each for each in case.listed if kind_of(each) == kind and case.accepts(each)]
            return fresh(self._random.choice(fitting or case.listed))
        # Later attempts vary more, and early ones in a plain value are the least that may fit.
        chance = (0.8 if depth < PLAIN_FROM_DEPTH else 0) if attempt < _TRIES // 4 else 0.5
        if kind == "object":
            return self._object(case, depth + 1, chance)
        if kind == "array":
            return self._array(case, depth + 1, chance)
        if kind == "number":
            return _number(case, self._random)
        return (
            _text(case, self._random) if kind == "string" else sample_primitive(kind, self._random)
        )

    def _object(self, case: Case, depth: int, chance: float) -> dict[str, Any]:
        value = {name: self.sample(case.part(name), depth) for name in case.required}
        least, most = case.least("minProperties"), case.most("maxProperties")
        optional = [name for name in case.declared if name not in value]
        if case.is_map or least > len(case.declared):
            optional += self._keys(case, min(least, _MOST_GUESSES) + 2)
        for name in optional:
            if len(value) < most and (len(value) < least or self._random.random() < chance):
                with suppress(NoValue):
                    value[name] = self.sample(case.part(name), depth)
        return value

    def _keys(self, case: Case, count: int) -> list[str]:
        names = case.model.node([OF_KIND["string"], *case.said("propertyNames")])
        keys = []
        with suppress(NoValue):
            for _ in range(count):
                key = self.sample(names)
                if case.patterns:  # Many say only how a key begins.
                    begun = text_for(
                        pattern := self._random.choice(case.patterns), self._random, matches
                    )
                    key = begun + key if matches(pattern, begun + key) else begun
                keys.append(key)
        return keys

    def _array(self, case: Case, depth: int, chance: float) -> list[Any]:
        contains = case.said("contains")
        wanted = max(case.said("minContains"), default=1) if contains else 0
        least = max(case.least("minItems"), int(wanted))
        extra = sum(self._random.random() < chance for _ in range(max(3, case.prefix)))
        items: list[Any] = []
        with suppress(NoValue):
            for place in range(min(max(least, extra), case.most("maxItems"))):
                node = case.part(place).narrowed(*contains) if place < wanted else case.part(place)
                guesses = (self.sample(node, depth) for _ in range(_TRIES))
                unique = any(case.said("uniqueItems"))
                items += [next((g for g in guesses if not (unique and g in items)), None)]
        return items


def _conditional(case: Case) -> Iterator[Case]:
    for each in case.members:
        if "if" in each:
            yield from case.narrowed(each["if"], each.get("then", True)).cases
            yield from case.narrowed(each.get("else", False)).cases


def _likely_kinds(case: Case) -> list[str]:
    """Where no type is named, the one that its keywords speak of."""
    if case.is_typed:
        return list(case.kinds)
    if case.declared or case.patterns or not case.part(None).is_anything:
        return ["object"]
    return ["array"] if case.prefix or case.said("items") else ["string", "number", "boolean"]


def _weight(case: Case, kind: str) -> int:
    if kind == "object":
        return 2 + sum(bool(case.part(name).cases_of("object")) for name in case.required)
    return 1 if kind == "array" else 0


def _examples(case: Case) -> list[Any]:
    return [
        *(each for examples in case.said("examples") for each in examples),
        *case.said("default"),
    ]


def _number(case: Case, random: Random) -> int | float:
    whole = case.is_whole or bool(case.said("multipleOf")) or random.random() < 0.2
    usual = exact(sample_primitive("int" if whole else "double", random))
    lows = map(exact, case.said("minimum") + case.said("exclusiveMinimum"))
    highs = map(exact, case.said("maximum") + case.said("exclusiveMaximum"))
    low, high = max(lows, default=None), min(highs, default=None)
    if low is not None and usual <= low:
        usual = _between(low, low + 10 if high is None else high, random)
    elif high is not None and usual >= high:
        usual = _between(high - 10 if low is None else low, high, random)
    steps = [*map(exact, case.said("multipleOf")), *[Fraction(1)] * case.is_whole]
    if steps:
        step = Fraction(
            math.lcm(*(each.numerator for each in steps)),
            math.gcd(*(each.denominator for each in steps)),
        )
        usual = random.choice([math.floor, math.ceil])(usual / step) * step
    return int(usual) if usual.denominator == 1 or abs(usual) > 2**53 else float(usual)


def _between(low: Fraction, high: Fraction, random: Random) -> Fraction:
    return low + (high - low) * random.choice([0, 100, *random.sample(range(100), 4)]) / 100


def _text(case: Case, random: Random) -> str:
    least, most = min(case.least("minLength"), _LONGEST), case.most("maxLength")
    if "base64" in case.said("contentEncoding"):
        blocks = min(max(math.ceil(least / 4), random.randrange(3)), most // 4)
        return b64encode(random.randbytes(3 * blocks)).decode()
    makers = [
        _FORMATS[n] for each in case.said("format") if (n := _LIKE.get(each, each)) in _FORMATS
    ]
    if makers:
        text = makers[0](random)
        if makers[0] is not _FORMATS["email"]:
            return text
        return text.rjust(least, "u") if len(text) <= most else text.removeprefix("user")
    if patterns := case.said("pattern"):
        text = text_for(random.choice(patterns), random, matches)
    else:
        text = sample_primitive("string", random)
    return text.ljust(least, text[-1:] or "x")[:most]


def _moment(random: Random) -> datetime:
    return datetime.fromtimestamp(random.randrange(1_500_000_000, 2_000_000_000), UTC)
