"""The Protobuf format, behind the interface that all formats share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import filterfalse
from os import PathLike
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, cast

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import Message as Generated

from wiretag.serdes.codec.nodes import Reader, Writer
from wiretag.serdes.errors import DecodeError, EncodeError, SchemaError
from wiretag.serdes.formats.protobuf import compatibility, files
from wiretag.serdes.formats.protobuf.added_field import with_field
from wiretag.serdes.formats.protobuf.alterations import first_alteration
from wiretag.serdes.formats.protobuf.canonical import canonical, layout
from wiretag.serdes.formats.protobuf.codec import (
    ClassReader,
    ClassWriter,
    DictReader,
    DictWriter,
    unknown_depth,
)
from wiretag.serdes.formats.protobuf.compiler import import_names
from wiretag.serdes.formats.protobuf.forwarding import ClassRewrite, DictRewrite, translating
from wiretag.serdes.formats.protobuf.loading import clean_text, imported_file
from wiretag.serdes.formats.protobuf.match import Match, Matcher
from wiretag.serdes.formats.protobuf.message_indexes import entries_last, marker_of, read_marker
from wiretag.serdes.formats.protobuf.model import Message, reachable
from wiretag.serdes.formats.protobuf.translation import ToReader
from wiretag.serdes.formats.protobuf.value_types import ValueTypes, message_tags
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.mismatches import Mismatch
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.schema_files import load_with_imports, nesting_checked
from wiretag.serdes.values.graphs import paths
from wiretag.serdes.values.value_type import ValueType

if TYPE_CHECKING:
    from wiretag.serdes.arrow.column_types import ColumnType
    from wiretag.serdes.arrow.columns import Filler


class Protobuf(Schema):
    """One message of a .proto file, whose values are dicts; or a generated class.

    `message` names it, and is by default the file's first. `imports` are the files that the text
    imports, by their names in it, and are registered as its references.
    """

    schema_type = "PROTOBUF"
    content_type = "application/x-protobuf"
    marker_is_prefix = True
    registry_may_alter = True

    _file: files.File
    _cls: type[Generated] | None = None

    def __init__(
        self,
        schema: str | bytes | type[Generated],
        message: str | None = None,
        *,
        imports: Mapping[str, Protobuf] | None = None,
    ) -> None:
        if isinstance(schema, str | bytes):
            self._parse(clean_text(schema), imports or {}, message)
        elif isinstance(schema, type) and issubclass(schema, Generated) and schema.DESCRIPTOR:
            self._parse(*_of_generated(schema.DESCRIPTOR.file, {}), schema.DESCRIPTOR.full_name)
            if imports or (message and self._full_name(message) != self.name):
                raise SchemaError("with a generated class, leave out `message` and `imports`")
            self._cls = schema
        else:
            kind = type(schema).__name__
            raise SchemaError(f"expected .proto text or a generated message class, not {kind}")

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        message: str | None = None,
        *,
        import_paths: Iterable[str | PathLike[str]] = (),
    ) -> Self:
        """Imports are looked for in `import_paths`, then in the file's folder and those above."""
        root, folders = Path(path), [Path(each) for each in import_paths]

        def parse(file: Path, data: bytes, load: Callable[[Path], Self]) -> Self:
            text = clean_text(data)
            names = filterfalse(files.builtin, import_names(text))
            imports = {name: load(imported_file(name, file, folders).absolute()) for name in names}
            return cls(text, message if file is root else None, imports=imports)

        return load_with_imports(root, parse)._given_as(root, folders)

    @classmethod
    def from_registry(cls, text: str, imports: Mapping[str, Schema]) -> Self:
        schema = cls.__new__(cls)
        schema._parse(clean_text(text), imports, None, files.parse_held)
        return schema

    @property
    def value_class(self) -> type:
        return self._cls or dict

    @property
    def descriptor(self) -> Any:
        """The message's descriptor, in a pool of this file's own."""
        return self._message.descriptor

    def content(self) -> str:
        return canonical(self._file.proto)

    def layout(self) -> object:
        used = [each.descriptor for each in self._file.messages.values()]
        return layout(self._file.proto, used)

    def text_as(self, form: str) -> str:
        return files.in_base64(self._file.proto) if form == "serialized" else self.text

    def alternatives(self) -> list[Self]:
        """Confluent's Python serializer leaves map entries where protoc put them."""
        forms = [self]
        if self._cls:
            file = self._cls.DESCRIPTOR.file
            forms.append(self.from_registry(*_of_generated(file, {}, lambda proto: proto)))
        forms += [each.self_contained() for each in forms]
        return list({each.digest: each for each in forms if each.digest != self.digest}.values())

    def self_contained(self) -> Self:
        return self._with_rare_builtins({})

    def _with_rare_builtins(self, made: dict[Schema, Any]) -> Self:
        if self not in made:
            rare = filter(files.RARE_BUILTINS.__contains__, self._file.proto.dependency)
            imports = {
                name: self.from_registry(files.builtin_text(name) or "", {}) for name in rare
            }
            for name, each in self.imports.items():
                assert isinstance(each, type(self))
                imports[name] = each._with_rare_builtins(made)
            made[self] = self if imports == self.imports else self.from_registry(self.text, imports)
            made[self].import_subjects = self.import_subjects
        return cast(Self, made[self])

    def as_held_in(self, held: Schema) -> Schema:
        if held.digest == self.digest:
            return self
        if not isinstance(found := held.counterpart(self), Protobuf):
            raise SchemaError("its copy has no such message")
        if alteration := first_alteration(self._message, found._message):
            raise SchemaError(alteration)
        return found

    def body_carrier(self, writer: Self) -> Callable[[bytes], bytes | None]:
        message = self._message
        is_verbatim = not ToReader(Matcher().match(writer._message, message)).needed
        if not is_verbatim or any(each.required for each in reachable(message)):
            return super().body_carrier(writer)
        return lambda body: None if unknown_depth(message, body) else body

    def text_with_field(self, name: str) -> str:
        return files.in_base64(with_field(self._file.proto, name))

    def tags_on_types(self) -> frozenset[str]:
        return message_tags(self._message)

    def build_value_type(self) -> ValueType:
        return ValueTypes(self._message).of(self._message)

    def writer(self) -> Writer:
        return ClassWriter(self._message, self._cls) if self._cls else DictWriter(self._message)

    def resolve(self, writer: Self) -> Resolution:
        return self._resolve(writer, has_defaults=self._cls is not None)

    def resolve_for_class(self, writer: Self, *, needs_digits: bool) -> Resolution:
        return self._resolve(writer, has_defaults=True)

    def _resolve(self, writer: Self, *, has_defaults: bool) -> Resolution:
        match = Matcher().match(writer._message, self._message)
        to_reader = ToReader(match, has_defaults=has_defaults)
        reader: Reader = DictReader(self._message)
        if self._cls:
            reader = ClassReader(self._message, self._cls)
        with nesting_checked():
            return Resolution(
                translating(to_reader, reader),
                unseen=paths(match, Match.parts, lambda each: [f.name for f in each.unseen]),
                defaulted=paths(match, Match.parts, lambda each: [f.name for f in each.added]),
                passed_over=to_reader.passed_over if to_reader.hides else None,
            )

    def arrow_filler(self, writer: Self, column: ColumnType) -> Filler:
        # Here, so that a process with no use for Arrow does not load it.
        from wiretag.serdes.formats.protobuf.arrow_filling import ProtobufFiller

        match = Matcher().match(writer._message, self._message)
        to_reader = ToReader(match, has_defaults=self._cls is not None)
        return ProtobufFiller(self._message, to_reader.transcoder if to_reader.needed else None)

    def rewrite(self, writer: Self) -> Rewrite:
        if self._cls:
            return ClassRewrite(writer._message, self._message, self._cls)
        return DictRewrite(writer._message, self._message)

    def rewrite_as(self, writer: Self, target: Self) -> Rewrite:
        """A generated message's unknown fields are in the writer's encoding."""
        if self._cls and target == self:
            return Rewrite(self.writer())
        if self._cls and ToReader(Matcher().match(writer._message, target._message)).needed:
            raise EncodeError("some of its fields have other types than in the writer's schema")
        return self.rewrite(target)

    def mismatches(self, writer: Self, between: Sequence[Self] = ()) -> list[Mismatch]:
        versions = [each._file for each in between]
        return list(compatibility.mismatches(writer._file, self._file, writer.name, versions))

    def counterpart(self, other: Schema) -> Self | None:
        if self.reads(other):
            return self
        is_here = isinstance(other, Protobuf) and other.name in self._markers
        return self._selecting(other.name) if is_here and other.name else None

    def type_named(self, name: str) -> Self | None:
        with suppress(SchemaError):
            return self._selecting(self._full_name(name))
        return None

    def event_types(self) -> Sequence[Self]:
        return [self if name == self.name else self._selecting(name) for name in self._markers]

    def select(self, body: bytes) -> tuple[Self, int]:
        position, length = read_marker(body)
        name = self._file.positions.get(position) or self._file.stray_positions.get(position)
        if name is None:
            raise DecodeError(f"its schema has no message at the indexes {list(position)}")
        return self._selecting(name), length

    def sample(self, random: Random) -> Any:
        return self._from_dict(super().sample(random))

    def to_json(self, value: Any) -> Any:
        if isinstance(value, Generated):
            value = DictReader(self._message).decode(self.writer().encode(value))
        return super().to_json(value)

    def from_json(self, data: Any) -> Any:
        return self._from_dict(super().from_json(data))

    def _from_dict(self, value: Any) -> Any:
        return self._cls.FromString(DictWriter(self._message).encode(value)) if self._cls else value

    @property
    def _message(self) -> Message:
        if self.name is None:
            raise SchemaError("the file has no message, so it can only be imported")
        return self._file.messages[self.name]

    def _parse(
        self,
        text: str,
        imports: Mapping[str, Schema],
        message: str | None,
        parse: Callable[[str, Mapping[str, files.File]], files.File] = files.parse,
    ) -> None:
        imported = {}
        for name, each in imports.items():
            if not isinstance(each, Protobuf):
                raise SchemaError(f"the import {name} is not a Protobuf schema")
            imported[name] = each._file
        self.text = text
        self.imports = MappingProxyType(dict(imports))
        self._file = parse(text, imported)
        self._markers = {name: marker_of(place) for place, name in self._file.positions.items()}
        self.name = next(iter(self._markers), None) if message is None else self._full_name(message)
        self.marker = self._markers.get(self.name or "", b"")

    def _full_name(self, message: str) -> str:
        """From the name in its package, or any end of the full name that no other has."""
        for name in (f"{self._file.proto.package}.{message}", str(message).lstrip(".")):
            if name in self._markers:
                return name
        found = [name for name in self._markers if name.endswith(f".{message}")]
        if len(found) != 1:
            known = ", ".join(found or self._markers) or "none"
            raise SchemaError(f"{message!r} does not name one message; the file has {known:.500}")
        return found[0]

    def _selecting(self, name: str) -> Self:
        return self._with(name=name, marker=self._markers[name], _cls=None)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._cls is None:
            return super().__reduce__()
        # By its full name, since pickle cannot find a nested class.
        return _of_class_named, (self._cls.__module__, self.name)


def _of_generated(
    file: Any,
    made: dict[str, Protobuf],
    arrange: Callable[[FileDescriptorProto], FileDescriptorProto] = entries_last,
) -> tuple[str, dict[str, Protobuf]]:
    """The text and imports of a generated module's file descriptor."""
    needed = [each for each in file.dependencies if not files.builtin(each.name)]
    for each in needed:
        if each.name not in made:
            made[each.name] = Protobuf.from_registry(*_of_generated(each, made, arrange))
    proto = arrange(FileDescriptorProto.FromString(file.serialized_pb))
    return files.in_base64(proto), {each.name: made[each.name] for each in needed}


def _of_class_named(module: str, name: str) -> Protobuf:
    import_module(module)
    descriptor = descriptor_pool.Default().FindMessageTypeByName(name)
    return Protobuf(message_factory.GetMessageClass(descriptor))
