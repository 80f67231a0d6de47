"""Several JSON types in one subject, as Confluent has them: a `oneOf` of references."""

import pytest

from wiretag import (
    DecodeError,
    Deserializer,
    JsonSchema,
    MessageContext,
    Registry,
    Serializer,
    UnknownType,
)
from wiretag.adapters.fingerprints import FingerprintCheck, HeaderCache
from wiretag.transforms import Transform


def event_type(title, key, **more):
    properties = {key: {"type": "string"}, **more}
    return JsonSchema(
        {"title": title, "type": "object", "properties": properties, "required": [key]}
    )


PAID, LOST = event_type("Paid", "id"), event_type("Lost", "why")
NEWER_LOST = event_type("Lost", "why", when={"type": "integer"})


def either(keyword="oneOf"):
    imports = {"paid.json": PAID, "lost.json": NEWER_LOST}
    return JsonSchema({keyword: [{"$ref": name} for name in imports]}, imports=imports)


class Reverse(Transform):
    def bind_body(self, context):
        return lambda body: body[::-1], lambda body: body[::-1]


@pytest.mark.parametrize("transforms", [[], [Reverse()]])
def test_each_message_is_read_as_the_type_that_it_fits(transforms):
    registry = Registry("memory://")
    serialize = Serializer(registry, either(), subject="s", transforms=transforms)
    read = FingerprintCheck(Deserializer(registry, [PAID, LOST], transforms=transforms)).read
    for name, value in [("Lost", {"why": "x"}), ("Paid", {"id": "1"})] * 2:
        data = serialize(value)
        headers = [HeaderCache(serialize, None).header(data, [])]
        event = read(data, MessageContext(None, "value", headers))
        assert (event.name, event.value) == (name, value)


def test_such_an_event_can_be_forwarded():
    registry = Registry("memory://")
    data = Serializer(registry, either(), subject="s")({"why": "x", "when": 3})
    event = Deserializer(registry, [PAID, LOST]).read(data)
    event.value = {"why": "y"}
    forwarded = Serializer(registry, [PAID, LOST]).forward(event)
    assert Deserializer(registry)(forwarded) == {"why": "y", "when": 3}


def test_a_message_is_not_passed_off_as_another_type():
    registry = Registry("memory://")
    serialize = Serializer(registry, either("anyOf"), subject="s")
    with pytest.raises(UnknownType):
        Deserializer(registry, [PAID])(serialize({"why": "x"}))
    with pytest.raises(DecodeError, match="several of its types"):
        Deserializer(registry, [PAID, LOST])(serialize({"why": "x", "id": "1"}))
