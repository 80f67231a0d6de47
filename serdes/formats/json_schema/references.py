"""Finds what a `$ref` names, in its own document or that document's imports and nowhere else."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urljoin

Pointer = tuple[str, ...]

META_SCHEMAS = {
    4: "http://json-schema.org/draft-04/schema",
    6: "http://json-schema.org/draft-06/schema",
    7: "http://json-schema.org/draft-07/schema",
    2019: "https://json-schema.org/draft/2019-09/schema",
    2020: "https://json-schema.org/draft/2020-12/schema",
}

_DRAFTS = {uri.partition("//")[2]: draft for draft, uri in META_SCHEMAS.items()}
_DATA = {"const", "default", "enum", "examples"}
_ANNOTATIONS = {"$schema", "$id", "$comment", "title", "description", "type", "contentMediaType"}
_BY_NAME = {
    *("$defs", "definitions", "properties", "patternProperties"),
    *("dependencies", "dependentSchemas"),
}


def draft_named(uri: object) -> int | None:
    return _DRAFTS.get(uri.partition("//")[2].removesuffix("#")) if isinstance(uri, str) else None


def subschemas_in(data: Any) -> Iterator[dict[str, Any]]:
    """Of a document or a list of them, innermost first, so that the caller may edit each."""
    for each in data if isinstance(data, list) else ():
        yield from subschemas_in(each)
    if isinstance(data, dict):
        for keyword, part in data.items():
            if keyword not in _DATA:
                is_by_name = keyword in _BY_NAME and isinstance(part, dict)
                yield from subschemas_in([*part.values()] if is_by_name else part)
        yield data


def add_property(data: Any, name: str) -> None:
    """Declares one more optional string in each subschema that declares any. It edits `data`."""
    for each in subschemas_in(data):
        if "properties" in each:
            each["properties"][name] = {"type": "string"}


@dataclass(eq=False)
class Resource:
    """A document, or a part of one that has an `$id`."""

    document: Document
    steps: Pointer
    uri: str
    draft: int | None
    anchors: dict[str, Pointer] = field(default_factory=dict)
    dynamic: set[str] = field(default_factory=set)
    """The anchors that an outer resource can take over. A `$recursiveAnchor` has no name."""

    def absolute(self, address: str) -> str:
        with suppress(ValueError):
            return urljoin(self.uri, address)
        return address


class Location(NamedTuple):
    """A place in a document."""

    document: Document
    steps: Pointer

    @property
    def data(self) -> Any:
        """Raises `LookupError` if there is nothing here."""
        found = self.document.data
        for step in self.steps:
            if isinstance(found, list) and step.isdecimal() and len(step) < 10:
                found = found[int(step)]
            elif isinstance(found, dict):
                found = found[step]
            else:
                raise LookupError
        return found

    @property
    def resource(self) -> Resource:
        resources = self.document.resources
        outward = (self.steps[:length] for length in range(len(self.steps), -1, -1))
        return next(resources[steps] for steps in outward if steps in resources)


class Document:
    """A schema's JSON and its imports, indexed by `$id` and anchor."""

    def __init__(self, data: Any, imports: Mapping[str, Document]) -> None:
        self.data = data
        self.imports = imports
        self.resources: dict[Pointer, Resource] = {(): Resource(self, (), "", None)}
        self._addresses: dict[tuple[Resource, str], None] = {}
        self._index(data, (), self.resources[()])
        self._by_uri = {each.uri: each for each in self.resources.values()}

    @property
    def root(self) -> Resource:
        return self.resources[()]

    @property
    def title(self) -> str | None:
        """Its own, or that of the definition that it points to, as generators write it."""
        data = self.data
        with suppress(LookupError, TypeError, AttributeError):
            if "title" not in data:
                data = self.locate(data["$ref"], self.root).data
            return data["title"] if isinstance(data["title"], str) and data["title"] else None
        return None

    def outward(self) -> Iterator[tuple[str, str]]:
        """The other documents that it names, each as it is written and in full."""
        for resource, address in self._addresses:
            if address and (uri := resource.absolute(address)) not in self._by_uri:
                yield address, uri

    def definition_pointers(self) -> Iterator[str]:
        """A `$ref`'s fragment for each of its `$defs`."""
        for keyword in ("$defs", "definitions") if isinstance(self.data, dict) else ():
            for name in named if isinstance(named := self.data.get(keyword), dict) else ():
                yield f"#/{keyword}/{quote(name.replace('~', '~0').replace('/', '~1'))}"

    def chosen_imports(self) -> list[str]:
        """The imports that its `oneOf` or `anyOf` names, if it describes nothing else."""
        data = self.data if isinstance(self.data, dict) else {}
        keywords = data.keys() - _ANNOTATIONS
        branches = data[keywords.pop()] if keywords in ({"oneOf"}, {"anyOf"}) else None
        names = []
        for branch in branches if isinstance(branches, list) else ():
            if not isinstance(branch, dict) or branch.keys() - _ANNOTATIONS != {"$ref"}:
                return []
            names.append(str(branch["$ref"]).removesuffix("#"))
        return names if set(names) <= self.imports.keys() else []

    def locate(self, reference: str, within: Resource) -> Location:
        """Raises `LookupError`."""
        address, _, fragment = reference.partition("#")
        resource = self._resource(address, within.absolute(address)) if address else within
        fragment = unquote(fragment)
        if fragment and not fragment.startswith("/"):
            return Location(resource.document, resource.anchors[fragment])
        steps = (step.replace("~1", "/").replace("~0", "~") for step in fragment.split("/")[1:])
        return Location(resource.document, (*resource.steps, *steps))

    def _resource(self, address: str, uri: str) -> Resource:
        """Registries let a document use the imports of its imports too."""
        documents = [self]
        for document in documents:
            if uri in document._by_uri:
                return document._by_uri[uri]
            for name, imported in document.imports.items():
                if name == address or document.root.absolute(name) == uri:
                    return imported.root
                if imported not in documents:
                    documents.append(imported)
        raise LookupError

    def _index(self, data: Any, steps: Pointer, resource: Resource) -> None:
        if isinstance(data, list):
            for place, item in enumerate(data):
                self._index(item, (*steps, str(place)), resource)
        elif isinstance(data, dict):
            resource = self._note(data, steps, resource)
            for keyword, part in data.items():
                if keyword in _BY_NAME and isinstance(part, dict):
                    for name, each in part.items():
                        self._index(each, (*steps, keyword, name), resource)
                elif keyword not in _DATA and isinstance(part, dict | list):
                    self._index(part, (*steps, keyword), resource)

    def _note(self, data: dict[str, Any], steps: Pointer, resource: Resource) -> Resource:
        """Takes note of the names that a subschema gives and uses, and returns its resource."""
        texts = {key: text for key, text in data.items() if isinstance(text, str)}
        draft = draft_named(texts.get("$schema")) or resource.draft
        address, _, anchor = texts.get("id" if draft == 4 else "$id", "").partition("#")
        if not steps or (address and ("$ref" not in data or (draft or 7) > 7)):
            resource = Resource(self, steps, resource.absolute(address), draft)
            self.resources[steps] = resource
        for name in filter(None, [anchor, texts.get("$anchor"), texts.get("$dynamicAnchor")]):
            resource.anchors[name] = steps
        if "$dynamicAnchor" in texts:
            resource.dynamic.add(texts["$dynamicAnchor"])
        if data.get("$recursiveAnchor") is True:
            resource.anchors[""] = steps
            resource.dynamic.add("")
        for reference in filter(None, [texts.get("$ref"), texts.get("$dynamicRef")]):
            self._addresses[resource, reference.partition("#")[0]] = None
        return resource
