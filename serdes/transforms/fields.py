"""Finds the fields that transforms chose in a value, and passes their contents through hooks."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from types import NoneType
from typing import Any

from wiretag.serdes.errors import SchemaError, ValueFault, join_path
from wiretag.serdes.values.graphs import leading_to, paths
from wiretag.serdes.values.value_type import RecordField, RecordType, ValueType

Edit = Callable[[Any], Any]
"""Returns the changed value. It changes a record in place, so that unknown fields stay with it."""
Part = ValueType | RecordType | RecordField


def fields_in(root: ValueType) -> Iterator[tuple[RecordField, RecordType]]:
    """Each field at any depth, once, with its record."""
    found: list[Part] = [root]
    seen = set(found)
    for each in found:
        for _, part in _parts(each):
            if part not in seen:
                seen.add(part)
                found.append(part)
        if isinstance(each, RecordType):
            yield from ((field, each) for field in each.fields.values())


def paths_to(root: Part, chosen: Container[RecordField]) -> tuple[str, ...]:
    """Paths such as `items[].note`, by which two schemas' chosen fields can be compared."""

    def names(part: Part) -> list[str]:
        return [""] if isinstance(part, RecordField) and part in chosen else []

    return paths(root, _parts, names)


def path_in(other: Part, path: str, root: Part) -> str:
    """A result of `paths_to`, under the names that another version has for the same fields.

    A record has a label only in a union of several, and so may have one in only one version.
    """
    ours, theirs, steps = [root], [other], []
    for step in re.findall(r"<[^>]*>|\[\]|[^.<\[]+", path):
        if step.startswith("<"):
            if any(name.startswith("<") for name, _ in _steps(theirs)):
                steps.append(step)
            ours, theirs = (_under(each, step) or each for each in (ours, theirs))
            continue
        for label in () if step == "[]" else map("<{}>".format, _record_names(ours)):
            if branch := _under(theirs, label):
                theirs = branch
                steps.append(label)
        ours = _under(ours, step)
        if ours and isinstance(field := ours[0], RecordField):
            step = _name_of(field, [e for _, e in _steps(theirs) if isinstance(e, RecordField)])
        theirs = _under(theirs, step)
        steps.append(step)
    return reduce(join_path, steps, "")


def _steps(parts: list[Part]) -> Iterator[tuple[str, Part]]:
    """The next ones that have a name."""
    for step, part in (each for outer in parts for each in _parts(outer)):
        yield from [(step, part)] if step else _steps([part])


def _record_names(parts: list[Part]) -> list[str | None]:
    types = (each.type if isinstance(each, RecordField) else each for each in parts)
    return [each.name for outer in types if isinstance(outer, ValueType) for each in outer.records]


def _under(parts: list[Part], step: str) -> list[Part]:
    return [part for name, part in _steps(parts) if name == step]


def _name_of(field: RecordField, others: list[RecordField]) -> str:
    if field.number is not None:
        same = [each for each in others if each.number == field.number]
    else:
        same = [each for each in others if each.name == field.name]
        same += [e for e in others if field.name in e.aliases or e.name in field.aliases]
    return same[0].name if same else field.name


def inner_types(field: RecordField) -> list[ValueType]:
    """Its type, and those of its lists' items and its maps' values."""
    found = [field.type]
    for each in found:
        found += [inner for inner in (each.item, each.entry) if inner and inner not in found]
    return found


def holds_only_text_or_bytes(field: RecordField) -> bool:
    return not any(
        each.open or each.enums or each.records or each.classes - {str, bytes, NoneType}
        for each in inner_types(field)
    )


def can_hold_text_or_bytes(field: RecordField) -> bool:
    return any(each.open or each.classes & {str, bytes} for each in inner_types(field))


def require_text_or_bytes(field: RecordField) -> None:
    """Any other value would have to be left as it is, which a transform that encrypts must not."""
    if not holds_only_text_or_bytes(field):
        raise SchemaError(
            f"a transform chose the field {field.name!r}, which can hold other values than "
            "strings and bytes. Choose only fields of those types, or lists or maps of them."
        )


def has_cycle(root: ValueType) -> bool:
    """Whether some type can contain itself."""
    start: Part = root
    every = leading_to(start, _parts, lambda _: True)
    try:
        TopologicalSorter({each: [part for _, part in _parts(each)] for each in every}).prepare()
    except CycleError:
        return True
    return False


def edit_of(root: ValueType, hooks: Mapping[RecordField, Edit]) -> Edit:
    """Passes each string or bytes value in the fields of `hooks` through that field's hook."""
    return _Edits(root, hooks).at((root,)) or (lambda value: value)


