import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

from tests.serdes.formats.protobuf.helpers import Stream, generated, proto, schema, sized
from tests.serdes.formats.protobuf.test_reading import closed, one_field
from wiretag import Deserializer, EncodeError, Serializer

ORDER = "int32 id = 1; N main = 2; repeated N items = 3; {} message N {{ string sku = 1; {} }}"
OLD, NEW = proto(ORDER.format("", "")), proto(ORDER.format("string note = 4;", "int32 tax = 2;"))
WHOLE = {"id": 1, "main": {"sku": "m", "tax": 1}, "items": [{"sku": "a", "tax": 2}], "note": "n"}


def change(value, name, new):
    if isinstance(value, dict):
        value[name] = new
    else:
        value.ClearField(name)
        value.MergeFrom(type(value)(**{name: new}))


def test_a_plain_call_drops_what_is_unseen_and_forward_still_has_it(stream):
    relay = stream(NEW, OLD)
    event = relay.event(WHOLE)
    plain = Serializer(relay.registry, relay.reader)(event.value)
    assert plain[6:] == Stream(OLD).write({"id": 1, "main": {"sku": "m"}, "items": [{"sku": "a"}]})
    assert relay.relay.forward(event) == relay.serialize(WHOLE)


@pytest.mark.parametrize(
    ("writer", "reader", "written", "new", "forwarded"),
    [
        (one_field("int32"), one_field("sint64"), 5, -7, -7),
        (one_field("optional int32"), one_field("int32"), 0, 7, 7),
        (one_field("repeated int32"), one_field("optional int32"), [1], 7, [7]),
        (one_field("repeated int32"), one_field("optional int32"), [1], None, []),
        (one_field("repeated string"), one_field("string"), [""], "a", ["a"]),
        (one_field("int32"), one_field("optional int32"), 0, 7, 7),
        (one_field("double"), one_field("optional double"), 0.0, -0.0, -0.0),
        (one_field("string"), one_field("optional string"), "a", None, ""),
        (
            proto("oneof o { int32 x = 1; int32 y = 2; }"),
            proto("oneof o { int32 x = 1; }"),
            None,
            0,
            0,
        ),
    ],
    ids=lambda each: "" if "package" in str(each) else None,
)
def test_a_field_that_is_seen_differently(stream, writer, reader, written, new, forwarded):
    relay = stream(writer, reader)
    whole = {"y": 5} if written is None else {"x": written}
    event = relay.event(whole)
    assert relay.relay.forward(event) == relay.serialize(whole)
    change(event.value, "x", new)
    assert relay.forwarded(event) == relay.as_written(relay.serialize({"x": forwarded}))


@pytest.mark.parametrize(
    ("writer", "reader", "new"),
    [
        (one_field("int32"), one_field("int64"), 2**40),
        (one_field("int32"), one_field("repeated int32"), [1, 2]),
        (closed("optional E", "AB"), closed("optional E", "ABC"), "C"),
        (proto(""), one_field("int32"), 1),
    ],
    ids=["wider", "repeated", "symbol", "field"],
)
def test_an_edit_that_the_writer_cannot_hold_takes_another_schema(stream, writer, reader, new):
    relay = stream(writer, reader)
    event = relay.event({})
    change(event.value, "x", new)
    with pytest.raises(EncodeError) as caught:
        relay.relay.forward(event)
    assert caught.value.path == "x"
    sent = relay.as_written.read(Serializer(relay.registry, relay.reader).forward(event))
    assert (sent.writer, sent.value) == (relay.reader, {"x": new})


@pytest.mark.parametrize("tax", ["int64", "sint32"])
def test_a_later_version_holds_the_unseen_and_the_added(stream, tax):
    relay = stream(NEW, proto(ORDER.format("bool paid = 5;", "")))
    both = schema(proto(ORDER.format("string note = 4; bool paid = 5;", f"{tax} tax = 2;")))
    relay.registry.register("s", both)
    event = relay.event(WHOLE)
    change(event.value, "paid", True)
    if tax == "sint32" and not isinstance(event.value, dict):
        with pytest.raises(EncodeError, match="other types than in the writer's"):
            relay.relay.forward(event)
    else:
        assert relay.forwarded(event) == WHOLE | {"paid": True}


