"""One check for each family of keywords: does the writer's case keep to the reader's?

What cannot be shown to be safe is a violation. But a writer is trusted to write only the properties
that it declares, or none could ever be added to an open object; those violations are warnings.
"""

from collections.abc import Callable, Iterator
from math import inf

from wiretag.serdes.formats.json_schema import compatibility
from wiretag.serdes.formats.json_schema.bounds import BOUNDS, are_apart, is_multiple
from wiretag.serdes.formats.json_schema.branch_index import Rivals
from wiretag.serdes.formats.json_schema.compatibility import (
    Violation,
    Violations,
    shown,
    unkept,
)
from wiretag.serdes.formats.json_schema.match import CasePair, keys_for
from wiretag.serdes.formats.json_schema.model import NO_DEFAULT, OF_KIND, Case, Key, Keywords, Node
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.mismatches import (
    CONSTRAINT_ADDED,
    DEFAULT_CHANGED,
    MAY_NOT_FIT,
    NUMBER_NARROWED,
    REQUIRED_DEFAULTED,
    REQUIRED_MISSING,
    TYPE_CHANGED,
)

Compare = Callable[[Node, Node], Violations]
"""The violations of a writer's node with a reader's."""
Results = Iterator[Violation | Violations]

_CONDITION = ("if", "then", "else")
_CONTAINS = {"contains", "minContains", "maxContains"}


def types(pair: CasePair, compare: Compare) -> Results:
    kind, writer, reader = pair
    change = f"the writer's {writer.type_name(kind)} is read as {reader.type_name(kind)}"
    if kind == "string" and not takes_alike(writer, reader):
        yield Violation(TYPE_CHANGED, change, writer, OF_KIND[kind])
    elif reader.listed is not None:
        yield unkept(pair, "enum", reader.listed, {})
    elif kind == "number" and reader.is_whole and not is_multiple(writer, 1):
        yield Violation(NUMBER_NARROWED, change, writer, OF_KIND[kind], {"type": "integer"})


def takes_alike(writer: Case, reader: Case) -> bool:
    """Text as text, and bytes as bytes."""
    return writer.is_bytes == reader.is_bytes or not (reader.is_typed or reader.is_bytes)


def bounds(pair: CasePair, compare: Compare) -> Results:
    for keyword, bound in BOUNDS.items():
        for limit in pair.reader.said(keyword) if bound.kind == pair.kind else ():
            if not bound.is_kept(pair.writer, limit):
                rule = MAY_NOT_FIT if keyword == "format" else CONSTRAINT_ADDED
                yield unkept(pair, keyword, limit, bound.beyond(limit), rule)


def properties(pair: CasePair, compare: Compare) -> Results:
    _, writer, reader = pair
    changed, unseen = {key: pair.part(key) for key in pair.changed}, set()
    for key, (written, read) in changed.items():
        if written.is_nothing or read.is_anything:
            continue
        if pair.leaves_out(key):
            unseen.add(key)
            yield _unseen(pair, key)
        elif written.is_anything and key in reader.declared and key not in writer.declared:
            yield _added(pair, str(key))
        else:
            yield _within(pair, key, compare(written, read))
    for name in reader.declared:
        if name not in writer.required and (name in changed or name in reader.required):
            yield from _left_out(pair, name)
    if unseen and (least := reader.least("minProperties")) > len(writer.required.keys() - unseen):
        detail = f"once unseen properties are dropped, fewer than {least} may be left"
        yield Violation(CONSTRAINT_ADDED, detail, writer, OF_KIND["object"])


def odd_patterns(pair: CasePair, compare: Compare) -> Results:
    """Those for which no key could be made up."""
    for pattern in pair.patterns:
        if not keys_for(pattern):
            written, read = _under(pair.writer, pattern), _under(pair.reader, pattern)
            yield _within(pair, None, compare(written, read))


