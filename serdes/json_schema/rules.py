"""JSON Schema's compatibility rules: can the reader take all that the writer may write?

What cannot be shown to be safe is a finding. But a writer is trusted to keep to the properties that
it declares, or no property could ever be added to an open object; those findings are warnings.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from wiretag.serdes.json_schema.bounds import BOUNDS, are_apart, few_values
from wiretag.serdes.json_schema.drafts import Subschema
from wiretag.serdes.json_schema.match import Branches, Match, Pair, keys_for
from wiretag.serdes.json_schema.model import KINDS, NO_DEFAULT, OF_KIND, Case, Key, Keywords, Node
from wiretag.serdes.json_schema.places import expected
from wiretag.serdes.rewrite.pairing import same
from wiretag.serdes.rules import (
    BRANCH_MISSING,
    MAY_NOT_FIT,
    NUMBER_NARROWED,
    REQUIRED_MISSING,
    SYMBOL_MISSING,
    TYPE_CHANGED,
    Rule,
)

_LENIENT = "Confluent's strict policy refuses this; there, set compatibilityPolicy to LENIENT."

NAME_CHANGED = Rule("name-changed", "Keep the title, or list the old one in `aliases`.")
CONSTRAINT_ADDED = Rule("constraint-added", "Keep the constraint as it was, or loosen it.")
BRANCHES_OVERLAP = Rule("branches-overlap", "Use anyOf, or give each branch a `const` of its own.")
DEFAULT_CHANGED = Rule("default-changed", "Keep the default, or have every version require it.")
PROPERTY_ADDED = Rule("property-added", _LENIENT, breaking=False)
PROPERTY_UNSEEN = Rule("property-unseen", _LENIENT, breaking=False)
REQUIRED_DEFAULTED = Rule("required-defaulted", "Make the field optional.", breaking=False)
RESHAPED = Rule("reshaped", "Keep the shape, if the registry is Confluent's.", breaking=False)

# A reader only does these for the branch that a value is paired with.
_ADAPTING = (PROPERTY_UNSEEN, REQUIRED_DEFAULTED)


@dataclass(eq=False)
class Trouble:
    rule: Rule
    detail: str
    case: Case
    """The writer's."""
    like: Keywords
    """What the values that run into it look like."""
    broken: Subschema | None = None
    """The part of the reader's schema that they break, if validation is what fails."""
    name: str = ""
    """The property that it concerns, if that is not yet in the way."""


Way = tuple[tuple[Pair, Key], ...]
Found = dict[Trouble, Way]
Finding = Iterable[Trouble | Found]