def test_a_new_item_needs_the_writers_required_fields(stream):
    old, new = (proto(f"repeated M all = 1; {x}", 2) for x in ("", "required int32 id = 2;"))
    relay = stream(new, old)
    event = relay.event({"id": 1})
    change(event.value, "all", [{}])
    with pytest.raises(EncodeError) as caught:
        relay.relay.forward(event)
    assert caught.value.path == "all[0].id"


def test_a_default_that_was_only_assumed_is_not_written(stream):
    relay = stream(proto("optional int32 x = 1 [default = 5];", 2))
    assert relay.relay.forward(relay.event({})) == relay.prefix


def test_fields_that_not_even_the_writer_declares_are_kept(stream):
    relay, body = stream(OLD), Stream(NEW).write(WHOLE)
    for each in (body, sized(9, b"top")):
        data = relay.prefix + each
        assert relay.relay.forward(relay.deserialize.read(data)) == data


def test_a_message_in_the_place_of_another_gets_its_fields_only_by_carry():
    relay = Stream(NEW, OLD, classes=True)
    event = relay.event(WHOLE)
    old = event.value.main
    event.value = relay.cls(id=2, main={"sku": "z"}, items=event.value.items)
    with pytest.raises(EncodeError, match=r"main: .* the old main is gone"):
        relay.forwarded(event)
    event.carry(old, event.value.main)
    assert relay.forwarded(event) == WHOLE | {"id": 2, "main": {"sku": "z", "tax": 1}}


def test_a_message_that_has_moved_leaves_nothing_behind():
    relay = Stream(NEW, OLD, classes=True)
    event = relay.event(WHOLE)
    event.value.items.append(event.value.main)
    event.value.main.CopyFrom(generated(OLD, "shop.M.N")(sku="z"))
    moved = {"main": {"sku": "z", "tax": 0}, "items": [*WHOLE["items"], WHOLE["main"]]}
    assert relay.forwarded(event) == WHOLE | moved


def test_carry_says_what_a_generated_message_stands_for():
    relay, item = Stream(NEW, OLD, classes=True), generated(OLD, "shop.M.N")
    event = relay.event(WHOLE)
    event.value.items.append(event.carry(event.value.items.pop(), item(sku="b")))
    event.value.main.CopyFrom(event.carry(None, item(sku="z")))
    edits = {"main": {"sku": "z"}, "items": [{"sku": "b", "tax": 2}]}
    assert relay.relay.forward(event) == relay.serialize(WHOLE | edits)


def test_a_copy_that_is_declared_new_gives_up_its_unknown_fields():
    relay = Stream(NEW, OLD, classes=True)
    event = relay.event(WHOLE)
    items = event.value.items
    items.extend([event.replace(items[0], sku="b"), items[0]])
    event.carry(None, items[2])
    assert [each["tax"] for each in relay.forwarded(event)["items"]] == [2, 2, 0]


def test_an_event_read_with_no_schema_is_forwarded_by_a_serializer_of_its_file():
    text = proto("", more="message N { int32 id = 1; }")
    relay = Stream(text, classes=True)
    data = Serializer(relay.registry, schema(text, "N"), subject="s")({"id": 1})
    assert relay.relay.forward(Deserializer(relay.registry).read(data)) == data


def test_generated_messages_that_were_rebuilt_get_their_unknown_fields_back():
    new, old = (
        proto("repeated I items = 1; map<string, I> named = 2;", more=f"message I {{ {fields} }}")
        for fields in ("string sku = 1; int32 tax = 2;", "string sku = 1;")
    )
    items = [{"sku": sku, "tax": tax} for sku, tax in [("a", 1), ("a", 0), ("b", 2), ("b", 3)]]
    value, relay = {"items": items, "named": {"k": items[0]}}, Stream(new, old, classes=True)
    event = relay.event(value)
    event.value = ParseDict(MessageToDict(event.value), relay.cls())
    assert relay.forwarded(event) == value
    del event.value.items[3]  # One of two that look alike.
    with pytest.raises(EncodeError, match="this is a new object"):
        relay.forwarded(event)

    event = relay.event(value)
    del event.value.items[0]
    assert relay.forwarded(event)["items"] == items[1:]
