"""Checks that a reader's schema accepts every value that a writer's can produce."""

from collections.abc import Iterable
from typing import Any

from wiretag.serdes.formats.json_schema import compatibility, keyword_checks
from wiretag.serdes.formats.json_schema.allowed_types import expected
from wiretag.serdes.formats.json_schema.bounds import are_apart, few_values
from wiretag.serdes.formats.json_schema.compatibility import Violation, Violations
from wiretag.serdes.formats.json_schema.match import Branches, CasePair, Match
from wiretag.serdes.formats.json_schema.model import KINDS, OF_KIND, Case, Node
from wiretag.serdes.mismatches import (
    BRANCH_MISSING,
    CONSTRAINT_ADDED,
    REQUIRED_DEFAULTED,
    SYMBOL_MISSING,
    TYPE_CHANGED,
)

# A reader does these only for the branch that a value is paired with.
_ADAPTING = (compatibility.PROPERTY_UNSEEN, REQUIRED_DEFAULTED)


class CompatibilityChecker:
    """Walks two schemas together, and runs the keyword checks on each pair of cases."""

    def __init__(self) -> None:
        self._judged: dict[Match, Violations] = {}

    def compare(self, writer: Node, reader: Node) -> Violations:
        """A subschema that is used in several places is reported at the first."""
        if reader.is_anything or (writer.text is not None and writer.text == reader.text):
            return {}
        match = Match(writer, reader)
        if match not in self._judged:
            self._judged[match] = {}
            self._judged[match] = _gathered(self._of_match(match))
        return self._judged[match]

    def _of_match(self, match: Match) -> keyword_checks.Results:
        for written in match.writer.cases:
            yield from _kinds_missing(written, match)
        for kind in KINDS:
            branches = Branches(match, kind)
            for written in branches.written if branches.read else ():
                if (values := few_values(written, kind)) is None:
                    yield self._of_branch(written, branches)
                elif values:
                    yield from self._of_values(written, values, branches, match.reader)

    def _of_branch(self, written: Case, branches: Branches) -> Violations:
        """The reader's version of the branch must take it, or else another just as it is."""
        kind, pair = branches.kind, branches.pairs.get(written)
        found = self._of_pair(pair) if pair else {}
        if pair and not any(each.rule.breaking for each in found):
            return found
        for read in () if branches.is_stranger(written) else branches.read:
            if (pair and read is pair.reader) or are_apart(written, read, kind):
                continue
            other = self._of_pair(CasePair(kind, written, read))
            if not any(each.rule.breaking or each.rule in _ADAPTING for each in other):
                detail = "one of the writer's branches is now taken by another of the reader's"
                return other | {Violation(compatibility.RESHAPED, detail, written, {}): ()}
        missing = Violation(BRANCH_MISSING, branches.lacking(written), written, OF_KIND[kind])
        return found or {missing: ()}

    def _of_pair(self, pair: CasePair) -> Violations:
        results = (check(pair, self.compare) for check in keyword_checks.CHECKS[pair.kind])
        return _gathered(each for result in results for each in result)

    def _of_values(
        self, written: Case, values: list[Any], branches: Branches, reader: Node
    ) -> keyword_checks.Results:
        """Where the writer has few values, each is simply tried."""
        if refused := [each for each in values if not reader.accepts(each)]:
            is_enum = all(case.listed is not None for case in branches.read)
            rule = SYMBOL_MISSING if is_enum else CONSTRAINT_ADDED
            detail = f"the reader refuses {compatibility.shown(refused)[1:-1]}"
            yield Violation(rule, detail, written, {"enum": refused}, {"allOf": [*reader.members]})
        elif branches.kind == "string" and not any(
            keyword_checks.takes_alike(written, read) for read in branches.read
        ):
            yield from keyword_checks.types(
                CasePair("string", written, branches.read[0]), self.compare
            )


def _kinds_missing(written: Case, match: Match) -> keyword_checks.Results:
    writer, reader = match
    lacking = [k for k in written.kinds if not reader.cases_of(k) and few_values(written, k) != []]
    if lacking:
        some_fit = any(reader.cases_of(kind) for case in writer.cases for kind in case.kinds)
        rule = BRANCH_MISSING if some_fit and written.is_typed else TYPE_CHANGED
        names = " or ".join(map(written.type_name, lacking))
        detail = f"the writer's {names} is read as {expected(reader.cases)}"
        yield Violation(rule, detail, written, {"type": lacking}, {"allOf": [*reader.members]})


def _gathered(results: Iterable[Violation | Violations]) -> Violations:
    found: Violations = {}
    for each in results:
        for violation, way in ({each: ()} if isinstance(each, Violation) else each).items():
            found.setdefault(violation, way)
    return found