class Judge:
    def __init__(self) -> None:
        self._judged: dict[Match, Found] = {}

    def troubles(self, writer: Node, reader: Node) -> Found:
        """A subschema that is used in several places is reported at the first."""
        if reader.is_anything or (writer.text is not None and writer.text == reader.text):
            return {}
        match = Match(writer, reader)
        if match not in self._judged:
            self._judged[match] = {}
            self._judged[match] = _gathered(self._of_match(match))
        return self._judged[match]

    def _covers(self, reader: Node, writer: Node) -> bool:
        """Bar the optional properties that only one of them declares."""
        return all(each.name and not each.rule.breaking for each in self.troubles(writer, reader))

    def _of_match(self, match: Match) -> Finding:
        for written in match.writer.cases:
            lacking = [kind for kind in written.kinds if not match.reader.cases_of(kind)]
            if lacking := [kind for kind in lacking if few_values(written, kind) != []]:
                yield _kinds_missing(written, lacking, match)
        for kind in KINDS:
            branches = Branches(match, kind)
            for written in branches.written if branches.read else ():
                if (values := few_values(written, kind)) is None:
                    yield from self._of_branch(written, branches)
                else:
                    yield from _of_values(written, values, branches, match.reader)

    def _of_branch(self, written: Case, branches: Branches) -> Finding:
        """The reader's version of the branch must take it, or else another just as it is."""
        kind, pair = branches.kind, branches.pairs.get(written)
        found = _gathered(self._of_pair(pair)) if pair else {}
        if pair and not any(each.rule.breaking for each in found):
            return [found]
        for read in () if branches.is_stranger(written) else branches.read:
            if (pair and read is pair.reader) or are_apart(written, read, kind):
                continue
            other = _gathered(self._of_pair(Pair(kind, written, read)))
            if not any(each.rule.breaking or each.rule in _ADAPTING for each in other):
                detail = "one of the writer's branches is now taken by another of the reader's"
                return [other, Trouble(RESHAPED, detail, written, {})]
        return [
            found or Trouble(BRANCH_MISSING, branches.lacking(written), written, {"type": kind})
        ]

    def _of_pair(self, pair: Pair) -> Finding:
        yield from _of_scalars(pair)
        yield from _of_bounds(pair)
        if pair.kind == "object":
            yield from self._of_object(pair)
        if pair.kind == "array":
            yield from self._of_array(pair)
        yield from self._of_conditions(pair)
        yield from self._of_exclusions(pair)

    def _of_object(self, pair: Pair) -> Finding:
        _, writer, reader = pair
        changed, unseen = {key: pair.part(key) for key in pair.changed}, set()
        for key, (written, read) in changed.items():
            if written.is_nothing or read.is_anything:
                continue
            if read.is_nothing and pair.leaves_out(key):
                unseen.add(key)
                yield _unseen(pair, key)
            elif written.is_anything and key in reader.declared and key not in writer.declared:
                yield _added(pair, str(key))
            elif found := self.troubles(written, read):
                yield _within(pair, key, found)
        for pattern in pair.patterns:
            if not keys_for(pattern):
                yield _within(pair, None, self.troubles(*(_under(c, pattern) for c in pair[1:])))
        yield from _of_absences(pair, changed)
        least = reader.least("minProperties")
        if unseen and least > len(writer.required.keys() - unseen):
            detail = f"without what it cannot see, the reader may have under {least} properties"
            yield Trouble(CONSTRAINT_ADDED, detail, writer, {"type": "object"})
        yield from self._of_names(pair)
        yield from self._of_dependents(pair)

    def _of_names(self, pair: Pair) -> Finding:
        _, writer, reader = pair
        if not (rules := reader.said("propertyNames")):
            return
        names = reader.model.node(rules)
        given = writer.model.node([OF_KIND["string"], *writer.said("propertyNames")])
        kept = [name for name in writer.declared if not pair.leaves_out(name)]
        if refused := [name for name in kept if not names.accepts(name)]:
            yield _unkept(pair, "propertyNames", rules[0], {"required": refused[:1]})
        elif (writer.patterns or not writer.part(None).is_nothing) and not self._covers(
            names, given
        ):
            rule = CONSTRAINT_ADDED if writer.is_map else MAY_NOT_FIT
            yield _unkept(pair, "propertyNames", rules[0], {"minProperties": 1}, rule)

    def _of_array(self, pair: Pair) -> Finding:
        _, writer, reader = pair
        for place in range(min(len(pair.keys), writer.most("maxItems"))):
            if writer.part(place).is_nothing:
                break
            found = self.troubles(*pair.part(place))
            yield _within(pair, place, found)
            if any(reader.said("uniqueItems")) and any(t.rule is PROPERTY_UNSEEN for t in found):
                detail = "items that differ only in what the reader cannot see are not unique to it"
                yield Trouble(MAY_NOT_FIT, detail, writer, {"type": "array", "minItems": 2})
        if reader.prefix and not writer.prefix:
            yield Trouble(RESHAPED, "the writer's list is a tuple to the reader", writer, {})
        for wanted in (each for each in reader.members if "contains" in each):
            if not any(self._contains(pair, each, wanted) for each in writer.members):
                broken = {word: wanted[word] for word in wanted if word.endswith("ontains")}
                detail = "the writer does not keep to the reader's `contains`"
                yield Trouble(CONSTRAINT_ADDED, detail, writer, {"type": "array"}, broken)

    def _contains(self, pair: Pair, given: Keywords, wanted: Keywords) -> bool:
        if "contains" not in given or given.get("minContains", 1) < wanted.get("minContains", 1):
            return False
        written = pair.writer.model.node([given["contains"]])
        read = pair.reader.model.node([wanted["contains"]])
        if "maxContains" not in wanted:
            return self._covers(read, written)
        few = "maxContains" in given and given["maxContains"] <= wanted["maxContains"]
        return few and self._agree(read, written)

    def _of_conditions(self, pair: Pair) -> Finding:
        kind, writer, reader = pair
        node = reader.model.node
        for wanted in (each for each in reader.members if "if" in each):
            test = node([wanted["if"]])
            given = next(
                (
                    each
                    for each in writer.members
                    if "if" in each and self._agree(test, writer.model.node([each["if"]]))
                ),
                {},
            )
            if given or not all(are_apart(writer, case, kind) for case in test.cases):
                then = writer.narrowed(
                    OF_KIND[kind], given.get("if", True), given.get("then", True)
                )
                yield self.troubles(then, node([wanted.get("then", True)]))
            otherwise = writer.narrowed(OF_KIND[kind], given.get("else", True))
            yield self.troubles(otherwise, node([wanted.get("else", True)]))

    def _of_dependents(self, pair: Pair) -> Finding:
        _, writer, reader = pair
        for name, wanted in (
            each for rules in reader.said("dependentSchemas") for each in rules.items()
        ):
            if writer.part(name).is_nothing:
                continue
            found = self.troubles(writer.having(name), reader.model.node([wanted]))
            if name in writer.declared or writer.is_map:
                yield found
            elif found:
                yield _unkept(
                    pair, "dependentSchemas", {name: wanted}, {"required": [name]}, MAY_NOT_FIT
                )

    def _of_exclusions(self, pair: Pair) -> Finding:
        """What `not` rules out, and what a `oneOf` does: fitting a second branch."""
        kind, writer, reader = pair
        for ruled_out in reader.said("not"):
            read = reader.model.node([ruled_out])
            given = (writer.model.node([each]) for each in writer.said("not"))
            apart = all(are_apart(writer, case, kind) for case in read.cases)
            if not apart and all(self.troubles(read, each) for each in given):
                yield _unkept(pair, "not", ruled_out, {"allOf": [ruled_out]})
        for rival in (node for node in reader.rivals if node.cases_of(kind)):
            if all(are_apart(writer, case, kind) for case in rival.cases):
                continue
            if not any(self._covers(each, rival) for each in writer.rivals):
                detail = "a value of the writer's may fit two branches of the reader's oneOf"
                like = {"type": kind, "allOf": [True, *rival.members]}
                yield Trouble(BRANCHES_OVERLAP, detail, writer, like, {"allOf": [*reader.members]})
        for union in reader.undecided:
            if union not in writer.undecided or "'$ref'" in repr(union):
                detail = "the reader's unions have too many combinations to compare"
                yield Trouble(CONSTRAINT_ADDED, detail, writer, {}, {"allOf": [*reader.members]})

    def _agree(self, one: Node, other: Node) -> bool:
        return not self.troubles(one, other) and not self.troubles(other, one)


