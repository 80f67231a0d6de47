"""Tells the branches of a union apart without validating, where a property such as `type` does."""

from typing import Any

from wiretag.serdes.formats.json_schema.model import Case


class ByTag:
    def __init__(self, cases: list[Case]) -> None:
        self._cases = cases
        names = cases[0].tags if len(cases) > 1 else {}
        indexes = [
            (name, self._index(name)) for name in names if all(name in c.tags for c in cases)
        ]
        self._name, self._by_text = max(indexes, key=lambda each: len(each[1]), default=("", {}))

    def cases_for(self, value: Any) -> list[Case]:
        """All of them, unless the value's tag is one that some of them list."""
        tag = value.get(self._name) if isinstance(value, dict) else None
        return self._by_text.get(tag, self._cases) if type(tag) is str else self._cases

    def _index(self, name: str) -> dict[str, list[Case]]:
        index: dict[str, list[Case]] = {}
        for case in self._cases:
            for text in {tag for tag in case.tags[name] if isinstance(tag, str)}:
                index.setdefault(text, []).append(case)
        return index


def are_tagged_apart(one: Case, other: Case) -> bool:
    """Whether a property has listed values in both, and none in common."""
    shared = one.tags.keys() & other.tags.keys()
    return any(not any(tag in other.tags[name] for tag in one.tags[name]) for name in shared)
