"""The JSON Schema format, behind the interface that all formats share."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import Any, ClassVar, Self

from wiretag.serdes.codec.nodes import Reader, Writer
from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.formats.catalog import derive_document, json_format
from wiretag.serdes.formats.json_schema import json_form
from wiretag.serdes.formats.json_schema.allowed_types import place_of, shown_path
from wiretag.serdes.formats.json_schema.body_nodes import BodyReader, BodyWriter
from wiretag.serdes.formats.json_schema.drafts import DocumentError, DraftTranslation
from wiretag.serdes.formats.json_schema.encoding import Encoding, Json
from wiretag.serdes.formats.json_schema.files import ImportFinder, line_of
from wiretag.serdes.formats.json_schema.forwarding import JsonRewrite, hidden_in, unseen_steps
from wiretag.serdes.formats.json_schema.match import Match
from wiretag.serdes.formats.json_schema.mismatch_examples import RootedSchema, example, path_of
from wiretag.serdes.formats.json_schema.model import Model, Node
from wiretag.serdes.formats.json_schema.references import Document, add_property
from wiretag.serdes.formats.json_schema.samples import ValidatingSampler
from wiretag.serdes.formats.json_schema.subsumption import CompatibilityChecker
from wiretag.serdes.formats.json_schema.tags import require_tags_described, undescribed_tags
from wiretag.serdes.formats.json_schema.validation_errors import fault
from wiretag.serdes.formats.json_schema.value_types import ValueTypes
from wiretag.serdes.formats.json_schema.values import Floats, Place
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.mismatches import NAME_CHANGED, Mismatch
from wiretag.serdes.schema import BodyEditor, Resolution, Schema
from wiretag.serdes.schema_files import (
    Folders,
    import_folders,
    load_with_imports,
    nesting_checked,
    parse_json,
    print_json,
)
from wiretag.serdes.values.value_type import ValueType

_VERSION = re.compile(r"(?:(?<=[\W_])[vV]|(?<=[a-z])V)\d[\d.]*\)?$")


class JsonSchema(Schema):
    """A JSON Schema, from JSON text or the data that it parses to.

    `imports` are the documents that its `$ref`s name, and are registered as its references.
    """

    schema_type = "JSON"
    content_type = "application/json"
    self_describing = True
    _format: ClassVar[str] = "JsonSchema"
    _has_bytes: ClassVar[bool] = False
    _encoding: Encoding = Json()
    _document: Document

    def __init__(self, schema: Any, *, imports: Mapping[str, JsonSchema] | None = None) -> None:
        if isinstance(schema, JsonSchema):
            schema, imports = schema.text, {**schema._imports, **(imports or {})}
        if not isinstance(imports, Mapping | None):
            raise SchemaError("imports is a dict, from each name that a $ref uses to its schema")
        data = self._stored(parse_json(schema) if isinstance(schema, str | bytes) else schema)
        self._parse(print_json(data), imports or {})
        self.validate()

    @classmethod
    def load(cls, path: str | PathLike[str], *, import_paths: Folders = ()) -> Self:
        """A `$ref` may name a file by its path from this one, or one under `import_paths`."""
        parse = partial(cls._from_file, ImportFinder(import_folders(import_paths)))
        with nesting_checked():
            encoding = "+msgpack" if cls._format == "MessagePack" else ""
            schema = cls(load_with_imports(Path(path), parse))
            return schema._given_as(f"{Path(path)}{encoding}")

    @classmethod
    def from_type(cls, hint: Any) -> Self:
        """The schema of a pydantic model, Struct, dataclass or attrs class, by its own library.

        That library also writes the class's instances, and reads them for `into=`.
        """
        if cls._has_bytes:
            raise SchemaError("a class's own library writes JSON; use JsonSchema.from_type")
        with nesting_checked():
            schema = cls(derive_document("JsonSchema", hint))
        schema.source_class = hint
        schema.checks_formats = False
        return schema

    @classmethod
    def from_registry(cls, text: str, imports: Mapping[str, Schema]) -> Self:
        schema = cls.__new__(cls)
        schema._parse(text, imports)
        return schema

    def validate(self) -> None:
        if (named := json_format(parse_json(self.text))) != self._format:
            raise SchemaError(f"its contentMediaType says that it is {named}")
        try:
            json.dumps(self._document.data, allow_nan=False)
        except ValueError:
            raise SchemaError("the schema has NaN, an infinity or too large a number") from None
        self._root = self._translate(strict=True)
        self._root.validator(formats=False)

    def content(self) -> str:
        return print_json(self._document.data, sort_keys=True)

    def text_with_field(self, name: str) -> str:
        document = parse_json(self.text, strict=False)
        add_property(document, name)
        return print_json(document)

    def build_value_type(self) -> ValueType:
        return ValueTypes().of(self._root)

    def writer(self) -> Writer:
        with nesting_checked():
            return self._writer

    def resolve(self, writer: Self) -> Resolution:
        return self.resolve_for_class(writer, needs_digits=False)

    def resolve_for_class(self, writer: Self, *, needs_digits: bool) -> Resolution:
        floats = Floats.WITH_DIGITS if needs_digits else Floats.ROUNDED
        with nesting_checked():
            reader = BodyReader(writer._encoding, Match(writer._root, self._root), floats=floats)
            unseen = reader.steps.unseen

            def others(body: bytes) -> tuple[str, ...]:
                """What an open writer did not declare."""
                ways = unseen_steps(hidden_in(writer._encoding, reader, body))
                paths = (shown_path(way, self._place) for way in ways)
                return tuple(path for path in dict.fromkeys(paths) if path not in unseen)

            passed_over = others if reader.steps.may_leave_out_others else None
            return Resolution(reader, unseen, reader.steps.defaulted, passed_over)

    def rewrite(self, writer: Self) -> Rewrite:
        return self.rewrite_as(writer, writer)

    def rewrite_as(self, writer: Self, target: Self) -> Rewrite:
        match = Match(writer._root, self._root)
        return JsonRewrite(writer._encoding, match, target._encoding, target._root)

    def body_carrier(self, writer: Self) -> Callable[[bytes], bytes]:
        decode, theirs, ours = writer._unvalidated().decode, writer._encoding, self._encoding

        def carry(body: bytes) -> bytes:
            if not self._root.accepts(value := decode(body), formats=writer.checks_formats):
                raise fault(self._root, value, formats=writer.checks_formats, is_own=True)
            return body if theirs is ours else ours.dumps(theirs.loads_exactly(body))

        return carry

    def tags_on_types(self) -> frozenset[str]:
        return undescribed_tags(self._root, self.value_type())

    def as_written(self) -> Reader:
        """Reads a body as it is: it adds no default, and leaves out no property."""
        return self._unvalidated()

    def body_editor(self) -> BodyEditor:
        require_tags_described(self._root, self.value_type())
        encoding, check_limits = self._encoding, self._unvalidated().decode

        def edit(body: bytes, change: Callable[[Any], Any]) -> bytes:
            check_limits(body)
            return encoding.dumps(change(encoding.loads_exactly(body)))

        return edit

    def mismatches(self, writer: Self, between: Sequence[Self] = ()) -> list[Mismatch]:
        if writer is self or (writer.text, writer.imports) == (self.text, self.imports):
            return []
        with nesting_checked():
            violations = CompatibilityChecker().compare(writer._root, self._root).items()
        written, read = RootedSchema(writer, writer._root), RootedSchema(self, self._root)
        found = [
            Mismatch(
                each.rule,
                path_of(each, way),
                each.detail,
                partial(example, written, read, writer._encoding, each, way),
            )
            for each, way in violations
        ]
        if not self.is_same_type(writer):
            detail = f"the writer's title, {writer.name!r}, is not the reader's, {self.name!r}"
            found.insert(0, Mismatch(NAME_CHANGED, "", detail))
        return list(dict.fromkeys(found))

    def is_same_type(self, writer: Self) -> bool:
        """A schema with no title is taken for any type."""
        return None in (self.name, writer.name) or not self._names.isdisjoint(writer._names)

    def definitions(self) -> Mapping[str, Self]:
        return {
            pointer: type(self)({"$ref": f"shared{pointer}"}, imports={"shared": self})
            for pointer in self._document.definition_pointers()
        }

    def unmarked_types(self) -> Sequence[Self]:
        """Confluent's way to have several types in one subject: a `oneOf` of references."""
        types = [self._imports[name] for name in self._document.chosen_imports()]
        return [type(self)(each) for each in types] if all(each.name for each in types) else ()

    def sample(self, random: Random) -> Any:
        """A `ValueType` has no bounds, patterns or conditions, which a sample must keep to."""
        with nesting_checked():
            return self.from_json(ValidatingSampler(random).sample(self._root))

    def to_json(self, value: Any) -> Any:
        """Values are JSON already, but for bytes, which a `ValueType` may not know the place of."""
        return json_form.to_json(value, self._place)

    def from_json(self, data: Any) -> Any:
        try:
            return json_form.from_json(data, self._place)
        except RecursionError:
            raise EncodeError("it is nested too deeply") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return (self.from_type, (self.source_class,)) if self.source_class else super().__reduce__()

    @classmethod
    def _stored(cls, data: Any) -> Any:
        """The document as a registry must hold it."""
        return data

    @cached_property
    def _root(self) -> Node:
        return self._translate(strict=False)

    @cached_property
    def _writer(self) -> Writer:
        return BodyWriter(self._encoding, self._root, formats=self.checks_formats)

    @cached_property
    def _place(self) -> Place:
        return place_of(self._root)

    @cached_property
    def _names(self) -> set[str]:
        """Its title and aliases, whatever their case, punctuation and version number."""
        aliases = self._document.data.get("aliases")
        names = [self.name, *(aliases if isinstance(aliases, list) else ())]
        texts = (_VERSION.sub("", name) for name in names if isinstance(name, str))
        return {re.sub(r"[\W_]", "", text).casefold() or text for text in texts}

    def _unvalidated(self) -> BodyReader:
        """Reads any body in its encoding that is within the limits."""
        anything = self._root.model.node([True])
        return BodyReader(self._encoding, Match(anything, anything))

    def _translate(self, *, strict: bool) -> Node:
        with nesting_checked():
            translation = DraftTranslation(self._document, strict=strict)
        model = Model(translation.targets, binary=self._has_bytes, ignored=translation.ignored)
        return model.node([translation.targets[translation.root]])

    def _parse(self, text: str, imports: Mapping[str, Schema]) -> None:
        data = parse_json(text, strict=False)
        if not isinstance(data, dict | bool):
            raise SchemaError("a JSON Schema is an object or a bool")
        self._imports: dict[str, JsonSchema] = {}
        for name, each in imports.items():
            if not isinstance(name, str) or not isinstance(each, JsonSchema):
                raise SchemaError(f"the import {name!r} is not a JSON Schema under a name")
            self._imports[name] = each
        with nesting_checked():
            self._document = Document(data, {n: s._document for n, s in self._imports.items()})
        self.text = text
        self.imports = MappingProxyType(self._imports)
        self.name = self._document.title

    @classmethod
    def _from_file(
        cls, finder: ImportFinder, path: Path, text: bytes, load: Callable[[Path], JsonSchema]
    ) -> JsonSchema:
        """As the file stands, so that JSON Schema and MessagePack can both import it."""
        document = Document(parse_json(text), {})
        imports = {name: load(file) for name, file in finder.named_files(document, path)}
        kind = cls if json_format(document.data) == cls._format else JsonSchema
        try:
            return kind(text, imports=imports)
        except DocumentError as fault:
            raise SchemaError(f"line {line_of(text, fault.steps)}, {fault}") from None