def _gathered(findings: Finding) -> Found:
    found: Found = {}
    for each in findings:
        for trouble, way in ({each: ()} if isinstance(each, Trouble) else each).items():
            found.setdefault(trouble, way)
    return found


def _within(pair: Pair, key: Key, found: Found) -> Found:
    return {trouble: ((pair, key), *way) for trouble, way in found.items()}


def _under(case: Case, pattern: str) -> Node:
    rules = [each[pattern] for each in case.said("patternProperties") if pattern in each]
    return case.model.node(rules) if rules else case.part(None)


def _kinds_missing(written: Case, kinds: list[str], match: Match) -> Trouble:
    some_fit = any(match.reader.cases_of(k) for case in match.writer.cases for k in case.kinds)
    rule = BRANCH_MISSING if some_fit and written.is_typed else TYPE_CHANGED
    names = " or ".join(map(written.type_name, kinds))
    detail = f"the writer's {names} is read as {expected(match.reader.cases)}"
    return Trouble(rule, detail, written, {"type": kinds}, {"allOf": [*match.reader.members]})


def _of_values(written: Case, values: list[Any], branches: Branches, reader: Node) -> Finding:
    """Where the writer has few values, each is simply tried."""
    if refused := [each for each in values if not reader.accepts(each)]:
        is_enum = all(case.listed is not None for case in branches.read)
        rule = SYMBOL_MISSING if is_enum else CONSTRAINT_ADDED
        detail = f"the reader refuses {_shown(refused)[1:-1]}"
        yield Trouble(rule, detail, written, {"enum": refused}, {"allOf": [*reader.members]})
    elif values and not any(_takes_text_as(written, read) for read in branches.read):
        yield from _of_scalars(Pair(branches.kind, written, branches.read[0]))


