"""The ASN.1 format, behind the interface that all formats share."""

from __future__ import annotations

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.asn1 import compatibility, der
from wiretag.serdes.formats.asn1.files import Modules
from wiretag.serdes.formats.asn1.layout import FieldLayout
from wiretag.serdes.formats.asn1.linking import Linker, scalar
from wiretag.serdes.formats.asn1.misreadings import misreadings
from wiretag.serdes.formats.asn1.oer import Oer
from wiretag.serdes.formats.asn1.packed import PackedRules
from wiretag.serdes.formats.asn1.syntax import Module
from wiretag.serdes.formats.asn1.tokens import Tokens
from wiretag.serdes.formats.asn1.uper import Uper
from wiretag.serdes.formats.by_name.compatibility import Violation
from wiretag.serdes.formats.by_name.match import Match, Misreading
from wiretag.serdes.formats.by_name.model import Field, Record, Type
from wiretag.serdes.formats.by_name.schema import Decode, Encode, NamedFieldsSchema
from wiretag.serdes.formats.catalog import FORMATS
from wiretag.serdes.schema import namespaces_differ
from wiretag.serdes.schema_files import (
    Folders,
    import_folders,
    in_file,
    json_text,
    nesting_checked,
    parse_json,
    print_json,
    read_document,
    stored_document,
)

EncodingName = Literal["der", "uper", "oer"]

_FORMAT = FORMATS["Asn1"]
_MEDIA_TYPES = dict(zip(_FORMAT.naming.encodings, _FORMAT.media_types, strict=True))
_PACKED: dict[str, type[PackedRules]] = {"uper": Uper, "oer": Oer}
_UNUSED_TAG = (3, 2**28)


class Asn1(NamedFieldsSchema):
    """One SEQUENCE, SET or CHOICE of an ASN.1 text; by default, the one that no other type uses.

    The text has every module that is needed. `encoding` is the one that it writes; it reads all.
    """

    _stored_under = _FORMAT.stored_under
    encoding: str

    def __init__(
        self, text: str | bytes, type: str | None = None, encoding: EncodingName = "der"
    ) -> None:
        with nesting_checked():
            self._choose(Modules([text]), type, encoding)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        type: str | None = None,
        encoding: EncodingName | None = None,
        *,
        include_dirs: Folders = (),
    ) -> Self:
        """An imported module is looked for in the files beside this one, then in `include_dirs`.

        A .json file holds a schema's `text`, which has its own type and encoding.
        """
        path, schema, folders = Path(path), cls.__new__(cls), import_folders(include_dirs)
        with in_file(path), nesting_checked():
            if path.suffix.lower() == ".json":
                return cls.from_registry(json_text(read_document(path)), {})
            modules = Modules([read_document(path)], [path.parent, *folders])
            schema._choose(modules, type, encoding or "der")
        return schema._given_as(f"{path}{f':{type}' if type else ''}+{schema.encoding}", folders)

    def is_same_type(self, writer: Self) -> bool:
        return str(self.name).partition(".")[2] == str(writer.name).partition(".")[2]

    def is_namesake(self, writer: Self) -> bool:
        return namespaces_differ(str(self.name), str(writer.name))

    def _choose(self, modules: Modules, wanted: str | None, encoding: str) -> None:
        if encoding not in _MEDIA_TYPES:
            raise SchemaError(f"the encoding is one of {', '.join(_MEDIA_TYPES)}, not {encoding!r}")
        root = self._link_type(modules, *_main_type(modules.own, wanted), encoding)
        held = {"type": self.name, "files": modules.texts}
        self._adopt(root, stored_document(self.name, self.content_type, self._stored_under, held))

    def _link(self, media_type: object, held: Any) -> Record:
        encodings = [name for name, each in _MEDIA_TYPES.items() if each == media_type]
        match held, encodings:
            case {"type": str(name), "files": [_, *_] as texts}, [encoding]:
                modules = Modules(texts)
                return self._link_type(modules, *_main_type(modules.own, name), encoding)
        raise SchemaError(f"the document does not hold ASN.1 under {self._stored_under!r}")

    def _link_type(self, modules: Modules, module: Module, name: str, encoding: str) -> Record:
        root, self._tags = Linker(modules.find).root(module, name)
        if not isinstance(root, Record):
            raise SchemaError(
                f"an event is a SEQUENCE, SET or CHOICE, so {root.wire.builtin} is not supported"
            )
        self.name, self.encoding = f"{module.name}.{name}", encoding
        self.content_type = _MEDIA_TYPES[encoding]
        return root

    def _normal_form(self, held: Any) -> list[Any]:
        return [held["type"], *(Tokens(each).words for each in held["files"])]

    def _codec(self) -> tuple[Encode, Decode]:
        if rules := self._rules():
            return rules.whole(rules.of(self._root))
        return der.codec(self._root, self._tags)

    def _rules(self) -> PackedRules | None:
        return _PACKED[self.encoding]() if self.encoding in _PACKED else None

    def _made_up_field(self, record: Record, name: str) -> Field:
        kind, wire = scalar("UTF8String").type, FieldLayout((_UNUSED_TAG,))
        return Field(name, kind, key=name, optional=True, wire=wire)

    def _in_encoding_of(self, writer: Self) -> Self:
        if writer.encoding == self.encoding:
            return self
        document = parse_json(self.text, strict=False) | {"contentMediaType": writer.content_type}
        return self.from_registry(print_json(document), {})

    def _misreadings(self, writer: Type, reader: Type) -> Iterator[Misreading]:
        return misreadings(writer, reader)

    def _on_the_wire(self, writer: Self, match: Match) -> Iterator[Violation]:
        is_root = (match.writer, match.reader) == (writer._root, self._root)
        if is_root and writer.encoding == "der" and writer._tags != self._tags:
            yield Violation(compatibility.ENCODING_CHANGED, "its tag differs")
        yield from compatibility.violations(match, writer._rules())


def _main_type(modules: list[Module], wanted: str | None) -> tuple[Module, str]:
    types = [(module, name) for module in modules for name in module.types]
    if wanted is not None:
        able = [(m, name) for m, name in types if wanted in (name, f"{m.name}.{name}")]
    else:
        used = {each.rpartition(".")[2] for module in modules for each in module.used}
        types = [(m, name) for m, name in types if _may_be_an_event(m, name)] or types
        able = [(module, name) for module, name in types if name not in used] or types
    if len(able) == 1:
        return able[0]
    if not types:
        raise SchemaError("the text defines no type")
    names = (f"{m.name}.{name}" if len(modules) > 1 else name for m, name in able or types)
    raise SchemaError(f"say which type the event is, with type=: {', '.join(names):.500}")


def _may_be_an_event(module: Module, name: str) -> bool:
    notation = module.types[name]
    while notation.tag and notation.inner:
        notation = notation.inner
    return notation.word in ("SEQUENCE", "SET", "CHOICE") and not notation.unsupported
