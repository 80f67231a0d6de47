"""`forward`, for a class that its own library reads."""

import json
from dataclasses import make_dataclass
from datetime import datetime
from typing import Annotated, Any

import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, computed_field

from tests.serdes.typed.json_models import Tree, model, serdes
from wiretag import Deserializer, EncodeError, JsonSchema, Registry, Serializer

NEW_LINE = model("Line", sku=str, size=(int, 0))
NEW = model(lines=list[NEW_LINE], gift=(bool, False))
SENT = NEW(lines=[NEW_LINE(sku="b", size=1), NEW_LINE(sku="a", size=2)], gift=True)


def relayed(cls, sent=SENT, body=None):
    """The event, and a function that gives the JSON that `forward` writes for it."""
    registry = Registry("memory://", compatibility="NONE")
    data = serdes(type(sent), registry)[0](sent)
    serialize, deserialize = serdes(cls, registry)
    event = deserialize.read(data if body is None else data[:5] + body)
    return event, lambda read=json.loads: read(serialize.forward(event)[5:])


@pytest.fixture(params=["ignore", "forbid", "dataclass"])
def old(request):
    if request.param == "dataclass":
        line = make_dataclass("Line", [("sku", str)])
        return make_dataclass("Order", [("lines", list[line])]), line
    config = ConfigDict(extra=request.param)
    line = model("Line", config, sku=str)
    return model("Order", config, lines=list[line]), line


def test_unseen_fields_follow_their_parts(old):
    event, forward = relayed(old[0])
    assert event.unseen == ("gift", "lines[].size")
    assert forward() == SENT.model_dump()
    first, second = event.value.lines
    first.sku = "c"
    lines = [event.replace(second, sku="d"), first, old[1](sku="e")]
    event.value = event.replace(event.value, lines=lines)
    expected = [{"sku": "d", "size": 2}, {"sku": "c", "size": 1}, {"sku": "e"}]
    assert forward() == {"lines": expected, "gift": True}


def test_a_rebuilt_part_is_refused_until_the_handler_says_what_it_is(old):
    event, forward = relayed(old[0])
    event.value.lines[0] = old[1](sku="c")
    with pytest.raises(EncodeError, match=r"lines\[0\].*event\.carry"):
        forward()
    event.carry(None, event.value.lines[0])
    assert forward()["lines"] == [{"sku": "c"}, {"sku": "a", "size": 2}]


def test_a_part_of_another_event_is_refused(old):
    (event, forward), (other, _) = relayed(old[0]), relayed(old[0])
    event.value.lines.append(other.value.lines[0])
    with pytest.raises(EncodeError, match="another event"):
        forward()


def test_a_property_that_no_schema_declares_is_kept():
    body = b'{"lines":[{"sku":"a","size":1,"x":1.10}],"gift":true,"y":[1]}'
    event, forward = relayed(NEW, body=body)
    assert event.unseen == ("lines[].x", "y")
    assert forward(bytes) == body
    event.value.gift = False
    assert forward(bytes) == body.replace(b"true", b"false")
    event.value.lines[0].size = 2
    with pytest.raises(EncodeError, match="lines: it was edited"):
        forward()


def test_the_readers_default_is_written_only_if_it_changed():
    closed = ConfigDict(extra="forbid")
    old, new = model("Order", closed, id=int), model("Order", closed, id=int, note=(str, ""))
    event, forward = relayed(new, old(id=1))
    assert forward() == {"id": 1}
    event.value.note = "a"
    assert forward() == {"id": 1, "note": "a"}


def test_digits_that_python_has_no_room_for_are_kept():
    cls = model(at=datetime, n=float, more=Any)
    body = b'{"at":"2024-05-17T12:30:00.123456789+00:00","n":0.10000000000000000001,"more":[1.10]}'
    event, forward = relayed(cls, cls(at=0, n=0, more=0), body)
    assert forward(bytes) == body
    event.value.n = 2.5
    assert forward(bytes) == body.replace(b"0.10000000000000000001", b"2.5")


def test_masks_run_and_excluded_fields_stay_out():
    card = Annotated[str, PlainSerializer(lambda card: "*" + card[-2:])]
    cls = model(card=card, pin=(str, Field("", exclude=True)), key=pydantic.SecretStr)
    sent = model(card=str, pin=(str | None, Field(default_factory=str)), key=str, n=int)
    sent = sent(card="42424242", pin="1", key="k", n=1)
    assert relayed(cls, sent)[1]() == {"card": "*42", "key": "**********", "n": 1}


