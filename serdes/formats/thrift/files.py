"""An IDL file and all that it includes, from a disk or from texts."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from lark import Token

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.thrift.syntax import Statement, parse
from wiretag.serdes.schema_files import in_file, read_document, source_text

# Thrift has a namespace for each language. The first of these that a file has names its types.
_LANGUAGES = ("*", "java", "py")


class File:
    """One parsed IDL file, with its definitions and the files that it includes."""

    def __init__(self, idl: str | bytes, label: str = "") -> None:
        """`label` names an included file in errors."""
        self.label = label
        self.includes: list[File] = []
        """One for each of the `include_lines`."""
        self.include_lines: list[Statement] = []
        self.types: dict[str, Statement] = {}
        self.constants: dict[str, Statement] = {}
        self._namespaces: dict[str, str] = {}
        self._by_prefix: dict[str, set[File]] = defaultdict(set)
        with in_file(label):
            self.idl = source_text(idl, "a Thrift file")
            statements = parse(self.idl)
        for each in statements:
            self._add(each)

    def full_name(self, name: str) -> str:
        namespace = next(filter(None, map(self._namespaces.get, _LANGUAGES)), None)
        return f"{namespace}.{name}" if namespace else str(name)

    def find(self, name: str, *, constant: bool = False) -> tuple["File", Statement] | None:
        """The definition that `name` means here, and its file."""
        prefix, _, plain = name.rpartition(".")
        files = self._by_prefix.get(prefix, ()) if prefix else [self]
        found = [(f, (f.constants if constant else f.types).get(plain)) for f in files]
        defining = [(file, statement) for file, statement in found if statement]
        if len(defining) > 1:
            second = [line for line in self.include_lines if _prefix(line) == prefix][-1]
            raise self.fault(second.name, f"two included files named {prefix} define {plain}")
        return defining[0] if defining else None

    def fault(self, place: Token, reason: str) -> SchemaError:
        return SchemaError(f"{self.label}: line {place.line}: {reason}".removeprefix(": "))

    def include(self, line: Statement, other: "File") -> None:
        self.includes.append(other)
        self._by_prefix[_prefix(line)].add(other)

    def _add(self, statement: Statement) -> None:
        if statement.keyword == "include":
            self.include_lines.append(statement)
        elif statement.keyword == "namespace":
            self._namespaces[str(statement.name)] = statement.body
        else:
            defined = self.constants if statement.keyword == "const" else self.types
            if defined.setdefault(str(statement.name), statement) is not statement:
                raise self.fault(statement.name, f"{statement.name} is defined twice")


def gather(
    root: Hashable,
    read: Callable[[Any], str | bytes],
    locate: Callable[[Any, int, str], Hashable | None],
) -> list[File]:
    """The root's file, then all that it includes. `read` gives the IDL that is at a place.

    `locate` gets an including file's place, and an include's index and name, and gives its place.
    """
    places, files = [root], {root: File(read(root))}
    for place in places:
        file = files[place]
        for index, line in enumerate(file.include_lines):
            if (found := locate(place, index, line.body)) is None:
                raise file.fault(line.name, f"cannot find the included file {line.body!r}")
            if found not in files:
                with in_file(line.body):
                    idl = read(found)
                places.append(found)
                files[found] = File(idl, line.body)
            file.include(line, files[found])
    return list(files.values())


def from_texts(idl: str | bytes, includes: Mapping[str, str | bytes]) -> list[File]:
    texts = {posixpath.normpath(name): text for name, text in includes.items()} | {"": idl}

    def locate(importer: str, _: int, name: str) -> str | None:
        beside = posixpath.join(posixpath.dirname(importer), name)
        return next(filter(texts.__contains__, map(posixpath.normpath, (beside, name))), None)

    return gather("", texts.__getitem__, locate)


def from_disk(path: Path, include_dirs: Sequence[Path]) -> list[File]:
    def locate(importer: str, _: int, name: str) -> str | None:
        paths = (folder / name for folder in (Path(importer).parent, *include_dirs))
        return next(map(os.path.realpath, filter(os.path.isfile, paths)), None)

    return gather(os.path.realpath(path), lambda place: read_document(Path(place)), locate)


def _prefix(include: Statement) -> str:
    return PurePosixPath(include.body).stem
