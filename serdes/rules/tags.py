"""Which fields a rule selects: by the tags in the schema, and by those in a version's metadata."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.transforms.fields import fields_in
from wiretag.serdes.values.value_type import RecordField, RecordType, ValueType

_WILDCARDS = {"**": ".*", "*": r"[^.]*", "?": r"[^.]"}
_MOST_PATHS = 100_000


class FieldTags:
    """`by_pattern` is the metadata's `tags`. Its patterns match the names that Confluent gives.

    Those are `$.a.b` in JSON Schema, and otherwise the record's full name, a dot and the field's.
    A format that is only stored as a JSON Schema has both.
    """

    def __init__(self, schema: Schema, by_pattern: Mapping[str, Iterable[str]]) -> None:
        self._schema = schema
        self._patterns = {name: frozenset(tags) for name, tags in by_pattern.items()}

    def selects(self, tags: frozenset[str], field: RecordField, record: RecordType) -> bool:
        """Whether the field has one of `tags`. Raises `SchemaError` if only some of its uses do."""
        if tags & field.tags:
            return True
        patterns = [name for name, its_own in self._patterns.items() if tags & its_own]
        if not self._schema.self_describing and _match(patterns, f"{record.name}.{field.name}"):
            return True
        if self._schema.schema_type != "JSON" or not patterns:
            return False
        if f"**.{field.name}" in patterns or f"$**.{field.name}" in patterns:
            return True
        paths = self._json_paths.get(field, ())
        if not (matched := [each for each in paths if _match(patterns, each)]):
            return False
        if len(matched) < len(paths):
            raise SchemaError(
                f"the metadata tags {matched[0]}, whose schema is used at other paths too. Tag it "
                f"wherever it is, with the pattern **.{field.name} or in the schema itself."
            )
        return True

    def of(self, field: RecordField, record: RecordType) -> list[str]:
        """All that the field has, sorted."""
        known = field.tags.union(*self._patterns.values())
        return sorted(each for each in known if self.selects(frozenset([each]), field, record))

    def off_fields(self, tags: frozenset[str]) -> frozenset[str]:
        """Those of `tags` that are on a type, and so select no field."""
        records = {record.name for _, record in fields_in(self._schema.value_type())}
        named = (found for name, found in self._patterns.items() if name in records)
        return tags & self._schema.tags_on_types().union(*named)

    def names(self, field: RecordField, record: RecordType) -> list[str]:
        """Those that a pattern can match."""
        own = [] if self._schema.self_describing else [f"{record.name}.{field.name}"]
        return own + (self._json_paths.get(field, []) if self._schema.schema_type == "JSON" else [])

    @cached_property
    def _json_paths(self) -> dict[RecordField, list[str]]:
        """A type inside itself is followed past the depth at which any pattern could differ."""
        depth = 2 + max((each.count(".") for each in self._patterns), default=0)
        found: dict[RecordField, list[str]] = {}

        def walk(outer: ValueType, path: str, way: tuple[ValueType, ...]) -> Iterator[None]:
            if way.count(outer) < depth:
                for field in (field for each in outer.records for field in each.fields.values()):
                    found.setdefault(field, []).append(name := f"{path}.{field.name}")
                    yield
                    yield from walk(field.type, name, (*way, outer))
                if outer.item:
                    yield from walk(outer.item, path, (*way, outer))
                if outer.entry:
                    yield from walk(outer.entry, f"{path}.*", (*way, outer))

        with nesting_checked():
            for count, _ in enumerate(walk(self._schema.value_type(), "$", ())):
                if count > _MOST_PATHS:
                    raise SchemaError("it has too many paths to tag by name; tag it in the schema")
        return found


def matches(pattern: str, name: str) -> bool:
    """`*` is a run with no dot, `**` any run, and `?` one character."""
    parts = re.split(r"(\*\*|\*|\?)", re.sub(r"\*{3,}", "**", pattern))
    return bool(re.fullmatch("".join(_WILDCARDS.get(e) or re.escape(e) for e in parts), name))


def _match(patterns: Iterable[str], name: str) -> bool:
    return any(matches(each, name) for each in patterns)
