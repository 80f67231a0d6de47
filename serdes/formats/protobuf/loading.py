"""Reads .proto files as people save them, and finds the files that they import."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from os.path import abspath, isfile
from pathlib import Path, PureWindowsPath

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema_files import check_size


def clean_text(text: str | bytes) -> str:
    check_size(text)
    try:
        data = text.encode() if isinstance(text, str) else text
        wide = data.startswith((BOM_UTF16_BE, BOM_UTF16_LE))
        return data.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n")
    except UnicodeError:
        raise SchemaError("the schema is not valid UTF-8") from None


def imported_file(name: str, importer: Path, folders: Sequence[Path]) -> Path:
    """In `folders`, or else beside the importer or in the nearest folder above it."""
    parts = PureWindowsPath(name)  # It knows both kinds of slash.
    if parts.anchor or ".." in parts.parts:
        raise SchemaError(f'the import {name!r} must be a relative path with no ".."')
    for path in (folder / name for folder in (*folders, *Path(abspath(importer)).parents)):
        if isfile(path) and not path.samefile(importer):
            return path
    raise SchemaError(
        f"cannot find the import {name!r}; give its folder in import_paths or --include"
    )
