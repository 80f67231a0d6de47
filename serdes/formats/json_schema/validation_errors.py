"""Says where and why a value does not fit, without showing it.

The library's own errors quote the value, and take exponential time on recursive unions.
"""

import json
from collections.abc import Iterator
from typing import Any

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.formats.json_schema.allowed_types import expected
from wiretag.serdes.formats.json_schema.model import Case, Node, kind_of
from wiretag.serdes.formats.json_schema.values import as_json, at_key, no_such_property

_REASONS = {
    "const": "it must be {}",
    "enum": "it must be one of {}",
    "minimum": "it must be at least {}",
    "maximum": "it must be at most {}",
    "exclusiveMinimum": "it must be more than {}",
    "exclusiveMaximum": "it must be less than {}",
    "multipleOf": "it must be a multiple of {}",
    "minLength": "its length must be at least {}",
    "maxLength": "its length must be at most {}",
    "pattern": "it must match the pattern {}",
    "format": "it must have the format {}",
    "minItems": "it must have at least {} items",
    "maxItems": "it must have at most {} items",
    "uniqueItems": "its items must all differ",
    "minProperties": "it must have at least {} properties",
    "maxProperties": "it must have at most {} properties",
    "propertyNames": "one of its keys does not fit propertyNames",
    "not": "it fits what the schema rules out with `not`",
    "oneOf": "it must fit exactly one branch of a oneOf",
}


def fault(node: Node, value: Any, *, formats: bool, is_own: bool = False) -> EncodeError:
    """`value` is plain, and `node` does not accept it.

    If it `is_own`, a record's unknown key is a slip in this service's code, and is named.
    """
    cases = [
        case
        for case in node.cases_of(kind_of(value))
        if not case.is_whole or kind_of(value) != "number" or value == int(value)
    ]
    if not cases:
        found = "None" if value is None else type(value).__name__
        return EncodeError(f"expected {expected(node.cases)}, got {found}")
    nearest = max(cases, key=lambda case: case.nearness(value))
    faults = _faults(nearest, value, formats, is_own)
    return next(faults, EncodeError("it does not fit the schema"))


def _faults(case: Case, value: Any, formats: bool, is_own: bool) -> Iterator[EncodeError]:
    if isinstance(value, dict):
        for name in value:
            if case.part(name).is_nothing:
                unknown = no_such_property(value, name, case.declared)
                is_named = name in case.declared or (is_own and not case.is_map)
                yield unknown if is_named else EncodeError(unknown.reason).in_entry()
        for name in case.required:
            if name not in value:
                yield EncodeError("it is required", name)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not case.part(key).accepts(item, formats=formats):
                inner = fault(case.part(key), item, formats=formats, is_own=is_own)
                yield at_key(inner, key, case.declared)
    for node in _conditional(case, value):
        if not node.accepts(value, formats=formats):
            yield fault(node, value, formats=formats, is_own=is_own)
    data = as_json(value)
    for keyword, reason in _REASONS.items():
        for bound in case.said(keyword):
            if not case.model.validator({keyword: bound}, formats=formats)(data):
                yield EncodeError(reason.format(json.dumps(bound, ensure_ascii=False)[:200]))
    if isinstance(value, list) and case.said("contains"):
        yield EncodeError("too few or too many of its items fit `contains`")


def _conditional(case: Case, value: Any) -> Iterator[Node]:
    """The subschemas that apply because of what the value holds."""
    for each in case.members:
        if "if" in each:
            branch = "then" if case.model.node([each["if"]]).accepts(value) else "else"
            yield case.model.node([each.get(branch, True)])
        for name, dependent in each.get("dependentSchemas", {}).items():
            if isinstance(value, dict) and name in value:
                yield case.model.node([dependent])
