"""A screen passes only bodies that the validator would, and the usual ones among them."""

from random import Random

import msgspec
import pytest

from wiretag import JsonSchema
from wiretag.serdes.formats.json_schema.screening import screen_for


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


SCHEMAS = [
    {"type": "integer", "exclusiveMinimum": 0, "maximum": 5},
    {"type": "integer", "maximum": 2**53},
    {"type": ["number", "null"], "minimum": -1.5, "exclusiveMaximum": 2},
    {"type": "string", "minLength": 1, "maxLength": 2},
    {"type": "string", "pattern": "^a"},
    {"enum": ["a", 1, None]},
    {"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 2},
    {"type": "array", "uniqueItems": True},
    {"type": "object", "additionalProperties": {"type": "integer"}, "maxProperties": 1},
    record(["a"], a={"type": "string"}, b={"type": "integer"}),
    record(["é"], é={"type": "string"}) | {"additionalProperties": False},
    {"anyOf": [record(["a"], a={"const": "a"}, b={"$ref": "#"}), {"type": "null"}]},
    {"oneOf": [{"type": "integer"}, {"minimum": 1}]},
]
SCALARS = [None, True, False, 0, 1, 5, 6, -2, 2**53, 2**53 + 1, 1.5, 2.0, -1.5, 1e300]
SCALARS += ["", "a", "é", "éé", "abc", '"', "\\", "\x01\n", "😀😀", "a\\"]


def anything(random, depth=0):
    kind, size = random.randrange(4) if depth < 3 else 0, random.randrange(4)
    if kind == 2:
        return [anything(random, depth + 1) for _ in range(size)]
    if kind == 3:
        return {random.choice('abé"'): anything(random, depth + 1) for _ in range(size)}
    return random.choice(SCALARS)


@pytest.mark.parametrize("document", SCHEMAS, ids=str)
def test_it_agrees_with_the_validator(document):
    schema, random, passed = JsonSchema(document), Random(0), 0
    passes = screen_for(schema._root, schema._encoding).passes
    for value in (anything(random) for _ in range(3000)):
        body = msgspec.json.encode(value)
        if passes(body):
            assert schema._root.accepts(value), body
            assert body[-1:].isalnum() or not passes(body[:-1])
            passed += 1
    assert passed


def test_nested_unions_cannot_take_exponential_time():
    branches = [record(["tag"], inner={"$ref": "#"}, tag={"const": tag}) for tag in "abc"]
    schema = JsonSchema({"anyOf": branches})
    body = b'{"inner":' * 60 + b'{"tag":"c"}' + b',"tag":"c"}' * 60
    assert not screen_for(schema._root, schema._encoding).passes(body)