def test_an_event_that_was_not_read_as_the_class_does_not_bypass_its_masks():
    cls = model(card=Annotated[str, PlainSerializer(lambda _: "*")])
    registry, schema = Registry("memory://"), JsonSchema.from_type(cls)
    serialize = Serializer(registry, schema)
    with pytest.raises(EncodeError, match="bypass"):
        serialize.forward(Deserializer(registry, schema).read(serialize(cls(card="1"))))


def test_a_serializer_that_would_run_twice_is_refused():
    cls = model(cents=Annotated[int, PlainSerializer(lambda euros: euros * 100)])
    with pytest.raises(EncodeError, match="at each pass"):
        relayed(cls, cls(cents=1))[1]()


def test_a_computed_field_is_computed_unless_its_formula_differs():
    class Order(BaseModel):
        n: int

        @computed_field
        def twice(self) -> int:
            return self.n * 2

    event, forward = relayed(Order, Order(n=1))
    event.value.n = 2
    assert forward() == {"n": 2, "twice": 4}
    with pytest.raises(EncodeError, match="twice: the class computes another"):
        relayed(Order, Order(n=1), b'{"n":1,"twice":3}')[1]()


@pytest.mark.parametrize(
    "code",
    [
        pydantic.AfterValidator(lambda lines: sorted(lines, key=lambda line: line.sku)),
        pydantic.AfterValidator(lambda lines: lines[1:]),
        PlainSerializer(lambda lines: sorted(lines, key=lambda line: line.sku)),
    ],
)
def test_unseen_fields_are_not_given_to_items_that_the_class_moved(code):
    cls = model(lines=Annotated[list[model("Line", sku=str)], code])
    with pytest.raises(EncodeError, match=r"cannot tell where|at each pass"):
        relayed(cls)[1]()


def test_a_validator_that_moves_nothing_is_no_obstacle():
    lines = Annotated[list[model("Line", sku=str)], pydantic.AfterValidator(list)]
    assert relayed(model(lines=lines))[1]() == SENT.model_dump()


def test_a_property_is_not_renamed_on_the_way():
    sent = model(giftNote=(str, ""))(giftNote="a")
    config = ConfigDict(populate_by_name=True, serialize_by_alias=False)
    event, forward = relayed(model("Order", config, note=(str, Field("", alias="giftNote"))), sent)
    assert event.value.note == "a"
    with pytest.raises(EncodeError, match="serialize_by_alias"):
        forward()


def test_a_field_of_a_recursive_type_is_kept_at_every_depth():
    class Newer(BaseModel, title="Tree"):
        name: str
        children: list["Newer"] = []
        size: int = 0

    event, forward = relayed(Tree, Newer(name="a", children=[Newer(name="b", size=2)]))
    event.value.children[0].name = "c"
    assert forward()["children"] == [{"name": "c", "children": [], "size": 2}]


def test_the_order_of_a_set_is_not_taken_for_a_serializers_doing():
    cls = model(card=Annotated[str, PlainSerializer(lambda _: "*")], numbers=set[int])
    # Both want the last slot of the table, so each reading swaps them.
    event, forward = relayed(cls, cls(card="", numbers=[]), b'{"card":"*","numbers":[7,15]}')
    assert set(forward()["numbers"]) == event.value.numbers == {7, 15}


def test_an_event_that_no_version_can_hold_says_so():
    closed = ConfigDict(extra="forbid")
    sent = model("Order", closed, gift=(bool, False))(gift=True)
    event, forward = relayed(model("Order", closed, note=(str, "")), sent)
    event.value.note = "a"
    with pytest.raises(EncodeError, match="no schema of subject"):
        forward()


def test_a_class_that_cannot_write_what_it_read_still_lists_what_it_lacks():
    def refuse(value) -> int:
        raise ValueError

    line = model("Line", sku=str, size=(Annotated[int, PlainSerializer(refuse)], 0))
    cls = model(lines=list[line], notes=(dict[str, int], {}))
    registry = Registry("memory://")
    prefix = serdes(cls, registry)[0](cls(lines=[]))[:5]
    read = serdes(cls, registry)[1].read
    assert read(prefix + b'{"lines":[{"sku":"a"}],"notes":{"k":1}}').unseen == ()
    assert read(prefix + b'{"lines":[{"sku":"a","x":1}],"y":2}').unseen == ("lines[].x", "y")
