"""The table of formats, by which a registry's document or a file finds its `Schema` class."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from wiretag.serdes.errors import MissingExtra, SchemaError
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_files import in_file, parse_json, read_document


class Naming(NamedTuple):
    """How the command line's `FILE[:TYPE][+ENCODING]` maps to the keywords of a format's `load`."""

    example: str = ""
    """For `--help`."""
    type_keyword: str = ""
    """It takes TYPE, if a file can hold several."""
    folders_keyword: str = ""
    """It takes the folders of `--include`."""
    encodings: Mapping[str, Mapping[str, str]] = {}
    """The keywords for each ENCODING. A format with no suffix of its own is chosen by one."""


class Format(NamedTuple):
    """Where a format's code is, which extra it needs, and how its schemas are recognised."""

    folder: str
    extra: str
    schema_type: str
    suffixes: tuple[str, ...] = ()
    media_types: tuple[str, ...] = ()
    """For a format that is stored as a JSON Schema document, its `contentMediaType`s."""
    deriving: str = ""
    """The module whose `derive(hint)` gives the format's document for a class, if one does."""
    naming: Naming = Naming()
    stored_under: str = "contentMediaType"
    """A key that its document has. A plain JSON Schema may describe text of the same media type."""


_THRIFT = ("application/vnd.apache.thrift.compact", "application/vnd.apache.thrift.binary")
_ASN1 = ("der", "uper", "oer")

FORMATS = {
    "Avro": Format(
        "avro",
        "",
        "AVRO",
        (".avsc", ".avdl", ".avpr"),
        deriving="wiretag.serdes.typed.avro.deriving",
        naming=Naming("order.avsc, shop.avdl:Order", "type", "import_paths"),
    ),
    "Protobuf": Format(
        "protobuf",
        "protobuf",
        "PROTOBUF",
        (".proto",),
        naming=Naming("shop.proto:Order", "message", "import_paths"),
    ),
    "JsonSchema": Format(
        "json_schema",
        "json",
        "JSON",
        (".json",),
        deriving="wiretag.serdes.typed.json_schema.deriving",
        naming=Naming("order.json", folders_keyword="import_paths"),
    ),
    "MessagePack": Format(
        "messagepack",
        "msgpack",
        "JSON",
        media_types=("application/vnd.msgpack",),
        naming=Naming(
            "order.json+msgpack", folders_keyword="import_paths", encodings={"msgpack": {}}
        ),
    ),
    "Thrift": Format(
        "thrift",
        "thrift",
        "JSON",
        (".thrift",),
        _THRIFT,
        naming=Naming(
            "shop.thrift:Order+binary",
            "struct",
            "include_dirs",
            {each: {"protocol": each} for each in ("compact", "binary")},
        ),
    ),
    "Csv": Format(
        "csv",
        "csv",
        "JSON",
        media_types=("text/csv",),
        naming=Naming("row.json+csv", encodings={"csv": {}}),
        stored_under="x-csv",
    ),
    "Xml": Format(
        "xml",
        "xml",
        "JSON",
        (".xsd",),
        ("application/xml",),
        naming=Naming("shop.xsd:Order", "element", "include_dirs"),
        stored_under="x-xsd",
    ),
    "Asn1": Format(
        "asn1",
        "asn1",
        "JSON",
        (".asn", ".asn1"),
        tuple(f"application/x-asn1-{each}" for each in _ASN1),
        naming=Naming(
            "shop.asn:Order+uper",
            "type",
            "include_dirs",
            {each: {"encoding": each} for each in _ASN1},
        ),
        stored_under="x-asn1",
    ),
}
SCHEMA_TYPES = tuple(dict.fromkeys(each.schema_type for each in FORMATS.values()))


def format_class(name: str) -> type[Schema]:
    """Imports it, and its libraries."""
    try:
        module = import_module(f"wiretag.serdes.formats.{FORMATS[name].folder}")
    except ModuleNotFoundError as error:
        raise MissingExtra.of(name, FORMATS[name].extra, error) from None
    found: type[Schema] = getattr(module, name)
    return found


def derive_document(name: str, hint: Any) -> Any:
    """For a format's `from_type`. Formats know nothing of classes, so the table says who does."""
    return import_module(FORMATS[name].deriving).derive(hint)


def parse_schema(schema_type: str, text: str, imports: Mapping[str, Schema]) -> Schema:
    """The schema that a registry holds as `text`."""
    names = [name for name, each in FORMATS.items() if each.schema_type == schema_type]
    if not names:
        raise SchemaError(f"unknown schema type {schema_type!r}; known: {', '.join(SCHEMA_TYPES)}")
    name = json_format(parse_json(text, strict=False)) if schema_type == "JSON" else names[0]
    return format_class(name).from_registry(text, imports)


def format_of_file(path: Path) -> str:
    """By its extension, and for `.json` by what is in it."""
    by_suffix = {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}
    name = by_suffix.get(path.suffix.lower())
    if name is None:
        raise SchemaError(f"{path}: a schema file's name must end in {', '.join(by_suffix)}")
    if name == "JsonSchema":
        with in_file(path):
            document = parse_json(read_document(path))
        name = "Avro" if _is_avro(document) else json_format(document)
    return name


def load_schema(path: str | PathLike[str], folders: Sequence[Path] | None = None) -> Schema:
    """The schema in a file of any format. `folders` are searched for its imports."""
    name = format_of_file(Path(path))
    keyword = FORMATS[name].naming.folders_keyword
    return format_class(name).load(Path(path), **{keyword: folders} if keyword and folders else {})


def json_format(document: Any) -> str:
    """The name of the format that a JSON Schema document stands for."""
    media_type = document.get("contentMediaType") if isinstance(document, dict) else None
    named = (name for name, each in FORMATS.items() if media_type in each.media_types)
    return next((name for name in named if FORMATS[name].stored_under in document), "JsonSchema")


def _is_avro(document: Any) -> bool:
    """Avro is often saved as .json, and no JSON Schema is a list or has these types."""
    if isinstance(document, dict):
        return document.get("type") in ("record", "error", "enum", "fixed", "map")
    return isinstance(document, list | str)
