"""The builders that must look at a value to tell which type of a union or a tuple it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.typed.builders import Builder
from wiretag.serdes.typed.constructors import is_needed
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.scalars import lookup_of
from wiretag.serdes.typed.shapes import ClassShape, EnumShape, Shape, spelled
from wiretag.serdes.typed.type_lookup import named_after
from wiretag.serdes.values.value_type import RecordType


@dataclass(eq=False)
class FailingBuilder(Builder):
    """Raises when it is reached: the annotation has no type for this value."""

    shape: Shape

    def build(self, value: Any, origins: Origins | None) -> Any:
        raise DecodeError(f"the {type(value).__name__} is not a value of {spelled(self.shape)}")


@dataclass(eq=False)
class ByBranch(Builder):
    """Chooses by the branch's name, which a reader puts on a value that could be another."""

    builders: Mapping[str, Builder | None]
    unlabelled: Builder

    def build(self, value: Any, origins: Origins | None) -> Any:
        return _built(
            self.builders.get(getattr(value, "branch", ""), self.unlabelled), value, origins
        )


@dataclass(eq=False)
class ByKeys(Builder):
    """Chooses by a dict's keys, for records that always come with all of them."""

    builders: Mapping[frozenset[str], Builder | None]

    def build(self, value: Any, origins: Origins | None) -> Any:
        return _built(self.builders[frozenset(value)], value, origins)


@dataclass(eq=False)
class ByFields(Builder):
    """Chooses by a dict's keys and `Literal` fields, where the schema does not say."""

    rivals: Mapping[ClassShape, Builder]
    otherwise: Builder | None

    def build(self, value: Any, origins: Origins | None) -> Any:
        able = list(self.rivals)
        if hasattr(value, "branch"):
            able = [each for each in able if named_after(each.cls, [RecordType(value.branch)])]
        if not isinstance(self.otherwise, FailingBuilder):
            able = [each for each in able if value.keys() <= each.written.keys()]
        best = _only_fit(value, [each for each in able if _could_be(value, each)])
        return _built(self.rivals[best] if best else self.otherwise, value, origins)


@dataclass(eq=False)
class TupleBuilder(Builder):
    """Builds a tuple of a fixed length, with a builder for each position."""

    parts: Sequence[Builder | None]

    def build(self, value: Any, origins: Origins | None) -> Any:
        if len(value) != len(self.parts):
            raise DecodeError(f"expected {len(self.parts)} items, got {len(value)}")
        items: list[Any] = []
        try:
            for part, item in zip(self.parts, value, strict=True):
                items.append(_built(part, item, origins))
        except DecodeError as error:
            raise error.in_item(len(items)) from error.__cause__
        built = tuple(items)
        if origins is not None:
            origins.note_items(built, value, items)
        return built


def _only_fit(value: dict[str, Any], records: list[ClassShape]) -> ClassShape | None:
    """The one that has a field for each of the value's keys that any has."""
    known = {key for key in value if any(key in each.written for each in records)}
    able = [each for each in records if known <= each.written.keys()]
    if records and len(able) != 1:
        one, other = (each.cls.__name__ for each in (able or records)[:2])
        raise DecodeError(f"it fits {one} and {other} equally; give each a Literal field")
    return able[0] if able else None


def _could_be(value: dict[str, Any], record: ClassShape) -> bool:
    for name, field in record.fields.items():
        tags = [each for each in field.shape if isinstance(each, EnumShape)]
        if name not in value:
            if is_needed(field):
                return False
        elif len(tags) == len(field.shape):
            known = lookup_of(tags, type(value[name]), by_name=True)
            if not known or value[name] not in known:
                return False
    return True


def _built(builder: Builder | None, value: Any, origins: Origins | None) -> Any:
    return value if builder is None else builder.build(value, origins)
