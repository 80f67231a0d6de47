"""A file's descriptor and its imports, from whichever form it comes in."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.protobuf.compiler import (
    TOOLS,
    compile_text,
    import_names,
    without_comments,
)
from wiretag.serdes.formats.protobuf.message_indexes import entries_last, positions, walk
from wiretag.serdes.formats.protobuf.model import Message, messages_of
from wiretag.serdes.formats.protobuf.repairs import importable, repaired, restore_field_names
from wiretag.serdes.schema_files import nesting_checked

_BASE64 = re.compile(r"\s*+[A-Za-z0-9+/][A-Za-z0-9+/=\s]*+")
_BUILTIN = re.compile(
    r"(google/protobuf|google/type|confluent|confluent/types?)/[a-z_]{1,40}\.proto"
)
_BUILTIN_FOLDERS = Path(__file__).with_name("builtin"), TOOLS / "_proto"
RARE_BUILTINS = ("google/type/localized_text.proto",)
"""Those that Confluent's registry lacks."""
_META = "confluent/meta.proto"
# Confluent prints a descriptor's map entries with this option, which protoc refuses in text.
# A reserved number stands in for it while protoc runs.
_ENTRY_OPTION = re.compile(r"\boption\s+map_entry\s*=\s*true\s*;")
_ENTRY_MARK = 19_998

_parsed: dict[tuple[str, tuple[tuple[str, File], ...]], File] = {}
_repaired: dict[tuple[str, tuple[tuple[str, File], ...]], File] = {}
_builtins: dict[str, File] = {}


class File:
    """Each has a pool of its own, so that versions of one file can coexist."""

    def __init__(
        self, text: str, imports: Mapping[str, File], *, is_repaired: bool = False
    ) -> None:
        self._pool = DescriptorPool()
        if _BASE64.fullmatch(text):
            self.proto = _decoded(text)
            self._import(self.proto.dependency, imports)
            other_order = entries_last(self.proto)
        else:
            text = _for_protoc(text)
            self._import(import_names(text), imports)
            other_order = compile_text(text, map(importable, self.imports.values()))
            if is_repaired:
                restore_field_names(other_order)
            self.proto = entries_last(other_order)
            for each in (self.proto, other_order):
                _restore_entries(each)
        self.positions = positions(self.proto)
        self.stray_positions = positions(other_order)
        """As a writer that treats map entries the other way counts."""
        self._add(_named(self.proto, "/"))

    @cached_property
    def messages(self) -> dict[str, Message]:
        """Its own, and the imported ones that they use."""
        return messages_of(map(self._pool.FindMessageTypeByName, self.positions.values()))

    def _import(self, names: Iterable[str], imports: Mapping[str, File]) -> None:
        """Indirect imports too, each after its own. Of two versions, a direct import counts."""
        self.imports: dict[str, FileDescriptorProto] = {}
        for name in map(str, names):
            if file := imports.get(name) or builtin(name):
                self.imports |= file.imports | self.imports
                self.imports[name] = _named(file.proto, name)
        for each in self.imports.values():
            self._add(each)

    def _add(self, proto: FileDescriptorProto) -> None:
        try:
            self._pool.AddSerializedFile(proto.SerializePartialToString())
        except (TypeError, ValueError) as error:
            reason = str(error).removeprefix("Couldn't build proto file into descriptor pool: ")
            raise SchemaError(f"the schema is not valid: {reason!r}") from None


def parse(text: str, imports: Mapping[str, File]) -> File:
    """`text` is .proto text or a descriptor in base64. A registry asks for the same ones often."""
    key = text, tuple(imports.items())
    return _parsed.get(key) or remember(_parsed, key, File(text, imports))


def parse_held(text: str, imports: Mapping[str, File]) -> File:
    """As `parse`, for a registry's text, which protoc may refuse."""
    key = text, tuple(imports.items())
    try:
        return _repaired.get(key) or parse(text, imports)
    except SchemaError:
        with suppress(SchemaError):  # The first error has the lines of the text as it is.
            with nesting_checked():
                code = repaired(_for_protoc(text))
            return remember(_repaired, key, File(code, imports, is_repaired=True))
        raise


def in_base64(proto: FileDescriptorProto) -> str:
    return b64encode(proto.SerializePartialToString()).decode()


def builtin(name: str) -> File | None:
    """A well-known file, for which registries need no reference."""
    if name not in _builtins and _BUILTIN.fullmatch(name) and (text := builtin_text(name)):
        _builtins[name] = File(text, {})
    return _builtins.get(name)


def builtin_text(name: str) -> str | None:
    if name.startswith("google/"):
        with suppress(ModuleNotFoundError):
            module = import_module(name.replace("/", ".").replace(".proto", "_pb2"))
            return b64encode(module.DESCRIPTOR.serialized_pb).decode()
    paths = [folder / name for folder in _BUILTIN_FOLDERS]
    return next((path.read_text("utf-8") for path in paths if path.is_file()), None)


def _decoded(text: str) -> FileDescriptorProto:
    try:
        return FileDescriptorProto.FromString(b64decode(text))
    except (ValueError, DecodeError):
        raise SchemaError("the schema is neither .proto text nor a descriptor in base64") from None


def _for_protoc(text: str) -> str:
    """Confluent's parser takes more than protoc does."""
    code = without_comments(text)
    if "(confluent." in code and "_meta)" in code and _META not in import_names(code):
        code += f'\nimport "{_META}";'
    return _ENTRY_OPTION.sub(f"reserved {_ENTRY_MARK};", code)


def _restore_entries(file: FileDescriptorProto) -> None:
    mark = DescriptorProto.ReservedRange(start=_ENTRY_MARK, end=_ENTRY_MARK + 1)
    for _, _, message in walk(file):
        if list(message.reserved_range) == [mark]:
            message.options.map_entry = True
            del message.reserved_range[:], message.oneof_decl[:]
            for field in message.field:
                field.ClearField("oneof_index")
                field.ClearField("proto3_optional")


def _named(proto: FileDescriptorProto, name: str) -> FileDescriptorProto:
    named = FileDescriptorProto()
    named.CopyFrom(proto)
    named.name = name
    return named
