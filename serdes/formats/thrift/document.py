"""The JSON Schema document that a registry stores for Thrift.

Registries keep it for good, and embedded ids derive from its content, so it must never change.
Includes are inside it, since Karapace takes no references for JSON Schema.
"""

import re
from typing import Any, NamedTuple

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.thrift.files import File, gather
from wiretag.serdes.formats.thrift.model import PROTOCOLS, Protocol
from wiretag.serdes.schema_files import parse_json, print_json, stored_document

_KEY = "x-thrift"
_WORD = re.compile(
    r"""(?P<comment>(?:#|//).*|/\*[\s\S]*?\*/)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w.+-]+|\S"""
)
# Comments and strings are matched only so that a word in them is passed over.
_STRUCT = re.compile(
    r"""(?:#|//).*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"|(?P<start>\b(?:struct|exception)\s+\w+\s*\{)"
)
_LAST_ID = 32767


class StoredIdl(NamedTuple):
    """What the document holds: the IDL files, the chosen struct and the protocol."""

    files: list[File]
    struct: str
    protocol: Protocol

    def text(self, title: str) -> str:
        indexes = {file: index for index, file in enumerate(self.files)}
        files = [{"idl": f.idl, "includes": [indexes[i] for i in f.includes]} for f in self.files]
        held = {"struct": self.struct, "files": files}
        return stored_document(title, self.protocol.media_type, _KEY, held)


def parse(text: str | bytes) -> StoredIdl:
    protocols = {each.media_type: each for each in PROTOCOLS.values()}
    match parse_json(text, strict=False):
        case {
            "contentMediaType": str(media_type),
            "x-thrift": {"struct": str(struct), "files": [_, *_] as files},
        } if media_type in protocols and all(_is_file(each, len(files)) for each in files):

            def locate(importer: int, index: int, _: str) -> int | None:
                return next(iter(files[importer]["includes"][index : index + 1]), None)

            found = gather(0, lambda index: files[index]["idl"], locate)
            return StoredIdl(found, struct, protocols[media_type])
    raise SchemaError(f"the document does not hold a Thrift schema, with its IDL under {_KEY!r}")


def content(text: str) -> str:
    """The document, with each IDL as its words."""
    document = parse_json(text, strict=False)
    for file in document[_KEY]["files"]:
        file["idl"] = [
            " ".join(word[0].split()) if word["comment"] else word[0]
            for word in _WORD.finditer(file["idl"])
        ]
    return print_json(document, sort_keys=True)


def with_field(text: str, name: str) -> str:
    """The document, with one more optional string in every struct."""

    def extend(found: re.Match[str]) -> str:
        return found[0] + (f" {_LAST_ID}: optional string {name}," if found["start"] else "")

    document = parse_json(text, strict=False)
    for file in document[_KEY]["files"]:
        file["idl"] = _STRUCT.sub(extend, file["idl"])
    return print_json(document)


def _is_file(file: Any, count: int) -> bool:
    match file:
        case {"idl": str(), "includes": list(indexes)}:
            return all(type(index) is int and 0 <= index < count for index in indexes)
    return False
