"""How the JSON form names the branch of an Avro union.

A union's value stands bare if that reads back as the same branch, else as `{"branch": value}`.
"""

from contextlib import suppress
from typing import Any

from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.formats.avro.model import Record, Type, Union
from wiretag.serdes.formats.avro.value_types import ValueTypes
from wiretag.serdes.formats.avro.writing import Writers
from wiretag.serdes.values.json_form import JsonForm
from wiretag.serdes.values.json_scalars import scalar_from_json
from wiretag.serdes.values.value_type import ValueType


class UnionJsonForm(JsonForm):
    """Converts one value. It asks the Avro writers which branch a value is."""

    def __init__(self, types: ValueTypes, writers: Writers) -> None:
        self._types = types
        self._writers = writers
        # Without this, nested unions would be tried an exponential number of times. Each outcome
        # is kept with its data, so that the id is not reused.
        self._tried: dict[tuple[Type, int], tuple[Any, Any]] = {}

    def to_json(self, value_type: ValueType, value: Any) -> Any:
        if isinstance(kind := self._types.sources.get(value_type), Union):
            return self._union_to_json(kind, value)
        return super().to_json(value_type, value)

    def from_json(self, value_type: ValueType, data: Any) -> Any:
        if isinstance(kind := self._types.sources.get(value_type), Union):
            return self._marked(kind, *self._read_union(kind, data))
        return super().from_json(value_type, data)

    def _union_to_json(self, union: Union, value: Any) -> Any:
        index, value = self._writers.choice(union).choose(value)
        branch = union.branches[index]
        data = self.to_json(self._types.of(branch), value)
        if branch not in union.confusable and not _named_branch(union, data):
            with suppress(EncodeError):
                if union.null_index is not None or self._read_union(union, data)[0] is branch:
                    return data
        return {branch.label: data}

    def _read_union(self, union: Union, data: Any) -> tuple[Type, Any]:
        """The branch that `data` names, else the best of those that it fits; and the value."""
        failed = []
        if named := _named_branch(union, data):
            [inner] = data.values()
            if not isinstance(value := self._attempt(named, inner), EncodeError):
                return named, value
            failed.append(value)
        fitting = {}
        for branch in union.branches:
            if not isinstance(value := self._attempt(branch, data), EncodeError):
                fitting[branch] = value
            elif branch.kind != "null":
                failed.append(value)
        if fitting:
            best = self._best(union, list(fitting), data)
            return best, fitting[best]
        if not named and len(failed) != 1:
            failed.insert(0, EncodeError(f"the value fits no branch of {union}"))
        nearest = failed[0] if named else max(failed, key=lambda error: len(error.path))
        raise EncodeError(nearest.reason, nearest.path)

    def _attempt(self, branch: Type, data: Any) -> Any:
        """The value that `data` is in this branch, or the EncodeError that says why none."""
        key = branch, id(data)
        if key not in self._tried:
            try:
                outcome = self.from_json(self._types.of(branch), data)
                self._writers.writer(branch).encode(outcome)
            except EncodeError as error:
                outcome = error
            self._tried[key] = outcome, data
        return self._tried[key][0]

    def _best(self, union: Union, fitting: list[Type], data: Any) -> Type:
        """As when writing: the record that needs the fewest defaults; a scalar as it stands."""
        if len(fitting) == 1:
            return fitting[0]
        if records := [each for each in fitting if isinstance(each, Record)]:
            fewest = min(len(each.fields) for each in records)
            best, *rivals = [each for each in records if len(each.fields) == fewest]
            if rivals:
                raise EncodeError(
                    f'it fits {best} and {rivals[0]} equally; write {{"{best}": {{...}}}}'
                )
            return best
        chosen = self._chosen(union, scalar_from_json(data, object))
        return chosen if chosen in fitting else fitting[0]

    def _marked(self, union: Union, branch: Type, value: Any) -> Any:
        """`value`, with its branch's name where a writer needs that."""
        if branch in union.confusable:
            return Branch(branch.label, value)
        return value if self._chosen(union, value) is branch else (branch.label, value)

    def _chosen(self, union: Union, value: Any) -> Type | None:
        with suppress(EncodeError):
            return union.branches[self._writers.choice(union).choose(value)[0]]
        return None


def _named_branch(union: Union, data: Any) -> Type | None:
    """By its full name, or else a short name that only it has."""
    if not isinstance(data, dict) or len(data) != 1:
        return None
    [name] = data
    short = [each for each in union.branches if each.label.endswith(f".{name}")]
    return union.by_label.get(name, short[0] if len(short) == 1 else None)
