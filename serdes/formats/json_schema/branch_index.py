"""Finds the few branches of a union that a value or another branch could be, without trying all.

A tag is a property with listed values, such as `"type": {"const": "refund"}`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from wiretag.serdes.formats.json_schema.model import Case, Node

Likeness = tuple[float, ...]
"""Whether no tag tells two apart, how many labels they share, their share of names, and so on."""


class ByTag:
    """Finds an object's branch by its tag, without validating it."""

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


def names_in(case: Case, kind: str) -> set[str]:
    if kind == "array":
        return {name for item in case.part(0).cases for name in (*item.declared, *item.labels)}
    return set(case.declared) if kind == "object" else set()


class BranchIndex:
    """The cases of one kind, by their tags, labels and names. A case is given by its place."""

    def __init__(self, cases: Sequence[Case], kind: str) -> None:
        self._cases, self._kind = cases, kind
        self._by_label, self._by_name = defaultdict[str, list[int]](list), defaultdict(list)
        self._by_tag = defaultdict[tuple[str, str], list[int]](list)
        self._untagged = cache(self._without_tag)
        for place, case in enumerate(cases):
            for label in case.labels:
                self._by_label[label].append(place)
            for name in names_in(case, kind):
                self._by_name[name].append(place)
            for name in case.tags if kind == "object" else ():
                for text in _texts(case, name):
                    self._by_tag[name, text].append(place)

    def nearest(self, case: Case, likeness: Callable[[Case], Likeness]) -> Case:
        """The first of those that are most like `case`.

        It looks at the holders of its rarest features first, until no other could do as well.
        """
        names = names_in(case, self._kind)
        features = [(0, places) for places in self.sharing_a_tag(case)]
        features += [(1, self._by_label[label]) for label in case.labels]
        features += [(2, self._by_name[name]) for name in names]
        left = [1, len(case.labels), len(names)]
        scores: dict[int, Likeness] = {}
        for rank, places in sorted(features, key=lambda each: len(each[1])):
            scores |= {place: likeness(self._cases[place]) for place in places}
            left[rank] -= 1
            others = left[0] > 0, left[1], left[2] / len(names) if names else 1
            if scores and max(scores.values())[:3] > others:
                break
        else:
            scores = dict(enumerate(map(likeness, self._cases)))
        return self._cases[max(sorted(scores), key=scores.__getitem__)]

    def sharing_a_tag(self, case: Case, names: Sequence[str] | None = None) -> Iterator[list[int]]:
        """For each of its tags, the cases that this tag does not tell from it."""
        for name in case.tags if self._kind == "object" else ():
            if (names is None or name in names) and (texts := _texts(case, name)):
                alike = (place for text in texts for place in self._by_tag[name, text])
                yield [*self._untagged(name), *alike]

    def _without_tag(self, name: str) -> list[int]:
        return [place for place, case in enumerate(self._cases) if not _texts(case, name)]


class Rivals:
    """The branches of one `oneOf`, indexed by what an object must have to fit them."""

    def __init__(self, branches: Sequence[Node]) -> None:
        self.branches = branches
        cases = {n: each.cases[0] for n, each in enumerate(branches) if len(each.cases) == 1}
        self._places, self._index = list(cases), BranchIndex(list(cases.values()), "object")
        self._intricate = [place for place in range(len(branches)) if place not in cases]
        counts = Counter(name for case in cases.values() for name in case.required)
        self._needing = defaultdict[str | None, list[int]](list)
        for place, case in cases.items():
            self._needing[min(case.required, key=counts.__getitem__, default=None)].append(place)

    def within_reach(self, writer: Case) -> list[int]:
        """The places of all but those that the writer's objects plainly never fit."""
        tagged = self._index.sharing_a_tag(writer, list(writer.required))
        options = [[[self._places[n] for n in each]] for each in tagged]
        if not writer.is_map:
            options.append([self._needing[name] for name in (None, *writer.declared)])
        fewest = min(options, key=lambda lists: sum(map(len, lists)), default=[self._places])
        return sorted({*self._intricate, *(place for each in fewest for place in each)})


def _texts(case: Case, name: str) -> set[str]:
    """The values of a tag, if they are all text."""
    values = case.tags.get(name, ())
    return set(values) if all(type(each) is str for each in values) else set()