def _takes_text_as(written: Case, read: Case) -> bool:
    return written.is_bytes == read.is_bytes or not (read.is_typed or read.is_bytes)


def _of_scalars(pair: Pair) -> Iterator[Trouble]:
    kind, writer, reader = pair
    change = f"the writer's {writer.type_name(kind)} is read as {reader.type_name(kind)}"
    if kind == "string" and not _takes_text_as(writer, reader):
        yield Trouble(TYPE_CHANGED, change, writer, {"type": kind})
    elif reader.listed is not None:
        yield _unkept(pair, "enum", reader.listed, {})
    elif kind == "number" and reader.is_whole and not BOUNDS["multipleOf"].is_kept(writer, 1):
        yield Trouble(NUMBER_NARROWED, change, writer, {"type": kind}, {"type": "integer"})


def _of_bounds(pair: Pair) -> Iterator[Trouble]:
    for keyword, bound in BOUNDS.items():
        for limit in pair.reader.said(keyword) if bound.kind == pair.kind else ():
            if not bound.is_kept(pair.writer, limit):
                rule = MAY_NOT_FIT if keyword == "format" else CONSTRAINT_ADDED
                yield _unkept(pair, keyword, limit, bound.beyond(limit), rule)


def _of_absences(pair: Pair, changed: dict[Key, Match]) -> Iterator[Trouble]:
    """What the reader makes of a property that the writer may leave out."""
    _, writer, reader = pair
    for name in reader.declared:
        if name in writer.required or not (name in changed or name in reader.required):
            continue
        written, read = (node.default for node in pair.part(name))
        like, broken = {"type": "object", "properties": {name: False}}, {"required": [name]}
        if written is not NO_DEFAULT and read is not NO_DEFAULT and not same(written, read):
            detail = (
                f"left out, it is {_shown(written)} to the writer, {_shown(read)} to the reader"
            )
            yield Trouble(DEFAULT_CHANGED, detail, writer, like, None, name)
        elif name in reader.required and read is NO_DEFAULT:
            detail = "the reader requires it, and the writer may leave it out"
            yield Trouble(REQUIRED_MISSING, detail, writer, like, broken, name)
        elif name in reader.required:
            detail = "the writer may leave it out, and only wiretag's readers fill in the default"
            yield Trouble(REQUIRED_DEFAULTED, detail, writer, like, broken, name)


def _unseen(pair: Pair, key: Key) -> Trouble:
    name = str(key) if key in pair.writer.declared else ""
    what = "it" if name else "properties that the writer allows"
    detail = f"the reader is closed to {what}, so readers other than wiretag may refuse the event"
    written = pair.made_up(key)
    like, broken = {"type": "object", "required": [written]}, {"properties": {written: False}}
    return Trouble(PROPERTY_UNSEEN, detail, pair.writer, like, broken, name)


def _added(pair: Pair, name: str) -> Trouble:
    detail = "the writer's object is open, so it may have used that name for something else"
    wanted = {"allOf": [*pair.reader.part(name).members]}
    like = {"type": "object", "required": [name], "properties": {name: {"not": wanted}}}
    return Trouble(PROPERTY_ADDED, detail, pair.writer, like, {"properties": {name: wanted}}, name)


def _unkept(
    pair: Pair, keyword: str, bound: Any, like: Keywords, rule: Rule = CONSTRAINT_ADDED
) -> Trouble:
    shown = f"`{keyword}`" if isinstance(bound, dict) else f"{keyword} {_shown(bound)}"
    detail = f"the writer does not keep to the reader's {shown}"
    return Trouble(rule, detail, pair.writer, {"type": pair.kind, **like}, {keyword: bound})


def _shown(data: Any) -> str:
    text = json.dumps(data, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}...{text[-1]}"
