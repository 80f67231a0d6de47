"""Reads `.avsc` text, and finds the file that defines a named type."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema_files import (
    JSON_STRING,
    files_under,
    json_text,
    parse_json,
    read_document,
)

_STRING_OR_COMMENT = re.compile(rf"(?s)({JSON_STRING})|//[^\r\n]*|/\*.*?(?:\*/|\Z)")


def parse_avsc(data: str | bytes, *, strict: bool = True) -> Any:
    """JSON, with comments as in Java. They become spaces, so that an error's line is right."""
    text = json_text(data)
    if "/" in text:
        text = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    return parse_json(text, strict=strict)


class TypeFinder:
    """Looks beside the file that uses a type, and then anywhere under each of `folders`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._defined = cache(_top_level_names)
        self._files_under = cache(files_under)

    def defining_file(self, names: list[str], user: Path) -> Path | None:
        """`names` are the full names that a reference in `user` may mean, the likelier first."""
        beside = sorted(path for path in user.parent.iterdir() if path.suffix.lower() == ".avsc")
        for folder in (None, *self._folders):
            files = beside if folder is None else self._files_under(folder, ".avsc")
            for name in names:
                if found := self._among([path for path in files if path != user], name):
                    return found
        return None

    def _among(self, files: list[Path], name: str) -> Path | None:
        """A file named after the type, or else the one whose top-level type it is."""
        stems = {name.lower(), name.rpartition(".")[2].lower()}
        named = [path for path in files if path.stem.lower() in stems]
        found = [path for path in named if name in self._defined(path)]
        found = found or [path for path in files if name in self._defined(path)]
        # A broken file of the right name is loaded, so that its own error is the one shown.
        found = found or [path for path in named if not self._defined(path)]
        if len(found) > 1:
            is_flat = len({path.parent for path in found}) == 1
            places = " and ".join(path.name if is_flat else str(path) for path in found)
            raise SchemaError(
                f"{name} is defined in {places}; "
                "choose one with Avro(text, imports=[...]), or name its file after it"
            )
        return found[0] if found else None


def _top_level_names(path: Path) -> set[str]:
    names = set()
    with suppress(SchemaError):
        document = parse_avsc(read_document(path))
        for node in document if isinstance(document, list) else [document]:
            if isinstance(node, dict) and isinstance(name := node.get("name"), str):
                namespace = node.get("namespace")
                names.add(f"{namespace}.{name}" if namespace and "." not in name else name)
    return names
