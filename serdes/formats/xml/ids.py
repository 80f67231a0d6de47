"""The rules of `xs:ID` and `xs:IDREF`, which are about a whole document.

Only writing checks them: a document that breaks one still has the values that it says.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from wiretag.serdes.errors import ValueFault, join_path
from wiretag.serdes.formats.by_name.model import Field, Items, Nillable, Record, Type
from wiretag.serdes.values.graphs import leading_to


class _Use(NamedTuple):
    """An ID or an IDREF, which is at `holder[key]`; or a wildcard's content."""

    role: str
    holder: Any
    key: str | int
    steps: tuple[str | int, ...]

    @property
    def text(self) -> Any:
        return self.holder[self.key]

    def fault(self, reason: str) -> ValueFault:
        steps = (each if isinstance(each, str) else f"[{each}]" for each in self.steps)
        return ValueFault(reason, reduce(join_path, steps, ""))


def id_role(kind: Type) -> str | None:
    builtin = getattr(kind.wire, "builtin", None)
    return builtin if builtin in ("ID", "IDREF") else None


class Ids:
    """Finds them in the values of one schema."""

    def __init__(self, root: Type) -> None:
        self._root = root
        self._holding = leading_to(root, _parts, lambda kind: id_role(kind) is not None)
        if self._holding:
            self._holding |= leading_to(root, _parts, _has_a_wildcard)

    def check(self, value: Any) -> None:
        uses, ids = self._uses(value), set()
        for each in uses:
            if each.role == "ID":
                if each.text in ids:
                    raise each.fault("another element has this ID, and an xs:ID must be unique")
                ids.add(each.text)
        if any(each.role == "wildcard" for each in uses):
            return  # Its types are not known, so it may have the ID that is referred to.
        for each in uses:
            if each.role == "IDREF" and each.text not in ids:
                raise each.fault("it is an xs:IDREF, and no element of the message has this ID")

    def link(self, sample: Any) -> None:
        """Points its references at one of its IDs."""
        uses = self._uses(sample)
        if ids := [each.text for each in uses if each.role == "ID"]:
            for each in uses:
                if each.role == "IDREF":
                    each.holder[each.key] = ids[0]

    def _uses(self, value: Any) -> list[_Use]:
        return list(self._within(self._root, [value], 0, ())) if self._holding else []

    def _within(
        self, kind: Type, holder: Any, key: str | int, steps: tuple[str | int, ...]
    ) -> Iterator[_Use]:
        if kind not in self._holding or (value := holder[key]) is None:
            return
        if isinstance(kind, Record):
            for name in value:
                if _is_wildcard(field := kind.fields[name]) and value[name]:
                    yield _Use("wildcard", value, name, steps)
                yield from self._within(field.type, value, name, (*steps, name))
        elif isinstance(kind, Items):
            for index in range(len(value)):
                yield from self._within(kind.item, value, index, (*steps, index))
        elif isinstance(kind, Nillable):
            yield from self._within(kind.item, holder, key, steps)
        elif role := id_role(kind):
            yield _Use(role, holder, key, steps)


def _parts(kind: Type) -> list[tuple[str, Type]]:
    return [("", each) for each in kind.parts()]


def _is_wildcard(field: Field) -> bool:
    return field.wire is not None and field.wire.kind in ("any", "anyAttribute")


def _has_a_wildcard(kind: Type) -> bool:
    return isinstance(kind, Record) and any(map(_is_wildcard, kind.fields.values()))
