"""A parsed JSON Schema. A node is one place in a value, and has a case for each union branch.

A case has no `$ref`, `allOf` or `anyOf` left in it. The validating library says whether a value
fits; this model says where the defaults, closed objects and bounds are.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property, partial
from itertools import islice
from typing import Any, NoReturn

import jsonschema_rs

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.json_schema.drafts import TAGS, Subschema
from wiretag.serdes.formats.json_schema.patterns import (
    BoundedPattern,
    bounded,
    check_length,
    is_slow,
    matches,
)
from wiretag.serdes.formats.json_schema.references import Location
from wiretag.serdes.formats.json_schema.values import as_json

Keywords = dict[str, Any]
Key = str | int | None
"""A property's name or an item's place. None is any property that has no rule of its own."""
Decided = frozenset[tuple[int, int]]
"""The id of each `anyOf` or `oneOf` list in which a branch was taken, with that branch's place."""

KINDS = ("string", "number", "boolean", "object", "array", "null")
OF_KIND: dict[str, Keywords] = {kind: {"type": kind} for kind in KINDS}
NO_DEFAULT: Any = object()

_NOTHING: Keywords = {"enum": []}
_ANNOTATIONS = {"title", "$comment", "default", "examples", TAGS}
_OF_PROPERTIES = {"properties", "additionalProperties"}
_MOST_CASES = 1_000
_KIND_OF = {str: "string", bytes: "string", bool: "boolean", dict: "object", list: "array"}


def kind_of(value: object) -> str:
    return "null" if value is None else _KIND_OF.get(type(value), "number")


def exact(number: float) -> Fraction:
    """As it was written, so that 0.3 is a multiple of 0.1."""
    return Fraction(str(number))


def objects_in(data: Any) -> Iterator[dict[str, Any]]:
    """The dicts of JSON data, at any depth."""
    pending = [data]
    for each in pending:
        if isinstance(each, dict):
            yield each
            pending += each.values()
        elif isinstance(each, list):
            pending += each


class Model:
    """Makes one node for each set of subschemas, so that a recursive schema has finitely many."""

    def __init__(
        self, targets: Mapping[str, Subschema], *, binary: bool, ignored: Iterable[Location] = ()
    ) -> None:
        self.targets, self.ignored = targets, ignored
        self.binary = binary
        self.rivals: dict[int, Any] = {}
        """For `keyword_checks` to cache an index of each `oneOf`'s branches, by the list's id."""
        self._nodes: dict[tuple[frozenset[int], Decided], Node] = {}

    def node(self, subschemas: Iterable[Subschema], decided: Decided = frozenset()) -> Node:
        members = self.flattened(subschemas)
        key = frozenset(map(id, members)), decided
        return self._nodes.get(key) or self._nodes.setdefault(key, Node(self, members, decided))

    def flattened(self, subschemas: Iterable[Subschema]) -> tuple[Keywords, ...]:
        """Them and all that they include outright, nearest first, less those that only include."""
        pending, members, seen = list(subschemas), [], set()
        for each in pending:
            if each is False:
                return (_NOTHING,)
            if each is not True and id(each) not in seen:
                seen.add(id(each))
                if each.get("$ref") in self.targets:
                    pending.append(self.targets[each["$ref"]])
                elif len(each) > ("allOf" in each):
                    members.append(each)
                pending += each.get("allOf", ())
        return tuple(members)

    def validator(self, *members: Subschema, formats: bool = False) -> Callable[[Any], bool]:
        """It takes only what JSON can hold."""
        try:
            is_valid = jsonschema_rs.Draft202012Validator(
                members[0] if len(members) == 1 else {"allOf": [*members] or [True]},
                registry=self._registry,
                validate_formats=formats,
                keywords={"pattern": BoundedPattern} if self._has_slow_pattern else None,
                offline=True,
            ).is_valid
        except ValueError as error:
            raise SchemaError(str(error).partition("\n")[0][:300]) from None
        check = bounded(is_valid) if self._has_slow_pattern else is_valid
        return partial(self._with_short_keys, check) if self._slow_key_patterns else check

    def _with_short_keys(self, is_valid: Callable[[Any], bool], value: Any) -> bool:
        longest = max((key for each in objects_in(value) for key in each), key=len, default="")
        check_length(self._slow_key_patterns[0], longest)
        return is_valid(value)

    @cached_property
    def _has_slow_pattern(self) -> bool:
        patterns = (each.get("pattern") for each in objects_in(list(self.targets.values())))
        return any(isinstance(each, str) and is_slow(each) for each in patterns)

    @cached_property
    def _slow_key_patterns(self) -> list[str]:
        rules = (each.get("patternProperties") for each in objects_in(list(self.targets.values())))
        return [key for each in rules if isinstance(each, dict) for key in each if is_slow(key)]

    @cached_property
    def property_names(self) -> set[str]:
        """Those that it declares anywhere. Unlike a map's keys, they may be shown in an error."""
        declared = (each.get("properties") for each in objects_in(list(self.targets.values())))
        return {name for names in declared if isinstance(names, dict) for name in names}

    @cached_property
    def _registry(self) -> jsonschema_rs.Registry:
        return jsonschema_rs.Registry(self.targets.items(), jsonschema_rs.Draft202012, _refuse)


