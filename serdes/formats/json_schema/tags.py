"""Finds an inline tag that a schema's `ValueType` does not show, and a transform would so miss."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.json_schema.drafts import TAGS, Subschema
from wiretag.serdes.formats.json_schema.model import Keywords, Node
from wiretag.serdes.formats.json_schema.references import Location
from wiretag.serdes.values.value_type import ValueType, inline_tags

_Position = tuple[frozenset[ValueType], frozenset[str]]
"""The types that describe a place in a value, and the tags that its field has there."""

_UNDESCRIBED: _Position = frozenset(), frozenset()
_SAME_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")
_OTHER_PLACES = ("patternProperties", "prefixItems", "contains", "propertyNames")
_UNEVALUATED = ("unevaluatedItems", "unevaluatedProperties")


def require_tags_described(root: Node, value_type: ValueType) -> None:
    for keyword, tag in _ignored(root):
        raise SchemaError(
            f"the tag {tag!r:.80} is under {keyword}, which the schema's draft ignores there, so a "
            "transform cannot find it. Name a later draft in $schema, or move the tag."
        )
    for subschema, missed in _missed(root, value_type):
        if "properties" not in subschema:  # A tag on a whole object type may be for a catalog.
            raise SchemaError(
                f"the tag {min(missed)!r:.80} is where a transform cannot find it. Put it on a "
                "property, and reach that only through properties, items, maps and unions."
            )


def undescribed_tags(root: Node, value_type: ValueType) -> frozenset[str]:
    missed = (tags for _, tags in _missed(root, value_type))
    return frozenset(tag for _, tag in _ignored(root)).union(*missed)


def _ignored(root: Node) -> Iterator[tuple[str, str]]:
    """Each tag in a part that the draft ignores, after the keyword that leads to that part."""
    pending = [(each.steps[-1], each) for each in root.model.ignored]
    seen = set()
    for keyword, location in pending:
        if location in seen:
            continue
        seen.add(location)
        with suppress(LookupError):  # Nothing has checked a reference here.
            data, (document, steps) = location.data, location
            keys = [str(n) for n in range(len(data))] if isinstance(data, list) else []
            if isinstance(data, dict):
                yield from ((keyword, tag) for tag in sorted(inline_tags(data.get(TAGS))))
                keys = [key for key in data if key not in ("definitions", "$defs")]
            pending += [(keyword, Location(document, (*steps, key))) for key in keys]
            if isinstance(data, dict) and isinstance(reference := data.get("$ref"), str):
                pending.append((keyword, document.locate(reference, location.resource)))


def _missed(root: Node, value_type: ValueType) -> Iterator[tuple[Keywords, frozenset[str]]]:
    start: _Position = frozenset([value_type]), frozenset()
    pending: list[tuple[Subschema, _Position]] = [(each, start) for each in root.members]
    seen: set[tuple[int, _Position]] = set()
    for subschema, place in pending:
        if isinstance(subschema, dict) and (id(subschema), place) not in seen:
            seen.add((id(subschema), place))
            if missed := inline_tags(subschema.get(TAGS)) - place[1]:
                yield subschema, missed
            pending += _inner(subschema, place, root.model.targets)


def _inner(
    keywords: Keywords, place: _Position, targets: Mapping[str, Subschema]
) -> Iterator[tuple[Subschema, _Position]]:
    types = place[0]
    places = dict.fromkeys(_SAME_PLACE, place)
    places |= dict.fromkeys((*_OTHER_PLACES, *_UNEVALUATED), _UNDESCRIBED)
    places["items"] = frozenset(each.item for each in types if each.item), frozenset()
    places["additionalProperties"] = frozenset(e.entry for e in types if e.entry), frozenset()
    for keyword in places.keys() & keywords.keys():
        given = keywords[keyword]
        if keyword in ("dependentSchemas", "patternProperties"):
            given = list(given.values())
        yield from ((each, places[keyword]) for each in (given if type(given) is list else [given]))
    if keywords.get("$ref") in targets:
        yield targets[keywords["$ref"]], place
    records = [record for each in types for record in each.records]
    for name, subschema in keywords.get("properties", {}).items():
        fields = [each.fields[name] for each in records if name in each.fields]
        tags = frozenset(tag for each in fields for tag in each.tags)
        yield subschema, (frozenset(each.type for each in fields), tags)