def property_names(pair: CasePair, compare: Compare) -> Results:
    _, writer, reader = pair
    for wanted in reader.said("propertyNames"):
        names = reader.model.node([wanted])
        given = writer.model.node([OF_KIND["string"], *writer.said("propertyNames")])
        kept = [name for name in writer.declared if not pair.leaves_out(name)]
        if refused := [name for name in kept if not names.accepts(name)]:
            yield unkept(pair, "propertyNames", wanted, {"required": refused[:1]})
        elif (writer.patterns or not writer.part(None).is_nothing) and compare(given, names):
            rule = CONSTRAINT_ADDED if writer.is_map else MAY_NOT_FIT
            yield unkept(pair, "propertyNames", wanted, {"minProperties": 1}, rule)


def dependents(pair: CasePair, compare: Compare) -> Results:
    _, writer, reader = pair
    every = [each for by_name in reader.said("dependentSchemas") for each in by_name.items()]
    for name, wanted in every:
        if writer.part(name).is_nothing:
            continue
        found = compare(writer.having(name), reader.model.node([wanted]))
        if name in writer.declared or writer.is_map:
            yield found
        elif found:
            yield unkept(
                pair, "dependentSchemas", {name: wanted}, {"required": [name]}, MAY_NOT_FIT
            )


def items(pair: CasePair, compare: Compare) -> Results:
    _, writer, reader = pair
    for place in pair.keys[: writer.most("maxItems")]:
        if writer.part(place).is_nothing:
            break
        found = compare(*pair.part(place))
        yield _within(pair, place, found)
        if any(reader.said("uniqueItems")) and any(
            t.rule is compatibility.PROPERTY_UNSEEN for t in found
        ):
            detail = "items that differ only in unseen properties break the reader's uniqueItems"
            yield Violation(MAY_NOT_FIT, detail, writer, {"type": "array", "minItems": 2})
    if reader.prefix and not writer.prefix:
        yield Violation(
            compatibility.RESHAPED, "the writer has a list, the reader a tuple", writer, {}
        )


def contains(pair: CasePair, compare: Compare) -> Results:
    _, writer, reader = pair

    def implies(given: Keywords, wanted: Keywords) -> bool:
        written = writer.model.node([given["contains"]])
        read = reader.model.node([wanted["contains"]])
        enough = given.get("minContains", 1) >= wanted.get("minContains", 1)
        few = "maxContains" not in wanted or (
            given.get("maxContains", inf) <= wanted["maxContains"] and not compare(read, written)
        )
        return enough and few and _passes(compare(written, read))

    for wanted in _with("contains", reader):
        if not any(implies(given, wanted) for given in _with("contains", writer)):
            broken = {word: wanted[word] for word in _CONTAINS & wanted.keys()}
            detail = "the writer allows values that break the reader's `contains`"
            yield Violation(CONSTRAINT_ADDED, detail, writer, OF_KIND["array"], broken)


def conditions(pair: CasePair, compare: Compare) -> Results:
    """Where the writer has the same `if`, its own `then` and `else` count in its favour."""
    kind, writer, reader = pair
    for wanted in _with("if", reader):
        test, then, otherwise = (reader.model.node([wanted.get(w, True)]) for w in _CONDITION)
        tests = [(writer.model.node([each["if"]]), each) for each in _with("if", writer)]
        given = next((e for t, e in tests if not (compare(t, test) or compare(test, t))), {})
        own_test, own_then, own_else = (given.get(word, True) for word in _CONDITION)
        if given or not _never_fits(writer, test, kind):
            yield compare(writer.narrowed(OF_KIND[kind], own_test, own_then), then)
        yield compare(writer.narrowed(OF_KIND[kind], own_else), otherwise)


def negations(pair: CasePair, compare: Compare) -> Results:
    kind, writer, reader = pair
    given = [writer.model.node([each]) for each in writer.said("not")]
    for wanted in reader.said("not"):
        ruled_out = reader.model.node([wanted])
        if not _never_fits(writer, ruled_out, kind) and all(compare(ruled_out, g) for g in given):
            yield unkept(pair, "not", wanted, {"allOf": [wanted]})


