"""Classes with durations, TypedDicts, NamedTuples, integer keys, URLs, paths, flags and aliases."""

import json
from dataclasses import dataclass, make_dataclass
from datetime import timedelta
from enum import CONFORM, Flag, IntFlag
from ipaddress import IPv4Address, IPv4Network, IPv6Address
from pathlib import Path
from typing import Any, NamedTuple, NotRequired

import fastavro
import pydantic
import pytest
from typing_extensions import TypedDict

from tests.serdes.support import record
from tests.serdes.typed.support import carried, fields_of
from wiretag import (
    Avro,
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    Registry,
    SchemaError,
    Serializer,
    check,
)
from wiretag.testing import assert_forwards

Rights = Flag("Rights", "READ WRITE")
Modes = IntFlag("Modes", "FAST SAFE")


class Point(NamedTuple):
    x: int
    wait: timedelta = timedelta(seconds=1)


class Size(TypedDict):
    width: int
    corner: "NotRequired[Point]"
    names: NotRequired[dict[int, str]]


class Patch(TypedDict, total=False):
    note: str | None


VALUES = [
    (timedelta, timedelta(days=-2, microseconds=5)),
    (timedelta | str | None, timedelta(0)),
    (Point, Point(1)),
    (Point | list[int], Point(1)),
    (Point | list[int], [1, 2]),
    (Size, {"width": 3}),
    (Size | None, {"width": 3, "corner": Point(1), "names": {1: "a"}}),
    (list[Size], [{"width": 3}, {"width": 4, "corner": Point(2)}]),
    (dict[int, dict[int, Point]], {-7: {0: Point(1)}}),
    (Path, Path("/var/log")),
    (dict[Path, IPv4Network], {Path("a"): IPv4Network("192.0.2.0/24")}),
    (IPv4Address | IPv6Address | None, IPv6Address("2001:db8::1")),
    (Rights, Rights.READ | Rights.WRITE),
    (Rights | None, Rights(0)),
    (Modes, Modes.SAFE),
    (pydantic.HttpUrl, pydantic.HttpUrl("https://example.org/a?b=c")),
    (pydantic.PostgresDsn, pydantic.PostgresDsn("postgres://a:1,b:2/shop")),
    (pydantic.IPvAnyAddress, IPv4Address("192.0.2.1")),
]


@pytest.mark.parametrize(("hint", "value"), VALUES, ids=lambda each: str(each)[:30])
def test_a_value_comes_back_as_itself_and_can_be_a_default(hint, value):
    for cls in make_dataclass("R", [("x", hint)]), pydantic.create_model("R", x=(hint, value)):
        read = carried(cls(x=value)).x
        assert (read, type(read)) == (value, type(value))
        fastavro.parse_schema(json.loads(Avro.from_type(cls).text))
        assert check(cls, cls).compatible
        assert_forwards(lambda event: None, cls, [cls(x=value)])
    assert carried(make_dataclass("R", [])(), reader=cls).x == value


def test_what_other_readers_get():
    hints = {"a": timedelta, "b": Rights, "c": dict[int, Path], "d": Size}
    value = make_dataclass("R", hints.items())(
        timedelta(seconds=1), Rights.WRITE, {7: Path("a")}, {"width": 1}
    )
    assert carried(value, reader=Avro.from_type(type(value))) == {
        "a": 1_000_000,
        "b": 2,
        "c": {"7": "a"},
        "d": {"width": 1, "corner": None, "names": None},
    }


@pytest.mark.parametrize(
    ("hint", "written", "value"),
    [
        (dict[int, str], dict[str, str], {"07": "a"}),
        (dict[int, str], dict[str, str], {"seven": "a"}),
        (Rights, int, 4),
        (Flag("Lenient", "A", boundary=CONFORM), int, 3),
        (IPv4Address, str, "::1"),
        (pydantic.HttpUrl, str, "ftp://example.org"),
    ],
)
def test_a_value_that_the_class_cannot_hold(hint, written, value):
    with pytest.raises(DecodeError, match=": x"):
        carried(
            make_dataclass("R", [("x", written)])(value), reader=make_dataclass("R", [("x", hint)])
        )