class Conjunction:
    """Subschemas that all apply to one value."""

    def __init__(self, model: Model, members: tuple[Keywords, ...], decided: Decided) -> None:
        self.model = model
        self.members = members
        self.decided = decided
        self._validators: dict[bool, Callable[[Any], bool]] = {}

    def validator(self, *, formats: bool) -> Callable[[Any], bool]:
        if formats not in self._validators:
            # A branch comes last, and is the quickest to refuse.
            self._validators[formats] = self.model.validator(*self.members[::-1], formats=formats)
        return self._validators[formats]

    def accepts(self, value: Any, *, formats: bool = False) -> bool:
        is_valid = self.validator(formats=formats)
        try:
            return is_valid(value)
        except ValueError:
            return is_valid(as_json(value))

    def said(self, keyword: str) -> list[Any]:
        return [each[keyword] for each in self.members if keyword in each]

    def narrowed(self, *subschemas: Subschema) -> Node:
        return self.model.node((*self.members, *subschemas), self.decided)

    @cached_property
    def is_anything(self) -> bool:
        return all(each.keys() <= _ANNOTATIONS for each in self.members)


class Node(Conjunction):
    """What a schema says of one place in a value."""

    @cached_property
    def cases(self) -> tuple[Case, ...]:
        """One for each way through its unions. Past a limit, one that leaves them undecided."""
        ways = list(islice(self._ways(self.members, self.decided), _MOST_CASES + 1))
        if len(ways) > _MOST_CASES:
            ways = [(self.members, self.decided)]
        return tuple(case for way in ways if (case := Case(self.model, *way)).kinds)

    def cases_of(self, kind: str) -> list[Case]:
        return [case for case in self.cases if kind in case.kinds]

    @property
    def is_nothing(self) -> bool:
        return _NOTHING in self.members

    @cached_property
    def default(self) -> Any:
        """In its JSON form. One that the node itself refuses does not count."""
        defaults = self.said("default") or [d for c in self.cases for d in c.said("default")]
        return next(filter(self.accepts, defaults), NO_DEFAULT)

    @cached_property
    def text(self) -> str | None:
        """Nodes with equal text say the same. None if that depends on a `$ref`."""
        text = repr(self.members)
        return None if "'$ref'" in text or self.decided else text

    def _ways(
        self, members: tuple[Keywords, ...], decided: Decided
    ) -> Iterator[tuple[tuple[Keywords, ...], Decided]]:
        union = next(_unions(members, decided), None)
        if union is None:
            yield members, decided
        for place, branch in enumerate(union or ()):
            inner = self.model.flattened((*members, branch))
            yield from self._ways(inner, decided | {(id(union), place)})


