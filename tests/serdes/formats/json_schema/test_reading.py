import threading
import traceback

import pytest

from tests.serdes.formats.json_schema.helpers import (
    DRAFT_2020,
    INT,
    NULL,
    NUMBER,
    TEXT,
    Stream,
    array,
    closed,
    default,
    mapping,
    nested,
    record,
    ref,
)
from wiretag import (
    DecodeError,
    Deserializer,
    JsonSchema,
    MessagePack,
    Registry,
    Serializer,
    UnknownType,
    limits,
)

TAGS = default(array(TEXT), ["new"])


def refusal(stream, value):
    with pytest.raises(DecodeError) as caught:
        stream.read(value)
    return caught.value


def test_defaults_are_filled_at_any_depth_and_never_shared(stream):
    line = record(tags=TAGS)
    reader = record(
        lines=array(line),
        by_name=mapping(line),
        pair={"items": [INT, line]},
        maybe={"anyOf": [NULL, line]},
        options=default(line, {}),
        patterned={"patternProperties": {"^x-": line}},
    )
    value = {"lines": [{}, {}], "by_name": {"k": {}}, "pair": [1, {}, {}], "maybe": {}}
    pair, filled = stream({}, reader), {"tags": ["new"]}
    first = pair.read(value | {"patterned": {"x-a": {}, "b": {}}})
    assert first == {
        "lines": [filled, filled],
        "by_name": {"k": filled},
        "pair": [1, filled, {}],
        "maybe": filled,
        "options": filled,
        "patterned": {"x-a": filled, "b": {}},
    }
    first["lines"][0]["tags"].clear()
    first["options"]["tags"].clear()
    assert first["lines"][1] == pair.read(value)["options"] == filled


def test_defaults_are_found_through_references_and_all_of(stream):
    definitions = {"base": record(a=default(INT, 1)), "count": default(INT, 2)}
    own = record(b=ref("count"), c=default(ref("count"), 3), next={"$ref": "#"})
    event = stream(record(), {"allOf": [ref("base"), own], "definitions": definitions}).event(
        {"next": {"b": 0}}
    )
    assert event.value == {"a": 1, "b": 2, "c": 3, "next": {"a": 1, "b": 0, "c": 3}}
    assert {"a", "b", "c"} <= set(event.defaulted)


def test_a_default_that_would_break_the_schema_is_not_filled(stream):
    assert stream(record(a=default(TEXT, None))).read({}) == {}
    either = record("c", a=default(INT, 1), b=INT, c=default(INT, 3)) | {"maxProperties": 2}
    assert stream(either).read({"b": 2}) == {"b": 2, "c": 3}


def test_defaults_inside_defaults_are_bounded(stream, monkeypatch):
    monkeypatch.setattr(limits, "decoded_bytes", 100_000)
    levels = {str(n): record(**dict.fromkeys("ab", default(ref(n + 1), {}))) for n in range(40)}
    schema = {"allOf": [ref(0)], "definitions": levels | {"40": {}}}
    assert "limits.decoded_bytes" in refusal(stream(schema), {}).reason


@pytest.mark.parametrize("keyword", ["additionalProperties", "unevaluatedProperties"])
def test_a_closed_reader_leaves_out_a_newer_writers_properties(stream, keyword):
    def order(line, **more):
        lines = array(record(sku=TEXT, **line) | {keyword: False})
        return record(lines=lines, **more) | {keyword: False} | DRAFT_2020

    pair = stream(order({"tax": INT}, note=TEXT), order({}, source=default(TEXT, "web")))
    event = pair.event({"note": "a", "lines": [{"tax": 1, "sku": "b"}]})
    assert event.value == {"lines": [{"sku": "b"}], "source": "web"}
    assert (event.unseen, event.defaulted) == (("note", "lines[].tax"), ("source",))
    assert refusal(pair, {"lines": [{"sku": "b", "neither": 1}]}).path == "lines[0][]"


def test_an_open_reader_keeps_them(stream):
    event = stream(record(a=INT, b=INT), record(a=INT)).event({"a": 1, "b": 2})
    assert (event.value, event.unseen) == ({"a": 1, "b": 2}, ())


def test_what_an_open_writer_did_not_declare_is_unseen_in_the_events_that_have_it(stream):
    pair = stream(record(lines=array(record(a=INT))), record(lines=array(closed(a=INT))))
    event = pair.event({"lines": [{"a": 1, "extra": 2}]})
    assert (event.value, event.unseen) == ({"lines": [{"a": 1}]}, ("lines[].extra",))
    assert pair.event({"lines": [{"a": 1}]}).unseen == ()


@pytest.mark.parametrize("paid", [closed, record])
def test_a_new_branch_is_not_read_as_an_old_one_that_it_looks_like(stream, paid):
    new = {
        "Paid": closed("id", id=INT, note=TEXT),
        "Cancelled": closed("id", "by", id=INT, by=TEXT),
    }
    pair = stream(
        {"anyOf": [ref("Cancelled"), ref("Paid")], "definitions": new},
        {"anyOf": [ref("Paid")], "definitions": {"Paid": paid("id", id=INT, tags=TAGS)}},
    )
    assert pair.read({"id": 1, "note": "a"})["tags"] == ["new"]
    assert "Cancelled" in refusal(pair, {"id": 1, "by": "me"}).reason


