"""In an open object, the properties that only the writer declares are as safe as unseen ones."""

import copy
from dataclasses import make_dataclass

import pytest

from tests.serdes.formats.json_schema.helpers import LOADS, TEXT, array, record
from wiretag import Deserializer, EncodeError, Registry, Serializer
from wiretag.testing import assert_forwards

OLD = record(id=TEXT, lines=array(record(sku=TEXT)))
NEW = record(id=TEXT, lines=array(record(sku=TEXT, gift=TEXT)), channel=TEXT)


def order(line=None, **more):
    return {"id": "7", "lines": [line or {"sku": "pen", "gift": "G"}], **more}


@pytest.fixture
def handled(stream, form):
    def handle(handler, value=None, writer=NEW, reader=OLD):
        pair = stream(writer, reader)
        event = pair.event(value or order(channel="web"))
        handler(event)
        return LOADS[form](pair.forward(event))

    return handle


def rebuild_root(event):
    event.value = {"id": "8", "lines": event.value["lines"]}


def rebuild_line(event):
    event.value["lines"] = [{"sku": each["sku"].upper()} for each in event.value["lines"]]


def carry_line(event):
    event.value["lines"] = [event.carry(each, {"sku": "PEN"}) for each in event.value["lines"]]


def filter_root(event):
    event.value = {key: item for key, item in event.value.items() if key in ("id", "lines")}


def filter_line(event):
    [line] = event.value["lines"]
    event.value["lines"] = [{key: item for key, item in line.items() if key == "sku"}]


def clear_line(event):
    event.value["lines"][0].clear()


def test_a_rebuilt_root_and_a_carried_part_keep_them(handled):
    assert handled(rebuild_root) == order(channel="web", id="8")
    assert handled(carry_line) == order({"sku": "PEN", "gift": "G"}, channel="web")


@pytest.mark.parametrize(
    ("handler", "refusal"),
    [
        (rebuild_line, r"lines\[0\]: this is a new object"),
        (filter_root, "channel: only the writer's schema declares"),
        (filter_line, r"lines\[0\]\.gift: only the writer's schema declares"),
    ],
)
def test_an_edit_that_would_lose_one_is_refused(handled, handler, refusal):
    with pytest.raises(EncodeError, match=refusal):
        handled(handler)
    handled(handler, order({"sku": "pen", "undeclared": 1}))


def test_del_removes_one(handled):
    def in_place(event):
        del event.value["channel"], event.value["lines"][0]["gift"]

    def before_a_copy(event):
        in_place(event)
        event.value = copy.deepcopy(event.value)

    def before_a_rebuild(event):
        in_place(event)
        event.value["lines"][0] = event.carry(event.value["lines"][0], {"sku": "pen"})
        event.value = {"id": "7", "lines": event.value["lines"]}

    def from_a_replacement(event):
        event.value = event.replace(event.value, lines=[event.replace(*event.value["lines"])])
        in_place(event)

    for handler in in_place, before_a_copy, before_a_rebuild, from_a_replacement:
        assert handled(handler) == order({"sku": "pen"})


def test_a_copy_may_change_one_or_lack_the_readers_own(handled):
    def edit(event):
        [line] = event.value["lines"]
        event.value = {"lines": [{k: "H" for k in line if k != "sku"}]}

    assert handled(edit) == {"lines": [{"gift": "H"}], "channel": "web"}


def test_each_branch_of_a_union_has_its_own(handled):
    def union(**more):
        card = record(kind={"const": "card"}, **more)
        return {"oneOf": [card, record(kind={"const": "cash"}, fee=TEXT)]}

    def rebuild(event):
        event.value = {"kind": event.value["kind"]}

    for kind, kept in ("card", {"fee": "1"}), ("cash", {}):
        out = handled(rebuild, {"kind": kind, "fee": "1"}, union(fee=TEXT), union())
        assert out == {"kind": kind, **kept}


def test_a_dict_in_an_instance_is_guarded_too(form):
    registry = Registry("memory://")
    cls = make_dataclass("Order", [("id", str), ("lines", list[dict[str, str]])])
    data = Serializer(registry, form(NEW), subject="s")(order(channel="web"))
    event = Deserializer(registry, form(OLD), into=cls).read(data)
    serialize, lines = Serializer(registry, form(OLD), subject="s"), event.value.lines
    old, lines[0] = lines[0], {"sku": "ink"}
    with pytest.raises(EncodeError, match="this is a new object"):
        serialize.forward(event)
    event.carry(old, lines[0])
    out = Deserializer(registry)(serialize.forward(event))
    assert out == order({"sku": "ink", "gift": "G"}, channel="web")


def test_assert_forwards_fails_where_they_would_be_lost(form):
    values = [order({"sku": "pen"})]
    for handler in rebuild_root, carry_line:
        assert_forwards(handler, form(OLD), values)
    for handler in rebuild_line, filter_root, filter_line, clear_line:
        with pytest.raises(AssertionError, match="Once a producer adds a field"):
            assert_forwards(handler, form(OLD), values)
