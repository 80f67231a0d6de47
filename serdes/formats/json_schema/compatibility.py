"""The compatibility rules that only JSON Schema has, and the record of a rule that is broken."""

import json
from dataclasses import dataclass
from typing import Any

from wiretag.serdes.formats.json_schema.drafts import Subschema
from wiretag.serdes.formats.json_schema.match import CasePair
from wiretag.serdes.formats.json_schema.model import Case, Key, Keywords
from wiretag.serdes.mismatches import CONSTRAINT_ADDED, Rule

_LENIENT = "Only on Confluent's registry, which refuses this: set compatibilityPolicy to LENIENT."

BRANCHES_OVERLAP = Rule("branches-overlap", "Use anyOf, or give each branch a `const` of its own.")
PROPERTY_ADDED = Rule("property-added", _LENIENT, breaking=False)
PROPERTY_UNSEEN = Rule("property-unseen", _LENIENT, breaking=False)
RESHAPED = Rule("reshaped", "Keep the shape, if the registry is Confluent's.", breaking=False)


@dataclass(eq=False)
class Violation:
    """A rule that applies at one place, and what the values that break it look like."""

    rule: Rule
    detail: str
    case: Case
    """The writer's."""
    like: Keywords
    """What the values that run into it look like."""
    broken: Subschema | None = None
    """The part of the reader's schema that they break, if validation is what fails."""
    name: str = ""
    """The property that it concerns, if the way ends at that property's object."""


MatchPath = tuple[tuple[CasePair, Key], ...]
"""The objects and arrays on the way to a violation, each with the key that leads on."""
Violations = dict[Violation, MatchPath]


def unkept(
    pair: CasePair, keyword: str, bound: Any, like: Keywords, rule: Rule = CONSTRAINT_ADDED
) -> Violation:
    named = f"`{keyword}`" if isinstance(bound, dict) else f"{keyword} {shown(bound)}"
    detail = f"the writer allows values that break the reader's {named}"
    return Violation(rule, detail, pair.writer, {"type": pair.kind, **like}, {keyword: bound})


def shown(data: Any) -> str:
    text = json.dumps(data, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}...{text[-1]}"
