"""What `check` can find between a reader and a writer, and the rules that formats share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

AffectedReaders = Literal["new readers", "old readers"]


@dataclass(frozen=True)
class Rule:
    """One kind of incompatibility, with advice on how to fix it."""

    id: str
    """Stable, so that scripts can rely on it."""
    fix: str
    breaking: bool = True


@dataclass(frozen=True)
class Example:
    """A value that was really written and then read, to show what a mismatch does."""

    written: Any
    error: str | None = None
    """Why reading failed."""
    read: Any = None
    """If it did not fail, the wrong value that it gave."""


@dataclass(frozen=True)
class Mismatch:
    """One field at which a reader's and a writer's schemas break a rule."""

    rule: Rule
    path: str
    detail: str
    show: Callable[[], Example | None] | None = field(default=None, compare=False, repr=False)
    """Looks for a small event that goes wrong here. Called only if somebody asks."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"show": None}


@dataclass(frozen=True, kw_only=True)
class Finding(Mismatch):
    """A mismatch between the new version and an old one, and which consumers it affects."""

    hurts: AffectedReaders
    against: int | None
    """The old version's place in the list that was checked, from 0. None for the new one itself."""

    @cached_property
    def example(self) -> Example | None:
        """A small event that fails or is misread for this reason, if one was found."""
        return self.show() if self.show else None

    def __str__(self) -> str:
        place = f" at {self.path}" if self.path else ""
        return f"{self.rule.id}{place} hurts {self.hurts}: {self.detail}. {self.rule.fix}"


NEW_FIELD = "Keep the type, and add a new field with a default for the new one."

FORMAT_CHANGED = Rule("format-changed", "Keep the format, or publish under a new subject.")
TYPE_CHANGED = Rule("type-changed", NEW_FIELD)
NUMBER_NARROWED = Rule("number-narrowed", NEW_FIELD)
BRANCH_MISSING = Rule("branch-missing", "Give readers the branch before anyone writes it.")
SYMBOL_MISSING = Rule("symbol-missing", "Give readers the symbol before anyone writes it.")
DEFAULT_MISSING = Rule("default-missing", "Give the field a default in the version that has it.")
REQUIRED_MISSING = Rule(
    "required-missing", "Make the field optional, or have every version write it."
)
REQUIRED_DEFAULTED = Rule("required-defaulted", "Make the field optional.", breaking=False)
CONSTRAINT_ADDED = Rule("constraint-added", "Keep the constraint as it was, or loosen it.")
NAME_CHANGED = Rule("name-changed", "Keep the name, or use aliases where the format has them.")
DEFAULT_CHANGED = Rule("default-changed", "Keep the default.")
DEFAULT_DIFFERS = Rule("default-differs", "Keep the default, or always set it.", breaking=False)
SYMBOL_RENUMBERED = Rule("symbol-renumbered", "Keep the number of each symbol.")
SYMBOL_RENAMED = Rule(
    "symbol-renamed", "If it means something else, give it a number of its own.", breaking=False
)
SYMBOL_UNKNOWN = Rule("symbol-unknown", "Give readers the symbol first.", breaking=False)
MEMBER_UNSEEN = Rule("member-unseen", "Give readers the member first.", breaking=False)
TAG_CHANGED = Rule("tag-changed", "Keep the number, or give the new field a new name too.")
TAG_REUSED = Rule("tag-reused", "Give the new field a number that no version has used.")
MAY_NOT_FIT = Rule("may-not-fit", "Make sure that no such value is written.", breaking=False)
KEY_CHANGED = Rule(
    "key-changed", "Keep key schemas as they are, or use a new topic.", breaking=False
)

# These go by a running consumer, which no registry sees.
FIELD_REMOVED = Rule(
    "field-removed",
    "Keep the field until no consumer has it. If no producer writes it today, name today's "
    "versions too.",
)
FIELD_RENAMED = Rule(
    "field-renamed",
    "Rename it in the consumers first. If it is another field, give it a new number.",
)
ALREADY_MISSING = Rule("already-missing", "None is needed: it is so today.", breaking=False)
TYPE_UNKNOWN = Rule("type-unknown", "Give the consumer the type first, or skip_unknown_types=True.")
TYPE_SKIPPED = Rule("type-skipped", "Make sure that it is meant to.", breaking=False)
TYPE_AMBIGUOUS = Rule("type-ambiguous", "Have the consumer list the type by its full name.")
WRITER_UNKNOWN = Rule(
    "writer-unknown", "Check the registry, or give the deserializer a fallback= that reads them."
)
UPGRADE_UNCLEAR = Rule("upgrade-unclear", "Change the consumer's upgrades= first.")

# These go by what a class asks for beyond its schema, which no registry sees.
LITERAL_MISSING = Rule("literal-missing", "Give readers the value before anyone writes it.")
BOUND_EXCEEDED = Rule("bound-exceeded", "Let readers take such values before anyone writes them.")
CLASS_REFUSES = Rule("class-refuses", "Let readers take such values before anyone writes them.")
MEANING_CHANGED = Rule("meaning-changed", NEW_FIELD)
OWN_OUTPUT_REFUSED = Rule("own-output-refused", "Let the field take what its serializer gives.")
PATTERN_CHANGED = Rule("pattern-changed", "Make sure that all text matches.", breaking=False)
CONSTRAINTS_UNKNOWN = Rule(
    "constraints-unknown", "Check against the earlier class too, if there was one.", breaking=False
)
CLASS_UNTRIED = Rule(
    "class-untried",
    "Give the field valid values with pydantic's Field(examples=[...]), or test the two classes "
    "on events of your own.",
    breaking=False,
)
CLASS_RULES = frozenset(
    [
        LITERAL_MISSING,
        BOUND_EXCEEDED,
        CLASS_REFUSES,
        CLASS_UNTRIED,
        MEANING_CHANGED,
        OWN_OUTPUT_REFUSED,
        PATTERN_CHANGED,
        CONSTRAINTS_UNKNOWN,
    ]
)