def test_an_integer_key_is_text_only_where_the_annotation_has_one():
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    cls = make_dataclass("R", [("a", dict[int, int]), ("b", dict[str, int])])
    schema = JsonSchema({"title": "R", "properties": {"a": counts, "b": counts}})
    assert carried(cls({1: 2}, {}), schema) == {"a": {"1": 2}, "b": {}}
    with pytest.raises(EncodeError, match="b: expected keys that are str"):
        carried(cls({}, {1: 2}), schema)


def test_a_named_tuple_is_still_a_list_where_the_schema_has_one():
    cls = make_dataclass("R", [("x", Any)])
    schema = record("R", x={"type": "array", "items": "long"})
    assert carried(cls(Point(1, 2)), schema) == {"x": [1, 2]}


@pytest.mark.parametrize("decorator", [dataclass, pydantic.dataclasses.dataclass])
def test_forward_keeps_what_a_typed_dict_and_a_named_tuple_lack(decorator):
    @decorator
    class Job:
        size: Size
        points: list[Point]

    def edit(event):
        event.value.size["width"] += 1
        event.value.size.pop("corner")
        event.value.points = [event.replace(each, x=5) for each in event.value.points]

    assert_forwards(edit, Job, [Job({"width": 1, "corner": Point(0)}, [Point(1), Point(2)])])


def test_a_dict_in_a_typed_dict_cannot_bypass_a_mask():
    class Card(pydantic.BaseModel):
        number: str

        @pydantic.field_serializer("number")
        def mask(self, number):
            return "****"

    cls = make_dataclass("R", [("x", TypedDict("Wallet", {"card": Card}))])
    assert carried(cls({"card": Card(number="1")})).x == {"card": Card(number="****")}
    with pytest.raises(EncodeError, match="bypass"):
        carried(cls({"card": {"number": "1"}}))


class Request(pydantic.BaseModel):
    request_id: str = pydantic.Field(alias="x-request-id")
    second: bool = pydantic.Field(False, alias="2fa")


def test_an_alias_is_respelled_for_avro_only():
    value = Request(**{"x-request-id": "a", "2fa": True})
    assert list(fields_of(Request)) == ["x_request_id", "_2fa"]
    assert carried(value) == value
    properties = {"x-request-id": {"type": "string"}, "2fa": {"type": "boolean"}}
    schema = JsonSchema({"title": "Request", "type": "object", "properties": properties})
    assert carried(value, schema) == {"x-request-id": "a", "2fa": True}
    assert carried(value, schema, into=Request) == value


def test_a_respelled_field_is_masked_and_forwarded():
    class Masked(Request):
        @pydantic.field_serializer("request_id")
        def mask(self, text):
            return "*"

    registry = Registry("memory://")
    serialize = Serializer(registry, Masked)
    event = Deserializer(registry, Masked).read(serialize(Masked(**{"x-request-id": "a"})))
    assert event.unseen == ()
    event.value.second = True
    assert Deserializer(registry)(serialize.forward(event)) == {"x_request_id": "*", "_2fa": True}


def test_all_that_is_refused_is_listed_at_once():
    inner = make_dataclass("Inner", [("z", complex), ("n", int, None)])
    hints = {
        "any": Any,
        "inner": inner,
        "keys": dict[int | str, int],
        "text": Path | str,
        "number": timedelta | float,
        "patch": Patch,
        "either": Size | Point,
        "headers": TypedDict("Headers", {"x-id": str}),
        "clash": pydantic.create_model(
            "Clash", a=(int, pydantic.Field(alias="a-b")), a_b=(int, ...)
        ),
        "fine": Point,
    }
    with pytest.raises(SchemaError, match=r"JsonSchema\.from_type") as caught:
        Avro.from_type(make_dataclass("R", hints.items()))
    lines = str(caught.value).splitlines()
    assert lines[0] == "10 fields have no Avro form:"
    assert [line.split(":")[0] for line in lines[1:-1]] == [
        *(f"- R.{name}" for name in hints if name != "fine"),
        "- Inner.n",
    ]
