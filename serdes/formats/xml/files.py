"""An XSD and all that it includes and imports, as the stored document holds them."""

import os
import posixpath
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from wiretag.serdes.errors import SchemaError, ValueFault
from wiretag.serdes.formats.xml.parsing import SPACE, XS, Element, in_utf8, joined, parse, resolved
from wiretag.serdes.schema_files import check_size, in_file, read_document, source_text

File = dict[str, Any]
"""Its `xsd`, and in `includes` an index for each include and import, or None if it is not there."""

_LINKS = (XS + "include", XS + "import")
_SYMBOL_SPACES = {"simpleType": "type", "complexType": "type"}


class Source(NamedTuple):
    """What a definition takes from its file."""

    label: str
    namespace: str | None
    """For a file with none of its own, that of the file that includes it."""
    root: Element


class Definitions:
    """The global definitions of all the files."""

    def __init__(self, files: Sequence[File]) -> None:
        self._found: dict[tuple[str, str], Element] = {}
        self._sources: dict[Element, Source] = {}
        self._absent: dict[str, str] = {}
        pending: list[tuple[int, str | None, str]] = [(0, None, "")]
        own: dict[int, str | None] = {}
        seen: set[tuple[int, str | None]] = set()
        for index, inherited, label in pending:
            if (index, own.get(index) or inherited) in seen:
                continue
            with in_file(label):
                root = parse_xsd(files[index]["xsd"])
            own[index] = root.get("targetNamespace")
            seen.add((index, namespace := own[index] or inherited))
            self._sources[root] = Source(label, namespace, root)
            self._add(root, namespace)
            for link, target in zip(_links(root), files[index]["includes"], strict=False):
                location = link.get("schemaLocation", "")
                if target is None:
                    self._absent[link.get("namespace", "")] = location
                else:
                    pending.append((target, namespace if link.tag == _LINKS[0] else None, location))

    def all(self, space: str) -> dict[str, Element]:
        return {name: node for (each, name), node in self._found.items() if each == space}

    def source(self, node: Element) -> Source:
        return self._sources[node.getroottree().getroot()]

    def name_in(self, node: Element, qname: str) -> str:
        name, source = resolved(node, qname), self.source(node)
        if name is None:
            raise self.fault(node, f"the prefix of {qname} is not declared")
        is_adopted = "{" not in name and not source.root.get("targetNamespace")
        return joined(source.namespace, name) if is_adopted else name

    def find(self, space: str, node: Element, qname: str) -> Element:
        name = self.name_in(node, qname)
        if (found := self._found.get((space, name))) is not None:
            return found
        reason = f"the {space} {qname} is not defined"
        if (location := self._absent.get(name.rpartition("}")[0][1:])) is not None:
            reason += (
                f". Nothing is fetched, so its import{f' from {location}' if location else ''} "
                "needs a file of that name in include_dirs=, or its text in includes="
            )
        raise self.fault(node, reason)

    def fault(self, node: Element, reason: str) -> SchemaError:
        label = self.source(node).label
        return SchemaError(f"{label}: line {node.sourceline}: {reason}".removeprefix(": "))

    def unsupported(self, node: Element, what: str = "") -> SchemaError:
        return self.fault(node, f"{what or f'xs:{kind_of(node)}'} is not supported")

    def _add(self, root: Element, namespace: str | None) -> None:
        for node in children(root):
            kind = kind_of(node)
            if kind in ("redefine", "override", "defaultOpenContent"):
                raise self.unsupported(node)
            if name := node.get("name"):
                key = _SYMBOL_SPACES.get(kind, kind), joined(namespace, name)
                if self._found.setdefault(key, node) is not node:
                    raise self.fault(node, f"the {key[0]} {name} is defined twice")


def kind_of(node: Element) -> str:
    return str(node.tag).removeprefix(XS)


def children(node: Element) -> list[Element]:
    return [each for each in node if each.tag != XS + "annotation"]


def parse_xsd(xsd: str | bytes) -> Element:
    if not isinstance(xsd, str | bytes):
        raise SchemaError(f"expected the text of an XSD, got {type(xsd).__name__}")
    check_size(xsd)
    try:
        root = parse(in_utf8(xsd.lstrip(SPACE + "\ufeff") if isinstance(xsd, str) else xsd))
    except ValueFault as error:
        raise SchemaError(error.reason) from None
    if root.tag != XS + "schema":
        raise SchemaError("it is not an XSD, whose root is xs:schema")
    return root


def from_texts(xsd: str | bytes, includes: Mapping[str, str | bytes]) -> list[File]:
    texts = {posixpath.normpath(name): text for name, text in includes.items()} | {"": xsd}

    def locate(importer: str, location: str) -> str | None:
        beside = posixpath.join(posixpath.dirname(importer), location)
        return next(filter(texts.__contains__, map(posixpath.normpath, (beside, location))), None)

    return _gather("", texts.__getitem__, locate)


def from_disk(path: Path, include_dirs: Sequence[Path]) -> list[File]:
    def locate(importer: str, location: str) -> str | None:
        name = unquote(location).replace("\\", "/")
        paths = [folder / name for folder in (Path(importer).parent, *include_dirs)]
        if "://" in name:
            paths = [folder / posixpath.basename(name) for folder in include_dirs]
        return next(map(os.path.realpath, filter(os.path.isfile, paths)), None)

    return _gather(os.path.realpath(path), lambda place: read_document(Path(place)), locate)


def _gather(
    start: Hashable, read: Callable[[Any], str | bytes], locate: Callable[[Any, str], str | None]
) -> list[File]:
    """An import that names a URL, or no file, may be missing until something of it is needed."""
    labels, files = {start: ""}, []
    places = [start]
    for place in places:
        with in_file(labels[place]):
            root, indexes = parse_xsd(xsd := read(place)), list[int | None]()
            for link in _links(root):
                location = link.get("schemaLocation", "").strip(SPACE)
                found = locate(place, location or link.get("namespace", "."))
                if found is None and (link.tag == _LINKS[0] or _is_path(location)):
                    raise SchemaError(f"line {link.sourceline}: cannot find the file {location!r}")
                if found is not None and found not in labels:
                    labels[found] = location
                    places.append(found)
                indexes.append(None if found is None else places.index(found))
        files.append({"xsd": source_text(in_utf8(xsd), "an XSD"), "includes": indexes})
    return files


def _is_path(location: str) -> bool:
    return bool(location) and "://" not in location


def _links(root: Element) -> Iterator[Element]:
    return root.iterchildren(*_LINKS)


def normal_form(node: Element) -> list[Any]:
    """Embedded ids derive from it, so it must never change."""
    outer = {} if (parent := node.getparent()) is None else parent.nsmap
    declared = sorted((p or "", uri) for p, uri in node.nsmap.items() if outer.get(p) != uri)
    words = " ".join([node.text or "", *(each.tail or "" for each in node)]).split()
    return [node.tag, declared, sorted(node.items()), " ".join(words), *map(normal_form, node)]
