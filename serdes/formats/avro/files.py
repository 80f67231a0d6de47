"""Finds the file that defines a named type, among those beside a schema."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema_files import parse_json, read_document


def defining_file(names: list[str], beside: Path) -> Path | None:
    """A file named after the type, or else the one whose top-level type it is."""
    siblings = sorted(
        path
        for path in beside.parent.iterdir()
        if path.suffix.lower() == ".avsc" and path != beside
    )
    defined = cache(_top_level_names)
    for name in names:
        stems = {name.lower(), name.rpartition(".")[2].lower()}
        named = [path for path in siblings if path.stem.lower() in stems]
        found = [path for path in named if name in defined(path)]
        found = found or [path for path in siblings if name in defined(path)]
        # A broken file of the right name is loaded, so that its own error is the one shown.
        found = found or [path for path in named if not defined(path)]
        if len(found) > 1:
            raise SchemaError(
                f"{name} is defined in {' and '.join(path.name for path in found)}; "
                "choose one with Avro(text, imports=[...]), or name its file after it"
            )
        if found:
            return found[0]
    return None


def _top_level_names(path: Path) -> set[str]:
    names = set()
    with suppress(SchemaError):
        document = parse_json(read_document(path))
        for node in document if isinstance(document, list) else [document]:
            if isinstance(node, dict) and isinstance(name := node.get("name"), str):
                namespace = node.get("namespace")
                names.add(f"{namespace}.{name}" if namespace and "." not in name else name)
    return names
