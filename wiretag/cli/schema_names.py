"""How a schema is named on the command line: `FILE[:TYPE][+ENCODING]` or `module:Class`."""

import re
from collections.abc import Sequence
from os.path import isfile
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.classes import load_class
from wiretag.cli.option_groups import setting
from wiretag.serdes.formats.catalog import FORMATS, Format, format_class, load_schema
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import as_schema

_EXAMPLES = ", ".join(filter(None, (each.naming.example for each in FORMATS.values())))
HELP = f"A SCHEMA is a file ({_EXAMPLES}) or a class (shop.events:Order)."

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
    for format_name, entry in FORMATS.items():
        keywords = _keywords(entry, path.suffix.lower(), name, encoding, folders)
        if keywords or (keywords is not None and encoding):
            return format_class(format_name).load(path, **keywords)
    if name or encoding:
        raise UsageError(f"{reference} does not name a schema. {HELP}")
    return load_schema(path)


def _keywords(
    entry: Format,
    suffix: str,
    name: str | None,
    encoding: str | None,
    folders: Sequence[Path] | None,
) -> dict[str, Any] | None:
    """Those for the format's `load`, or None if a reference with these parts is not of it."""
    naming = entry.naming
    if suffix != (entry.suffix or ".json") or (name and not naming.type_keyword):
        return None
    if encoding and encoding not in naming.encodings:
        return None
    given = {naming.type_keyword: name, naming.folders_keyword: folders}
    keywords = {keyword: value for keyword, value in given.items() if keyword and value}
    return keywords | dict(naming.encodings.get(encoding or "", {}))