class _Edits:
    """Makes one edit for each place in a value that leads to a chosen field."""

    def __init__(self, root: ValueType, hooks: Mapping[RecordField, Edit]) -> None:
        self._hooks = hooks
        start: Part = root
        self._needed = leading_to(start, _parts, hooks.__contains__)
        self._made: dict[frozenset[ValueType], _Container] = {}

    def at(self, types: tuple[ValueType, ...]) -> Edit | None:
        """A place has several `types` where open records of a union share a field's name."""
        if self._needed.isdisjoint(types):
            return None
        if (key := frozenset(types)) not in self._made:
            made = self._made[key] = _Container()  # First, since a field may lead back here.
            made.item = self.at(tuple(each.item for each in types if each.item))
            made.entry = self.at(tuple(each.entry for each in types if each.entry))
            records = [record for each in types for record in each.records]
            has_map = any(each.entry for each in types)
            if len(records) + has_map > 1 and all(each.closed for each in records):
                made.branches = {each: self._of_fields([each]) for each in records}
            elif records:
                made.fields = self._of_fields(records)
                if has_map and (made.fields or made.entry):
                    raise _ambiguous("an object's fields")
        return self._made[key].edit

    def _of_fields(self, records: list[RecordType]) -> dict[str, Edit]:
        """An object may fit several open records, so they must agree on each field."""
        by_name: dict[str, list[RecordField]] = {}
        for field in (field for each in records for field in each.fields.values()):
            by_name.setdefault(field.name, []).append(field)
        edits: dict[str, Edit] = {}
        for name, fields in by_name.items():
            if all(each in self._hooks for each in fields):
                edits[name] = _on_scalars(self._hooks[fields[0]])
            elif any(each in self._hooks for each in fields):
                raise _ambiguous(f"the field {name!r}")
            elif edit := self.at(tuple(each.type for each in fields)):
                edits[name] = edit
        return edits


class _Container:
    """The edits for the parts of a list, a map or a record."""

    def __init__(self) -> None:
        self.item: Edit | None = None
        self.entry: Edit | None = None
        self.fields: dict[str, Edit] | None = None
        self.branches: dict[RecordType, dict[str, Edit]] = {}
        """In place of `fields`, where a dict can be one of several things."""

    def edit(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return _each_item(self.item, value) if self.item and isinstance(value, list) else value
        fields = self._of_branch(value) if self.branches else self.fields
        if fields is None:
            return _each_entry(self.entry, value) if self.entry else value
        for name, edit in fields.items():
            if (part := value.get(name)) is not None:
                try:
                    value[name] = edit(part)
                except ValueFault as error:
                    raise error.in_field(name) from error.__cause__
        return value

    def _of_branch(self, value: dict[str, Any]) -> dict[str, Edit] | None:
        """A reader labels a dict whose keys do not say which branch it is. None for the map."""
        label = getattr(value, "branch", None)
        for record, fields in self.branches.items():
            if record.name == label if label else record.fields.keys() == value.keys():
                return fields
        return None


def _on_scalars(hook: Edit) -> Edit:
    def edit(value: Any) -> Any:
        if isinstance(value, str | bytes):
            return hook(value)
        if isinstance(value, list):
            return _each_item(edit, value)
        if isinstance(value, set):
            return set(map(edit, value))
        return _each_entry(edit, value) if isinstance(value, dict) else value

    return edit


def _each_item(edit: Edit, items: list[Any]) -> list[Any]:
    for index, item in enumerate(items):
        try:
            items[index] = edit(item)
        except ValueFault as error:
            raise error.in_item(index) from error.__cause__
    return items


def _each_entry(edit: Edit, entries: dict[Any, Any]) -> dict[Any, Any]:
    for key, item in entries.items():
        try:
            entries[key] = edit(item)
        except ValueFault as error:
            raise error.in_entry() from error.__cause__
    return entries


def _parts(part: Part) -> list[tuple[str, Part]]:
    if isinstance(part, RecordField):
        return [("", part.type)]
    if isinstance(part, RecordType):
        return list(part.fields.items())
    is_union = sum(each.closed for each in part.records) > 1
    return [
        *((f"<{each.name}>" if is_union else "", each) for each in part.records),
        *(("[]", each) for each in (part.item, part.entry) if each),
    ]


def _ambiguous(what: str) -> SchemaError:
    return SchemaError(
        f"a transform applies to {what} in only some branches of a union, and an object can fit "
        "several of them. Make the branches agree, or give the fields different names."
    )
