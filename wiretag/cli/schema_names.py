"""Loads the schema that an argument names: `FILE[:TYPE][+ENCODING]`, or `module:Class[+json]`."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from os.path import isfile
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, cast

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.option_groups import setting
from wiretag.serdes.asynchronous import AsyncDeserializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.formats.catalog import FORMATS, Format, format_class, format_of_file
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import as_schema, has_fields, is_generated

_EXAMPLES = ", ".join(filter(None, (each.naming.example for each in FORMATS.values())))
HELP = (
    f"A SCHEMA is a file ({_EXAMPLES}) or a class (shop.events:Order for its Avro schema, "
    "shop.events:Order+json for its JSON Schema)."
)

Include = Annotated[
    list[Path] | None,
    setting("include", "FOLDER", "A folder to search for a schema's imports. May be repeated."),
]
Reader = Annotated[
    str | None,
    typer.Option(
        "--schema", metavar="SCHEMA", help="The reader's schema. By default, each writer's."
    ),
]

_PARTS = re.compile(r"(?s)(.*?)(?::([\w.]+))?(?:\+(\w+))?")
_SUFFIXES = {suffix for each in FORMATS.values() for suffix in each.suffixes}


def load(reference: str, folders: Sequence[Path] | None = None) -> Schema:
    return as_schema(load_as_given(reference, folders)).without_class()


def load_as_given(reference: str, folders: Sequence[Path] | None = None) -> Schema | type:
    """A class stays one, with its constraints and validators."""
    if "://" in reference:  # Not quoted, since it may hold a password.
        raise UsageError(f"a URL does not name a schema. {HELP}")
    file, name, encoding = _split(reference)
    if name and encoding in (None, "json") and Path(file).suffix.lower() not in _SUFFIXES:
        return of_class(reference)
    format_type, keywords = _format_of(reference, folders)
    return format_type.load(Path(file), **keywords)


def load_parts(reference: str, folders: Sequence[Path]) -> Mapping[str, Schema]:
    """The schema in a file, and the other types there that `check --git` compares."""
    format_type, keywords = _format_of(reference, folders)
    return format_type.load_parts(Path(_split(reference)[0]), **keywords)


def split_file(reference: str) -> tuple[Path, str]:
    """The schema file that it names, and the type and encoding that follow."""
    file = _split(reference)[0]
    if Path(file).suffix.lower() not in _SUFFIXES:
        raise UsageError(
            f"{reference} is not a schema file. For a class, use wiretag.testing.assert_compatible."
        )
    return Path(file), reference.removeprefix(file)


def _split(reference: str) -> tuple[str, str | None, str | None]:
    parts = None if isfile(reference) else _PARTS.fullmatch(reference)
    return (parts[1], parts[2], parts[3]) if parts else (reference, None, None)


def _format_of(
    reference: str, folders: Sequence[Path] | None
) -> tuple[type[Schema], dict[str, Any]]:
    """The class that loads a file, and the keywords for it."""
    file, name, encoding = _split(reference)
    if not (name or encoding):
        format_name = format_of_file(Path(file))
        keyword = FORMATS[format_name].naming.folders_keyword
        return format_class(format_name), {keyword: folders} if keyword and folders else {}
    suffix = Path(file).suffix.lower()
    for format_name, entry in FORMATS.items():
        if (keywords := _keywords(entry, suffix, name, encoding, folders)) is not None:
            return format_class(format_name), keywords
    raise UsageError(f"{reference} does not name a schema. {HELP}")


def _keywords(
    entry: Format,
    suffix: str,
    name: str | None,
    encoding: str | None,
    folders: Sequence[Path] | None,
) -> dict[str, Any] | None:
    """Those for the format's `load`, or None if a reference with these parts is not of it."""
    naming = entry.naming
    if suffix not in (entry.suffixes or (".json",)) or (name and not naming.type_keyword):
        return None
    if encoding and encoding not in naming.encodings:
        return None
    given = {naming.type_keyword: name, naming.folders_keyword: folders}
    keywords = {keyword: value for keyword, value in given.items() if keyword and value}
    return keywords | dict(naming.encodings.get(encoding or "", {}))


def of_class(reference: str) -> Schema | type:
    """The class itself, which stands for its Avro schema; or with `+json`, its JSON Schema."""
    cls = load_class(reference.removesuffix("+json"))
    if not reference.endswith("+json"):
        return cast(type, cls)
    return cast(Schema, cast(Any, format_class("JsonSchema")).from_type(cls))


def load_deserializer(reference: str) -> Deserializer | None:
    """None unless it is `module:name` of one."""
    parts = None if isfile(reference) or "://" in reference else _PARTS.fullmatch(reference)
    if not parts or not parts[2] or parts[3] or Path(parts[1]).suffix.lower() in _SUFFIXES:
        return None
    found = _imported(reference)
    found = found.blocking if isinstance(found, AsyncDeserializer) else found
    return found if isinstance(found, Deserializer) else None


def load_class(reference: str) -> Any:
    if not has_fields(found := _imported(reference)) and not is_generated(found):
        name = reference.rpartition(":")[2]
        raise UsageError(f"{name} is not a dataclass, pydantic model, Struct or attrs class")
    return found


@cache
def _imported(reference: str) -> Any:
    place, _, name = reference.rpartition(":")
    if not place or not name:
        raise UsageError(f"{reference} is not module:Class or file.py:Class")
    if place.endswith(".py") and not Path(place).is_file():
        raise UsageError(f"there is no file {place}")
    try:
        with redirect_stdout(sys.stderr):  # What it prints is not our result.
            module = _from_file(Path(place).resolve()) if place.endswith(".py") else _by_name(place)
    except (Exception, SystemExit) as error:
        raise UsageError(f"importing {place} raised {type(error).__name__}: {error}") from None
    try:
        return attrgetter(name)(module)
    except AttributeError:
        raise UsageError(f"{place} has no {name}") from None


def _by_name(name: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))
    return import_module(name)


def _from_file(path: Path) -> ModuleType:
    """As a part of its package, if it is in one, so that its imports work."""
    root = next(each for each in path.parents if not (each / "__init__.py").exists())
    sys.path[:0] = str(root), str(Path.cwd())
    parts = path.relative_to(root).with_suffix("").parts
    if len(parts) > 1 and all(map(str.isidentifier, parts)):
        return import_module(".".join(parts).removesuffix(".__init__"))
    # Under a name of its own, since a file may be called types.py.
    spec = spec_from_file_location(f"_wiretag_file_{len(sys.modules)}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