class Case(Conjunction):
    """A node with one branch chosen in each of its unions."""

    def __init__(self, model: Model, members: tuple[Keywords, ...], decided: Decided) -> None:
        super().__init__(model, members, decided)
        types = [{each} if isinstance(each, str) else set(each) for each in self.said("type")]
        lists = [[each] for each in self.said("const")] + self.said("enum")
        self.listed: list[Any] | None = min(lists, key=len, default=None)
        """No value outside these fits."""
        self.is_typed = bool(types or lists)
        self.is_whole = any("integer" in each and "number" not in each for each in types)
        self.is_bytes = model.binary and "base64" in self.said("contentEncoding")
        allowed = [each | {"number"} if "integer" in each else each for each in types]
        allowed += [set(map(kind_of, each)) for each in lists]
        self.kinds = tuple(kind for kind in KINDS if all(kind in each for each in allowed))
        self._parts: dict[Key, Node] = {}
        self._having: dict[str, Node] = {}

    def accepts(self, value: Any, *, formats: bool = False) -> bool:
        """Its own validator has the whole union in it, so is made only if the branch alone fits."""
        if self.decided and self.members and not self.model.node(self.members[-1:]).accepts(value):
            return False
        return super().accepts(value, formats=formats)

    def type_name(self, kind: str) -> str:
        if kind == "number" and self.is_whole:
            return "integer"
        return "bytes" if kind == "string" and self.is_bytes else kind

    def least(self, keyword: str) -> int:
        return int(max(self.said(keyword), default=0))

    def most(self, keyword: str) -> int:
        return int(min([sys.maxsize, *self.said(keyword)]))

    @cached_property
    def labels(self) -> set[str]:
        """Its titles, and the names under which its parts are defined."""
        return {*self.said("title"), *self.said("$comment")}

    @cached_property
    def undecided(self) -> list[list[Subschema]]:
        return list(_unions(self.members, self.decided))

    @cached_property
    def rivals(self) -> list[Node]:
        """The branches of each `oneOf` that its values must not fit."""
        return [
            self.model.node([branch])
            for union, taken in self.one_ofs
            for place, branch in enumerate(union)
            if place != taken
        ]

    @property
    def one_ofs(self) -> list[tuple[list[Subschema], int]]:
        """Each in which it took a branch, and that branch's place."""
        taken = dict(self.decided)
        return [(union, taken[id(union)]) for union in self.said("oneOf") if id(union) in taken]

    def having(self, name: str) -> Node:
        """Its objects that have the property."""
        if name not in self._having:
            dependents = [each[name] for each in self.said("dependentSchemas") if name in each]
            self._having[name] = self.narrowed({"type": "object", "required": [name]}, *dependents)
        return self._having[name]

    @cached_property
    def required(self) -> dict[str, None]:
        return dict.fromkeys(name for names in self.said("required") for name in names)

    @cached_property
    def declared(self) -> dict[str, None]:
        names = dict.fromkeys(name for each in self.said("properties") for name in each)
        return names | self.required

    @cached_property
    def texts(self) -> dict[str, str]:
        """A `text` for the properties that have one subschema each, without a node for each."""
        ruling = [each for each in self.members if each.keys() & _OF_PROPERTIES]
        if len(ruling) != 1 or self.patterns:
            return {}
        written = {name: repr(each) for name, each in ruling[0].get("properties", {}).items()}
        referring = {text: name for name, text in written.items() if "'$ref'" in text}
        followed = {text: self.part(name).text for text, name in referring.items()}
        return {name: text for name, own in written.items() if (text := followed.get(own, own))}

    @cached_property
    def patterns(self) -> list[str]:
        return [pattern for each in self.said("patternProperties") for pattern in each]

    @property
    def is_map(self) -> bool:
        """Whether keys that it does not declare are meant to be there."""
        others = self.part(None)
        governed = not (others.is_anything or others.is_nothing)
        return governed or bool(self.patterns) or (others.is_anything and not self.declared)

    @cached_property
    def prefix(self) -> int:
        """How many items have rules of their own."""
        return max(map(len, self.said("prefixItems")), default=0)

    def part(self, key: Key) -> Node:
        """The node of a property or an item."""
        if isinstance(key, int):
            key = min(key, self.prefix)
        elif key is not None and key not in self.declared:
            if self.patterns or key in self._conditional:
                return self._member(key)  # These are not kept, since there is no end to them.
            key = None
        if key not in self._parts:
            self._parts[key] = self._item(key) if isinstance(key, int) else self._member(key)
        return self._parts[key]

    def nearness(self, value: Any) -> tuple[int, int, int]:
        """How likely it is that a dict was meant for this case, whether or not it fits."""
        if not isinstance(value, dict):
            return 0, 0, 0
        tags = [self.part(name).accepts(value[name]) for name in self.tags if name in value]
        known = len(self.declared.keys() & value.keys())
        return sum(tags) - tags.count(False), known, known - len(self.declared)

    @cached_property
    def tags(self) -> dict[str, list[Any]]:
        """The properties with listed values, which are what tells branches apart."""
        parts = {name: self.part(name).cases for name in self.declared}
        return {
            name: [value for case in cases for value in case.listed or ()]
            for name, cases in parts.items()
            if cases and all(case.listed for case in cases)
        }

    @cached_property
    def needed(self) -> set[str]:
        """The required properties that have no default."""
        return {name for name in self.required if self.part(name).default is NO_DEFAULT}

    def _member(self, name: str | None) -> Node:
        found = [rule for each in self.members for rule in _rules_for(name, each)]
        if not found and name not in self._conditional:
            found = self.said("unevaluatedProperties")
        return self.model.node(found)

    def _item(self, place: int) -> Node:
        found = []
        for each in self.members:
            if place < len(each.get("prefixItems", ())):
                found.append(each["prefixItems"][place])
            elif "items" in each:
                found.append(each["items"])
        return self.model.node(found or self.said("unevaluatedItems"))

    @cached_property
    def _conditional(self) -> set[str]:
        """Properties that some values may have in spite of `unevaluatedProperties`."""
        if not self.said("unevaluatedProperties"):
            return set()
        pending, seen = list(self.members), set(map(id, self.members))
        for each in pending:
            inner = [each.get(keyword, True) for keyword in ("if", "then", "else")]
            inner += [*each.get("dependentSchemas", {}).values(), *each.get("anyOf", ())]
            pending += [new for new in self.model.flattened(inner) if id(new) not in seen]
            seen.update(map(id, pending))
        return {name for each in pending for name in each.get("properties", ())}


def _unions(members: Iterable[Keywords], decided: Decided) -> Iterator[list[Subschema]]:
    unions = (each[word] for each in members for word in ("anyOf", "oneOf") if word in each)
    return (union for union in unions if id(union) not in dict(decided))


def _rules_for(name: str | None, keywords: Keywords) -> list[Subschema]:
    patterns = keywords.get("patternProperties", {}) if name is not None else {}
    for pattern in patterns:
        check_length(pattern, name or "")
    rules = [rule for pattern, rule in patterns.items() if matches(pattern, name or "")]
    if name in keywords.get("properties", ()):
        return [keywords["properties"][name], *rules]
    if not rules and "additionalProperties" in keywords:
        return [keywords["additionalProperties"]]
    return rules


def _refuse(uri: str) -> NoReturn:
    """Without a function like this one, the library would fetch what it lacks."""
    raise LookupError(uri)
