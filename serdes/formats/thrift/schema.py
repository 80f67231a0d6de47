"""The Thrift format, behind the interface that all formats share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Literal, Self

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.thrift import document, forwarding
from wiretag.serdes.formats.thrift.compatibility import CompatibilityChecker
from wiretag.serdes.formats.thrift.defaults import DefaultEvaluator
from wiretag.serdes.formats.thrift.files import File, from_disk, from_texts
from wiretag.serdes.formats.thrift.linking import Linker, main_struct
from wiretag.serdes.formats.thrift.match import Matcher
from wiretag.serdes.formats.thrift.mismatch_examples import Examples
from wiretag.serdes.formats.thrift.model import PROTOCOLS, Type
from wiretag.serdes.formats.thrift.reading import Readers
from wiretag.serdes.formats.thrift.value_types import ValueTypes
from wiretag.serdes.formats.thrift.writing import Writers
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.mismatches import Mismatch
from wiretag.serdes.schema import Resolution, Schema, namespaces_differ
from wiretag.serdes.schema_files import in_file, nesting_checked, read_document
from wiretag.serdes.values.value_type import ValueType

ProtocolName = Literal["compact", "binary"]
FilePath = str | PathLike[str]


class Thrift(Schema):
    """One struct, union or exception of a Thrift IDL text; by default, the one that no other uses.

    `protocol` is the one that it writes; it reads both. `includes` has the text of each included
    file, by its path.
    """

    schema_type = "JSON"
    registry_can_judge = False

    def __init__(
        self,
        text: str | bytes,
        struct: str | None = None,
        protocol: ProtocolName = "compact",
        *,
        includes: Mapping[str, str | bytes] | None = None,
    ) -> None:
        self._choose(from_texts(text, includes or {}), struct, protocol)

    @classmethod
    def load(
        cls,
        path: FilePath,
        struct: str | None = None,
        protocol: ProtocolName | None = None,
        *,
        include_dirs: FilePath | Iterable[FilePath] = (),
    ) -> Self:
        """An include is looked for beside the file that names it, then in `include_dirs`.

        A .json file holds a schema's `text`, which has its own struct and protocol.
        """
        path, schema = Path(path), cls.__new__(cls)
        with in_file(path):
            if path.suffix.lower() == ".json":
                files, its_struct, its_protocol = document.parse(read_document(path))
                schema._choose(files, struct or its_struct, protocol or its_protocol.name)
            else:
                dirs = [include_dirs] if isinstance(include_dirs, str | PathLike) else include_dirs
                folders, protocol = list(map(Path, dirs)), protocol or "compact"
                schema._choose(from_disk(path, folders), struct, protocol)
                schema._given_as(f"{path}{f':{struct}' if struct else ''}+{protocol}", folders)
        return schema

    @classmethod
    def from_registry(cls, text: str, imports: Mapping[str, Schema]) -> Self:
        schema = cls.__new__(cls)
        schema._link(document.parse(text))
        schema.text, schema.imports = text, MappingProxyType(dict(imports))
        return schema

    @property
    def protocol(self) -> str:
        return self._protocol.name

    def content(self) -> str:
        return document.content(self.text)

    def text_with_field(self, name: str) -> str:
        return document.with_field(self.text, name)

    def build_value_type(self) -> ValueType:
        return ValueTypes().of(self._root)

    def writer(self) -> Writer:
        with nesting_checked():
            return Writers(Matcher(), self._protocol).as_written(self._root)

    def resolve(self, writer: Self) -> Resolution:
        with nesting_checked():
            matcher = Matcher()
            match = matcher.events(writer._root, self._root)
            return Resolution(
                Readers(matcher, writer._protocol).reader(match),
                unseen=match.paths(lambda struct: struct.unseen),
                defaulted=match.paths(lambda struct: struct.added),
            )

    def rewrite(self, writer: Self) -> Rewrite:
        with nesting_checked():
            return forwarding.rewrite(writer._root, self._root, writer._protocol)

    def mismatches(self, writer: Self, between: Sequence[Self] = ()) -> list[Mismatch]:
        examples = Examples(writer._root, self._root, writer._protocol)
        judge = CompatibilityChecker(examples, [each._root for each in between])
        with nesting_checked():
            return list(judge.mismatches(Matcher().events(writer._root, self._root)))

    def is_same_type(self, writer: Self) -> bool:
        return self._root.short_name == writer._root.short_name

    def is_namesake(self, writer: Self) -> bool:
        return namespaces_differ(self._root.name, writer._root.name)

    def _choose(self, files: list[File], struct: str | None, protocol: str) -> None:
        if protocol not in PROTOCOLS:
            raise SchemaError(f"the protocol is {' or '.join(PROTOCOLS)}, not {protocol!r}")
        name = main_struct(files[0]) if struct is None else str(struct)
        chosen = document.StoredIdl(files, name, PROTOCOLS[protocol])
        self._link(chosen)
        self.text, self.imports = chosen.text(self._root.name), MappingProxyType({})

    def _link(self, chosen: document.StoredIdl) -> None:
        linker = Linker()
        with nesting_checked():
            self._root: Type = linker.root(chosen.files[0], chosen.struct)
        DefaultEvaluator(linker).set_all()
        self._protocol = chosen.protocol
        self.name = self._root.name
        self.content_type = chosen.protocol.media_type
