"""Says which Python types a schema allows at each place in a value."""

from collections.abc import Iterable
from typing import Any

from wiretag.serdes.errors import join_path
from wiretag.serdes.formats.json_schema.branch_index import ByTag
from wiretag.serdes.formats.json_schema.model import Case, Key, Model, Node
from wiretag.serdes.formats.json_schema.values import Place

Cases = tuple[Case, ...]


def expected(cases: Iterable[Case]) -> str:
    names = dict.fromkeys(case.type_name(kind) for case in cases for kind in case.kinds)
    return " or ".join(names) or "no value at all"


class SchemaPlace(Place):
    """A place that allows what any of its cases does. Those inside it are made on first use."""

    def __init__(self, cases: Cases, model: Model, made: dict[Cases, Place]) -> None:
        self._model, self._made = model, made
        self._objects = [case for case in cases if "object" in case.kinds]
        self._arrays = [case for case in cases if "array" in case.kinds]
        texts = [case for case in cases if "string" in case.kinds]
        numbers = [case for case in cases if "number" in case.kinds]
        self.takes_text = any(not case.is_bytes for case in texts)
        self.takes_bytes = any(c.is_bytes or (c.model.binary and not c.is_typed) for c in texts)
        self.takes_numbers = bool(numbers)
        self.only_whole = bool(numbers) and all(case.is_whole for case in numbers)
        self._by_tag = ByTag(self._objects)
        self.is_union = len(self._objects) > 1
        self.expected = expected(cases)
        self.parts = {}
        patterned = any(case.patterns for case in self._objects)
        self.declared = {name for case in self._objects for name in case.declared}
        self.names = None if patterned else self.declared
        self.prefix = max((case.prefix for case in self._arrays), default=0)

    def find(self, key: Key) -> Place:
        holders = self._arrays if isinstance(key, int) else self._objects
        cases = tuple(dict.fromkeys(each for case in holders for each in case.part(key).cases))
        # Where nothing may be, anything is let by: validation has the better reason to give.
        found = self._place(cases or self._model.node([]).cases)
        if not isinstance(key, str) or any(key in case.declared for case in holders):
            self.parts[key] = found
        return found

    def meant_by(self, value: dict[str, Any]) -> Place:
        """Without the branches that a dict is plainly not, before it is fit to be validated."""
        tagged = self._by_tag.cases_for(value)
        whole = [case for case in tagged if case.needed <= value.keys()] or tagged
        return self._place(tuple(whole))

    def _place(self, cases: Cases) -> Place:
        if cases not in self._made:
            self._made[cases] = SchemaPlace(cases, self._model, self._made)
        return self._made[cases]


def place_of(node: Node) -> Place:
    return SchemaPlace(node.cases, node.model, {})


def shown_path(steps: Iterable[str | int], place: Place) -> str:
    """The last step is a property's name. Of those before it, map keys are left out."""
    *way, name = steps
    path = ""
    for key in way:
        path = join_path(path, key if isinstance(key, str) and key in place.declared else "[]")
        place = place.at(key)
    return join_path(path, str(name))
