"""The Avro format, behind the interface that all formats share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import product
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from wiretag.serdes.codec.nodes import Writer, read_index
from wiretag.serdes.errors import DecodeError, SchemaError
from wiretag.serdes.formats.avro import canonical, compatibility
from wiretag.serdes.formats.avro.codec import UnsizedReader, UnsizedWriter
from wiretag.serdes.formats.avro.files import TypeFinder, parse_avsc
from wiretag.serdes.formats.avro.forwarding import Pairings, SplicingWriters
from wiretag.serdes.formats.avro.idl import linking
from wiretag.serdes.formats.avro.match import Matcher, field_paths, names_match
from wiretag.serdes.formats.avro.mismatch_examples import Examples
from wiretag.serdes.formats.avro.model import PRIMITIVES, Named, Record, Type, Union
from wiretag.serdes.formats.avro.normal_form import respelled
from wiretag.serdes.formats.avro.parse import Finder, Parser
from wiretag.serdes.formats.avro.reading import Readers
from wiretag.serdes.formats.avro.union_json import UnionJsonForm
from wiretag.serdes.formats.avro.value_types import ValueTypes
from wiretag.serdes.formats.avro.writing import Writers
from wiretag.serdes.formats.catalog import derive_document
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.mismatches import Mismatch
from wiretag.serdes.schema import Resolution, Schema, namespaces_differ
from wiretag.serdes.schema_files import (
    Folders,
    import_folders,
    load_with_imports,
    nesting_checked,
    print_json,
)
from wiretag.serdes.values.value_type import ValueType, inline_tags

if TYPE_CHECKING:
    from wiretag.serdes.arrow.column_types import ColumnType
    from wiretag.serdes.arrow.columns import Filler


class Avro(Schema):
    """An Avro schema, from JSON text or the data that it parses to.

    `imports` define named types that it uses, and are registered as its references.
    """

    schema_type = "AVRO"
    content_type = "application/avro"

    def __init__(self, schema: Any, *, imports: Iterable[Avro] = ()) -> None:
        is_text = isinstance(schema, bytes) or (
            isinstance(schema, str) and schema not in PRIMITIVES
        )
        text = print_json(parse_avsc(schema) if is_text else schema)
        named: dict[str, Schema] = {}
        for each in imports:
            if named.setdefault(each._import_name, each) != each:
                raise SchemaError(f"two different imports define {each._import_name}")
        self._parse(text, named)

    @classmethod
    def load(
        cls, path: str | PathLike[str], type: str | None = None, *, import_paths: Folders = ()
    ) -> Self:
        """Imports are looked for beside the file, then under `import_paths`.

        `type` names one of the types of an IDL file (.avdl) or a protocol (.avpr).
        """
        path, folders = Path(path), import_folders(import_paths)
        if path.suffix.lower() in linking.KINDS:
            document = linking.NamedTypes(path, folders).document(type)
            return cls(print_json(document))._given_as(f"{path}:{type}" if type else path, folders)
        if type is not None:
            raise SchemaError(f"{path} is one schema; only an .avdl or .avpr file takes a type")
        schema: Self = load_with_imports(path, partial(cls._from_file, TypeFinder(folders)))
        return schema._given_as(path)

    @classmethod
    def load_parts(cls, path: Path, **keywords: Any) -> Mapping[str, Self]:
        if path.suffix.lower() not in linking.KINDS or keywords.get("type"):
            return super().load_parts(path, **keywords)
        types = linking.NamedTypes(path, import_folders(keywords.get("import_paths", ())))
        names = ([] if types.default is None else [None]) + types.names
        return {f":{name}" if name else "": cls(print_json(types.document(name))) for name in names}

    @classmethod
    def from_type(cls, hint: Any) -> Self:
        """The schema of a dataclass, pydantic model, Struct or attrs class, or of an annotation."""
        with nesting_checked():
            return cls(derive_document("Avro", hint))

    @classmethod
    def from_registry(cls, text: str, imports: Mapping[str, Schema]) -> Self:
        schema = cls.__new__(cls)
        schema._parse(text, dict(imports), strict=False)
        return schema

    @property
    def canonical_form(self) -> str:
        """The specification's parsing canonical form, with imported types written out."""
        with nesting_checked():
            return canonical.canonical_form(self._root)

    @property
    def fingerprint(self) -> int:
        """The CRC-64-AVRO of the canonical form."""
        return canonical.fingerprint(self.canonical_form)

    def validate(self) -> None:
        object.__new__(Avro)._parse(self.text, dict(self.imports))

    def content(self) -> str:
        with nesting_checked():
            return print_json(respelled(parse_avsc(self.text, strict=False)), sort_keys=True)

    def layout(self) -> object:
        with nesting_checked():
            return [self.canonical_form, sorted(self._annotations())]

    def text_with_field(self, name: str) -> str:
        def extend(node: Any) -> None:
            for branch in node if isinstance(node, list) else ():
                extend(branch)
            if isinstance(node, dict):
                extend([node.get(key) for key in ("type", "items", "values", "fields")])
                if node.get("type") in ("record", "error"):
                    node["fields"].append({"name": name, "type": "string", "default": ""})

        extend(document := parse_avsc(self.text, strict=False))
        return print_json(document)

    def tags_on_types(self) -> frozenset[str]:
        found, pending = set[str](), [parse_avsc(self.text, strict=False)]
        for node in pending:
            if isinstance(node, list):
                pending += node
            elif isinstance(node, dict):
                found |= inline_tags(node.get("confluent:tags"))
                pending += [node.get(key) for key in ("type", "items", "values")]
                fields = node.get("fields") if node.get("type") in ("record", "error") else ()
                pending += [each["type"] for each in fields or ()]
        return frozenset(found).union(*(each.tags_on_types() for each in self.imports.values()))

    def build_value_type(self) -> ValueType:
        return self._types.of(self._written)

    def writer(self) -> Writer:
        with nesting_checked():
            writer = self._writers.writer(self._written)
        return UnsizedWriter(writer) if self._root.kind == "bytes" else writer

    def resolve(self, writer: Self) -> Resolution:
        with nesting_checked():
            matcher = Matcher()
            match = matcher.match(writer._written, self._root)
            readers = Readers(matcher)
            reader = readers.reader(match)
            return Resolution(
                UnsizedReader(reader) if writer._root.kind == "bytes" else reader,
                unseen=field_paths(match, lambda record: record.unseen),
                defaulted=field_paths(match, lambda record: record.added),
                stand_ins=tuple(readers.stand_ins),
            )

    def arrow_filler(self, writer: Self, column: ColumnType) -> Filler | None:
        if writer._root.kind == "bytes" or self._written is not self._root:
            return None
        # Here, so that a process with no use for Arrow does not load them.
        from wiretag.serdes.formats.avro.arrow_filling import Steps
        from wiretag.serdes.formats.avro.arrow_steps import AvroFiller

        with nesting_checked():
            return AvroFiller(Steps(self._types).between(writer._written, self._root, column))

    def rewrite(self, writer: Self) -> Rewrite:
        with nesting_checked():
            matcher = Matcher()
            match = matcher.match(writer._written, self._root)
            pairings = Pairings(match, matcher, self._writers)
            pairing, hidden = pairings.of(match)
            if pairing is None:
                return Rewrite(writer.writer())
            splicing = SplicingWriters().writer(writer._written)
        if writer._root.kind == "bytes":
            splicing, hidden = UnsizedWriter(splicing), UnsizedReader(hidden)
        return Rewrite(splicing, pairing, hidden, pairings.watches)

    def mismatches(self, writer: Self, between: Sequence[Self] = ()) -> list[Mismatch]:
        with nesting_checked():
            match = Matcher().match(writer._written, self._root)
            return compatibility.mismatches(match, Examples(writer._written, self._root))

    def is_same_type(self, writer: Self) -> bool:
        written = writer._written
        if self.name is None and not isinstance(written, Named):
            return True
        pairs = product(_named_in(written), _named_in(self._root))
        return any(names_match(*pair) for pair in pairs)

    def is_namesake(self, writer: Self) -> bool:
        pairs = product(_named_in(writer._written), _named_in(self._root))
        return any(
            written.short_name == read.short_name
            and namespaces_differ(written.name, read.name)
            and written.name not in read.aliases
            for written, read in pairs
        )

    def type_named(self, name: str) -> Self | None:
        indexes = range(len(self._root.branches) if isinstance(self._root, Union) else 0)
        markers = map(type(self)("long").writer().encode, indexes)
        branches = (self.select(marker)[0] for marker in markers)
        return super().type_named(name) or next((b for b in branches if b.name == name), None)

    def select(self, body: bytes) -> tuple[Self, int]:
        """A union of records is how Confluent's users put several event types in one subject."""
        root = self._root
        if not isinstance(root, Union) or not all(isinstance(b, Record) for b in root.branches):
            return self, 0
        index, length = read_index(body)
        if not 0 <= index < len(root.branches):
            raise DecodeError(f"the union has no branch {index}")
        branch = root.branches[index]
        return self._with(_written=branch, name=branch.label, marker=body[:length]), length

    @cached_property
    def _writers(self) -> Writers:
        # Complete before it is shared, since other threads must not meet a half-defined record.
        writers = Writers()
        writers.writer(self._root)
        return writers

    @cached_property
    def _types(self) -> ValueTypes:
        types = ValueTypes()
        types.of(self._root)
        return types

    def _json_form(self) -> UnionJsonForm:
        return UnionJsonForm(self._types, self._writers)

    @property
    def _import_name(self) -> str:
        """The first type that this document itself defines."""
        imports = [each._named for each in self.imports.values() if isinstance(each, Avro)]
        for name in self._named:
            if not any(name in named for named in imports):
                return name
        raise SchemaError("an import must define a named type")

    def _annotations(self) -> set[str]:
        imported = (each._annotations() for each in self.imports.values() if isinstance(each, Avro))
        return set(canonical.annotations(parse_avsc(self.text, strict=False))).union(*imported)

    def _parse(
        self,
        text: str,
        imports: dict[str, Schema],
        *,
        strict: bool = True,
        find: Finder | None = None,
    ) -> None:
        parser = Parser(strict=strict, find=find)
        with nesting_checked():
            for name, each in imports.items():
                if not isinstance(each, Avro):
                    raise SchemaError(f"the import {name} is not an Avro schema")
                parser.include(each._named)
            self._root: Type = parser.parse(parse_avsc(text, strict=strict))
        self._written = self._root
        self._named: dict[str, Named] = parser.named
        self.text = text
        self.imports = MappingProxyType(imports)
        self.name = self._root.name if isinstance(self._root, Named) else None

    @classmethod
    def _from_file(
        cls, finder: TypeFinder, path: Path, data: bytes, load: Callable[[Path], Self]
    ) -> Self:
        imports: dict[str, Schema] = {}

        def find(names: list[str]) -> Mapping[str, Named]:
            if (other := finder.defining_file(names, path)) is None:
                return {}
            found = load(other)
            imports[found._import_name] = found
            return found._named

        schema = cls.__new__(cls)
        schema._parse(print_json(parse_avsc(data)), imports, find=find)
        return schema


def _named_in(kind: Type) -> list[Named]:
    """Itself, or those among its branches."""
    branches = kind.branches if isinstance(kind, Union) else (kind,)
    return [each for each in branches if isinstance(each, Named)]
