"""Translates a document of any draft, with its imports, into plain subschemas of draft 2020-12.

The result has no `$schema` or `$id`, and each `$ref` in it is a key of `targets` or one of the
validating library's own meta-schemas. So it has nothing to fetch, and we need know only one draft.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

import jsonschema_rs

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.json_schema.patterns import matcher
from wiretag.serdes.formats.json_schema.references import (
    META_SCHEMAS,
    Document,
    Location,
    Pointer,
    Resource,
    draft_named,
)

Subschema = dict[str, Any] | bool

DEFAULT_DRAFT = 7
TAGS = "confluent:tags"
# The library's time to compile a chain of them grows with its square.
MOST_TARGETS = 2_000

_PLAIN = {
    *("type", "enum", "const", "required", "title", "default", "examples", TAGS),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "contentEncoding"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains"),
    *("minProperties", "maxProperties"),
}
_ONE = {
    *("not", "if", "then", "else", "items", "additionalItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
}
_LISTED = {"allOf", "anyOf", "oneOf", "prefixItems"}
_DEPENDENT = {"dependencies", "dependentRequired", "dependentSchemas"}
_NAMED = {"properties", "patternProperties", "definitions", "$defs", *_DEPENDENT}
_REFERENCES = {"$ref", "$dynamicRef", "$recursiveRef"}
_BESIDE_REF = {"$ref", "title", "default", "examples", TAGS, "definitions", "$defs"}
_SINCE = {
    6: {"const", "contains", "propertyNames"},
    7: {"if", "then", "else"},
    2019: {"dependentRequired", "dependentSchemas", "minContains", "maxContains", "$recursiveRef"}
    | {"unevaluatedItems", "unevaluatedProperties"},
    2020: {"prefixItems", "$dynamicRef"},
}
_KEYWORDS = {
    draft: (_PLAIN | _ONE | _LISTED | _NAMED | _REFERENCES).difference(
        *(keywords for since, keywords in _SINCE.items() if since > draft)
    )
    for draft in (4, *_SINCE)
}

_is_schema = jsonschema_rs.Draft202012Validator({"$ref": META_SCHEMAS[2020]}, offline=True).is_valid
_numbers = count()  # Unique in the process, so that parts of two schemas can be combined.


class DocumentError(SchemaError):
    """An error at one place in a schema document."""

    def __init__(self, reason: str, steps: Pointer = ()) -> None:
        super().__init__(f"at {'/'.join(('#', *steps))!r:.300}: {reason}")
        self.steps = steps


class Scope(NamedTuple):
    """What a subschema inherits: its base URI, its draft and the dynamic anchors."""

    resource: Resource
    draft: int
    dynamic: tuple[tuple[str, Location], ...]
    """The dynamic anchors on the way here, outermost first."""

    def entering(self, resource: Resource) -> Scope:
        names = sorted(resource.dynamic - dict(self.dynamic).keys())
        anchors = [(name, Location(resource.document, resource.anchors[name])) for name in names]
        return Scope(resource, resource.draft or self.draft, (*self.dynamic, *anchors))


class DraftTranslation:
    """Translates one document. Unless `strict`, an invalid keyword is left out."""

    def __init__(self, document: Document, *, strict: bool) -> None:
        self._checked = document if strict else None
        self._uris: dict[tuple[Pointer, Scope], str] = {}
        self._pending: list[tuple[str, Location, Scope]] = []
        self.targets: dict[str, Subschema] = {}
        self.ignored: list[Location] = []
        """Keywords with subschemas that their draft does not have, or not beside a `$ref`."""
        start = Scope(document.root, DEFAULT_DRAFT, ())
        self.root = self._target(Location(document, ()), start)
        for uri, location, context in self._pending:
            if len(self.targets) == MOST_TARGETS:
                raise SchemaError(f"it refers to more than {MOST_TARGETS} different subschemas")
            made = self.targets[uri] = self._subschema(location.data, location.steps, context)
            if location.steps[-2:-1] in (("definitions",), ("$defs",)) and isinstance(made, dict):
                made["$comment"] = location.steps[-1]

    def _target(self, location: Location, context: Scope) -> str:
        key = location.steps, context.entering(location.resource)
        if key not in self._uris:
            self._uris[key] = f"urn:wiretag:{next(_numbers)}"
            self._pending.append((self._uris[key], location, key[1]))
        return self._uris[key]

    def _subschema(self, data: Any, steps: Pointer, context: Scope) -> Subschema:
        if not isinstance(data, dict):
            self._ensure(isinstance(data, bool), "a schema is an object or a bool", steps, context)
            return data is not False
        if resource := context.resource.document.resources.get(steps):
            context = context.entering(resource)
        known = _BESIDE_REF if "$ref" in data and context.draft <= 7 else _KEYWORDS[context.draft]
        made = self._plain({k: data[k] for k in data if k in known and k in _PLAIN}, steps, context)
        for keyword, value in data.items():
            if keyword in known and keyword not in _PLAIN:
                self._apply(made, keyword, value, (*steps, keyword), context)
            elif keyword in _ONE or keyword in _LISTED or keyword in _NAMED:
                self.ignored.append(Location(context.resource.document, (*steps, keyword)))
        further = made.pop("additionalItems", None)
        if further is not None and isinstance(data.get("items"), list):
            made["items"] = further
        return made

    def _plain(self, made: dict[str, Any], steps: Pointer, context: Scope) -> dict[str, Any]:
        for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            # Draft 4's way, which OpenAPI has kept alive.
            if isinstance(made.get(flag), bool) and made.pop(flag) and bound in made:
                made[flag] = made.pop(bound)
        if _is_sound(made):
            return made
        return {
            keyword: value
            for keyword, value in made.items()
            if self._ensure(
                _is_sound({keyword: value}),
                f"{value!r:.100} is not valid",
                (*steps, keyword),
                context,
            )
        }

    def _apply(
        self, made: dict[str, Any], keyword: str, value: Any, steps: Pointer, context: Scope
    ) -> None:
        """Adds a keyword that leads to other subschemas."""

        def inner(data: Any, *step: str) -> Subschema:
            return self._subschema(data, (*steps, *step), context)

        if keyword == "items" and isinstance(value, list):
            keyword = "prefixItems"
        if keyword in _ONE:
            made[keyword] = inner(value)
        elif keyword in _REFERENCES:
            if uri := self._reference(keyword, value, steps, context):
                made.setdefault("allOf", []).insert(0, {"$ref": uri})
        elif keyword in _LISTED:
            sound = isinstance(value, list) and bool(value or keyword == "prefixItems")
            if self._ensure(sound, "expected a list of schemas", steps, context) and value:
                made.setdefault(keyword, []).extend(inner(v, str(n)) for n, v in enumerate(value))
        elif self._ensure(isinstance(value, dict), "expected an object", steps, context):
            parts = dict(self._named(keyword, value, inner, steps, context))
            if keyword in _DEPENDENT:
                earlier = made.setdefault("dependentSchemas", {})
                earlier |= {
                    k: {"allOf": [earlier[k], v]} if k in earlier else v for k, v in parts.items()
                }
            elif keyword in ("properties", "patternProperties"):
                made[keyword] = parts

    def _named(
        self,
        keyword: str,
        parts: dict[str, Any],
        inner: Callable[[Any, str], Subschema],
        steps: Pointer,
        context: Scope,
    ) -> Iterator[tuple[str, Subschema]]:
        for name, part in parts.items():
            if keyword in _DEPENDENT and isinstance(part, list):
                part = {"required": part}
            sound = keyword != "patternProperties" or matcher(name) is not None
            if self._ensure(sound, "it is not a valid pattern", (*steps, name), context):
                yield name, inner(part, name)

    def _reference(self, keyword: str, text: Any, steps: Pointer, context: Scope) -> str | None:
        if not self._ensure(isinstance(text, str), "expected text", steps, context):
            return None
        if draft := draft_named(text):
            return META_SCHEMAS[draft]
        try:
            location = context.resource.document.locate(text, context.resource)
            location.data  # noqa: B018
        except LookupError:
            reason = (
                f"{text!r:.200} is not in the schema or its imports, and nothing is fetched. "
                "If it is in a file, give the folder to import_paths= or --include"
            )
            self._ensure(False, reason, steps, context)
            return None
        anchor = text.partition("#")[2]
        if keyword != "$ref" and anchor in location.resource.dynamic:
            location = dict(context.dynamic).get(anchor, location)
        return self._target(location, context)

    def _ensure(self, sound: bool, reason: str, steps: Pointer, context: Scope) -> bool:
        if not sound and context.resource.document is self._checked:
            raise DocumentError(reason, steps)
        return sound


def _is_sound(keywords: dict[str, Any]) -> bool:
    try:
        return _is_schema(keywords) and matcher(keywords.get("pattern", "")) is not None
    except ValueError:  # such as half of a surrogate pair
        return False