def test_a_value_that_breaks_the_readers_schema_is_refused_without_being_shown(stream):
    pair, secret = stream({}, record("id", id=INT, lines=array(INT))), "hunter" + "2"
    error = refusal(pair, {"id": 1, "lines": [1, secret]})
    assert error.located == "lines[1]: expected integer, got str"
    assert error.schema_id == int.from_bytes(pair.prefix)
    assert secret not in "".join(traceback.format_exception(error))
    assert refusal(pair, {}).located == "id: it is required"


def test_a_format_is_not_held_against_a_message(stream):
    naive = "2026-01-02T03:04:05"
    assert stream(TEXT | {"format": "date-time"}).read(naive) == naive


def test_a_number_is_read_as_an_integer_if_it_is_exactly_one(stream):
    pair = stream(array(NUMBER), array(INT))
    assert repr(pair.read([5, 5.0, 2**64 - 1])) == repr([5, 5, 2**64 - 1])
    assert refusal(pair, [5.5]).path == "[0]"
    if pair.form is JsonSchema:
        assert pair.read(b"[9007199254740993.0, 1e23]") == [2**53 + 1, 10**23]
        assert refusal(pair, b"[1.0000000000000000001]").path == "[0]"
    else:
        assert refusal(pair, [2.0**53]).path == "[0]"


def test_one_branchs_types_are_not_held_against_another(stream):
    union = {"oneOf": [record(tag={"const": "a"}, n=INT), record(tag={"const": "b"})]}
    read = stream(array(union)).read([{"tag": "a", "n": 2.0}, {"tag": "b", "n": 1e20}])
    assert [repr(each["n"]) for each in read] == ["2", "1e+20"]


def test_json_integers_are_exact():
    pair = Stream(JsonSchema, INT | {"maximum": 10**1000})
    assert pair.read(2**64 + 1) == 2**64 + 1
    assert pair.read(10**1000 - 1) == 10**1000 - 1
    assert "at most" in refusal(pair, 10**1000 + 1).reason
    assert "4300" in refusal(pair, b"7" * 5_000_000).reason


@pytest.mark.parametrize(
    "body", [b"", b"{", b"1 1", b"NaN", b"1e400", b'"\xff"', b'"\\ud800"', b"{'a': 1}", b"[1,]"]
)
def test_what_is_not_json_is_refused(body):
    refusal(Stream(JsonSchema, {}), body)


def test_nesting_is_bounded_before_the_library_recurses(stream, form):
    pair, errors = stream({"items": {"$ref": "#"}}), []
    assert pair.read(nested(100)) == nested(100)
    assert pair.read(['\\"[{' * 200, [[]] * 200])[1] == [[]] * 200
    assert "limits.depth" in refusal(pair, nested(101)).reason

    endless = (b"\x91" if form is MessagePack else b"[") * 1_000_000
    usual = threading.stack_size(256 * 1024)
    thread = threading.Thread(target=lambda: errors.append(refusal(pair, endless)))
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert "limits.depth" in errors[0].reason


def test_a_reader_with_no_schema_reads_as_written(stream):
    pair = stream(record(id=INT, tags=TAGS) | {"title": "Order"})
    event = Deserializer(pair.registry).read(pair.serialize({"id": 1}))
    assert (event.value, event.name) == ({"id": 1, "tags": ["new"]}, "Order")
    assert type(event.writer) is pair.form


@pytest.mark.parametrize(
    ("writer", "reader", "is_same"),
    [
        ({"title": "Refund"}, {"title": "Order"}, False),
        ({"title": "user.created"}, {"title": "order.created"}, False),
        ({"title": "IPv4"}, {"title": "IPv6"}, False),
        ({"title": "OrderPlacedV2"}, {"title": "Order placed (v1.1)"}, True),
        ({"title": "Purchase", "aliases": ["Order"]}, {"title": "Order"}, True),
        ({"title": "Order"}, {"title": "Purchase", "aliases": ["Order"]}, True),
        ({}, {"title": "Order"}, True),
        ({"title": "Order"}, {}, True),
    ],
)
def test_the_title_says_which_type_an_event_is(stream, writer, reader, is_same):
    pair = stream(writer, reader)
    if is_same:
        assert pair.read({"id": 1}) == {"id": 1}
    else:
        error = refusal(pair, {"id": 1})
        assert isinstance(error, UnknownType)
        assert writer["title"] in error.reason
        assert reader["title"] in error.reason


def test_an_untitled_event_is_not_guessed_among_several_types(form):
    registry = Registry("memory://")
    message = Serializer(registry, form(record()), subject="s")({})
    with pytest.raises(UnknownType):
        Deserializer(registry, [form({"title": "Paid"}), form({"title": "Refund"})])(message)


def test_the_two_encodings_are_not_mistaken_for_each_other():
    registry = Registry("memory://")
    message = Serializer(registry, MessagePack(INT), subject="s")(49)  # "1", to JSON
    with pytest.raises(UnknownType):
        Deserializer(registry, JsonSchema(INT))(message)
