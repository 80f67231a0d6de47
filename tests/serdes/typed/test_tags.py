"""`Tags` reaches the schema, where transforms find it, or is refused."""

from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any

import attrs
import msgspec
import pydantic
import pytest
from typing_extensions import TypedDict

from tests.serdes.typed.support import carried, fields_of, module_of
from wiretag import Avro, Deserializer, EncodeError, JsonSchema, Registry, SchemaError, Serializer
from wiretag.cli.class_generation.module_source import module_for
from wiretag.transforms import Transform
from wiretag.typed import Tags

Secret = Annotated[str, Tags("PII")]
TAGGED = {"confluent:tags": ["PII"]}


class Reverse(Transform):
    def bind_field(self, field, record, context):
        return (lambda text: text[::-1],) * 2 if "PII" in field.tags else None


@dataclass
class User:
    email: Secret


def assert_transformed(value, schema, **options):
    registry = Registry("memory://")
    data = Serializer(registry, schema, subject="s", transforms=[Reverse()])(value)
    assert b"ada@" not in data
    assert b"@ada" in data
    assert Deserializer(registry, schema, transforms=[Reverse()], **options)(data) == value


def json_user(**keywords):
    return {
        "title": "User",
        "type": "object",
        "properties": {"email": {"type": "string", **keywords}},
    }


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Secret, "ada@"),
        (Secret | None, "ada@"),
        (list[Secret], ["ada@"]),
        (dict[str, Secret], {"a": "ada@"}),
        (list[User], [User("ada@")]),
        (TypedDict("Contact", {"email": Secret}), {"email": "ada@"}),
    ],
)
def test_a_transform_finds_a_tagged_field_of_any_kind_of_class(hint, value):
    for cls in (
        make_dataclass("R", [("x", hint)]),
        pydantic.create_model("R", x=(hint, ...)),
        msgspec.defstruct("R", [("x", hint)]),
        attrs.define(type("R", (), {"__annotations__": {"x": hint}})),
    ):
        assert_transformed(cls(x=value), cls)


def test_tags_add_up_and_survive_generate():
    cls = make_dataclass("R", [("x", Annotated[Secret, Tags("B", "A")])])
    assert fields_of(cls) == {"x": {"type": "string", "confluent:tags": ["A", "B", "PII"]}}
    assert fields_of(module_of(module_for(Avro.from_type(cls))).R) == fields_of(cls)


def test_a_class_beside_a_schema_that_has_the_tag():
    assert_transformed(User("ada@"), JsonSchema(json_user(**TAGGED)), into=User)


@pytest.mark.parametrize(
    "schema",
    [
        Avro.from_type(make_dataclass("User", [("email", str)])),
        Avro.from_type(make_dataclass("User", [("email", Annotated[str, Tags("OTHER")])])),
        JsonSchema(json_user()),
        JsonSchema({"title": "User", "type": "object"}),
    ],
)
def test_a_class_beside_a_schema_that_lacks_the_tag(schema):
    with pytest.raises(SchemaError, match=r"lacks the tag 'PII' on User\.email"):
        carried(User("ada@"), schema)
    with pytest.raises(SchemaError, match=r"lacks the tag 'PII' on User\.email"):
        Deserializer(Registry("memory://"), schema, into=User)


def test_a_nested_class_is_refused_whether_or_not_it_is_annotated():
    users = {"type": "array", "items": json_user()}
    schema = JsonSchema({"title": "R", "type": "object", "properties": {"x": users}})
    for hint, error in (list[User], SchemaError), (Any, EncodeError):
        with pytest.raises(error, match="lacks the tag"):
            carried(make_dataclass("R", [("x", hint)])([User("ada@")]), schema)


def test_own_json_refuses_tags_and_takes_the_remedy():
    with pytest.raises(SchemaError, match=r"User\.email .*json_schema_extra"):
        JsonSchema.from_type(pydantic.create_model("R", x=(list[User], ...)))
    for cls in (
        pydantic.create_model("R", x=(str, pydantic.Field(json_schema_extra=TAGGED))),
        msgspec.defstruct("R", [("x", Annotated[str, msgspec.Meta(extra_json_schema=TAGGED)])]),
    ):
        assert_transformed(cls(x="ada@"), JsonSchema.from_type(cls), into=cls)


def test_tags_that_could_select_nothing():
    with pytest.raises(SchemaError, match="key cannot have Tags"):
        Avro.from_type(make_dataclass("R", [("x", dict[Secret, str])]))
    with pytest.raises(SchemaError, match="one or more names"):
        Tags(["PII"])