def unions(pair: CasePair, compare: Compare) -> Results:
    """A `oneOf` refuses a value that fits a second branch, unless the writer's did so already."""
    kind, writer, reader = pair
    whole = {"allOf": [*reader.members]}
    for rival in (each for each in _rivals_in_reach(pair) if not _never_fits(writer, each, kind)):
        if not any(_passes(compare(rival, each)) for each in writer.rivals):
            detail = "a value of the writer's may fit two branches of the reader's oneOf"
            like = {"type": kind, "allOf": [True, *rival.members]}
            yield Violation(compatibility.BRANCHES_OVERLAP, detail, writer, like, whole)
    for union in reader.undecided:
        if union not in writer.undecided or "'$ref'" in repr(union):
            detail = "the reader's unions have too many combinations to compare"
            yield Violation(CONSTRAINT_ADDED, detail, writer, {}, whole)


_OWN = {
    "object": (properties, odd_patterns, property_names, dependents),
    "array": (items, contains),
}
CHECKS = {
    kind: (types, bounds, *_OWN.get(kind, ()), conditions, negations, unions) for kind in OF_KIND
}


def _unseen(pair: CasePair, key: Key) -> Violation:
    name = str(key) if key in pair.writer.declared else ""
    what = "it" if name else "properties that the writer allows"
    detail = f"the reader does not allow {what}, so readers other than wiretag may refuse the event"
    written = pair.made_up(key)
    like, broken = {"type": "object", "required": [written]}, {"properties": {written: False}}
    return Violation(compatibility.PROPERTY_UNSEEN, detail, pair.writer, like, broken, name)


def _added(pair: CasePair, name: str) -> Violation:
    detail = "the writer's object is open, so it may have used that name for something else"
    wanted = {"allOf": [*pair.reader.part(name).members]}
    like = {"type": "object", "required": [name], "properties": {name: {"not": wanted}}}
    broken = {"properties": {name: wanted}}
    return Violation(compatibility.PROPERTY_ADDED, detail, pair.writer, like, broken, name)


def _left_out(pair: CasePair, name: str) -> Results:
    """What the reader makes of a property that the writer may leave out."""
    written, read = (node.default for node in pair.part(name))
    like, broken = {"type": "object", "properties": {name: False}}, {"required": [name]}
    if written is not NO_DEFAULT and read is not NO_DEFAULT and not same(written, read):
        detail = f"left out, it is {shown(written)} to the writer and {shown(read)} to the reader"
        yield Violation(DEFAULT_CHANGED, detail, pair.writer, like, None, name)
    elif name in pair.reader.required and read is NO_DEFAULT:
        detail = "the reader requires it, and the writer may leave it out"
        yield Violation(REQUIRED_MISSING, detail, pair.writer, like, broken, name)
    elif name in pair.reader.required:
        detail = "the writer may leave it out, and only wiretag's readers fill in the default"
        yield Violation(REQUIRED_DEFAULTED, detail, pair.writer, like, broken, name)


def _within(pair: CasePair, key: Key, found: Violations) -> Violations:
    return {violation: ((pair, key), *way) for violation, way in found.items()}


def _passes(found: Violations) -> bool:
    """Bar the optional properties that only one side declares."""
    return all(each.name and not each.rule.breaking for each in found)


def _rivals_in_reach(pair: CasePair) -> list[Node]:
    if pair.kind != "object":
        return pair.reader.rivals
    model, found = pair.reader.model, []
    for union, taken in pair.reader.one_ofs:
        if (rivals := model.rivals.get(id(union))) is None:
            rivals = model.rivals[id(union)] = Rivals([model.node([each]) for each in union])
        found += [rivals.branches[n] for n in rivals.within_reach(pair.writer) if n != taken]
    return found


def _never_fits(writer: Case, node: Node, kind: str) -> bool:
    return all(are_apart(writer, case, kind) for case in node.cases)


def _with(keyword: str, case: Case) -> list[Keywords]:
    return [each for each in case.members if keyword in each]


def _under(case: Case, pattern: str) -> Node:
    found = [each[pattern] for each in case.said("patternProperties") if pattern in each]
    return case.model.node(found) if found else case.part(None)
