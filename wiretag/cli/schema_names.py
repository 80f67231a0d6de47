"""How a schema is named on the command line: `FILE[:TYPE][+ENCODING]` or `module:Class`."""

import re
from collections.abc import Callable, Sequence
from os.path import isfile
from pathlib import Path
from typing import Annotated, cast

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.classes import load_class
from wiretag.cli.option_groups import setting
from wiretag.serdes.formats.catalog import FORMATS, format_class, load_schema
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import as_schema

HELP = (
    "A SCHEMA is a file (order.avsc, order.json, order.json+msgpack, shop.proto:Order, "
    "shop.thrift:Order+binary) or a class (shop.events:Order)."
)

Include = Annotated[
    list[Path] | None,
    setting("include", "FOLDER", "Where a schema's imports or includes are. May be repeated."),
]
Reader = Annotated[
    str | None, typer.Option("--schema", metavar="SCHEMA", help="Read as this, not as written.")
]

_PARTS = re.compile(r"(?s)(.*?)(?::([\w.]+))?(?:\+(\w+))?")
_SUFFIXES = {each.suffix for each in FORMATS.values()}


def load(reference: str, folders: Sequence[Path] | None = None) -> Schema:
    return as_schema(load_as_given(reference, folders))


def load_as_given(reference: str, folders: Sequence[Path] | None = None) -> Schema | type:
    """A class stays one, with its constraints and validators."""
    if "://" in reference:  # Not quoted, since it may hold a password.
        raise UsageError(f"a URL does not name a schema. {HELP}")
    parts = None if isfile(reference) else _PARTS.fullmatch(reference)
    file, name, encoding = parts.groups() if parts else (reference, None, None)
    path = Path(file)
    if name and not encoding and path.suffix.lower() not in _SUFFIXES:
        return cast(type, load_class(reference))
    match path.suffix.lower(), name, encoding:
        case ".proto", _, None:
            return _loader("Protobuf")(path, name, import_paths=folders or ())
        case ".thrift", _, None | "compact" | "binary":
            return _loader("Thrift")(path, name, encoding, include_dirs=folders or ())
        case ".json", None, "msgpack":
            return format_class("MessagePack").load(path)
        case _, None, None:
            return load_schema(path)
    raise UsageError(f"{reference} does not name a schema. {HELP}")


def _loader(format_name: str) -> Callable[..., Schema]:
    return format_class(format_name).load
