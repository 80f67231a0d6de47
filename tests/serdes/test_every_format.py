"""The same uses in all formats."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serdes.versions import ASN1, FORMATS, NESTED, new_order, old_order, version
from wiretag import Deserializer, EncodeError, MessageContext, Registry, Serializer

IN, OUT = MessageContext("in"), MessageContext("out")

every_format = pytest.mark.parametrize("form", FORMATS)
with_lists = pytest.mark.parametrize("form", NESTED)


@pytest.fixture
def registry():
    return Registry("memory://")


def consumed(registry, form, value=None):
    data = Serializer(registry, version(form, 2))(value or new_order(form), IN)
    return Deserializer(registry, version(form, 1)).read(data)


def taxes(registry, form, event):
    data = Serializer(registry, version(form, 1)).forward(event, OUT)
    return [item.get("tax") or 0 for item in Deserializer(registry)(data)["items"]]


@every_format
@pytest.mark.parametrize(("present", "chosen"), [(1, 2), (2, 2), (3, 3)])
def test_an_edited_event_goes_to_another_registry(registry, form, present, chosen):
    event, target = consumed(registry, form), Registry("memory://")
    target.register("out-value", version(form, present))
    event.value["id"] = 8
    event.value.get("items", []).reverse()
    data = Serializer(target, version(form, 1), auto_register=present == 1).forward(event, OUT)
    out = Deserializer(target, version(form, 2)).read(data)
    assert out.writer == version(form, chosen)
    expected = new_order(form) | {"id": 8}
    expected.get("items", []).reverse()
    assert out.value == expected


@every_format
def test_unseen_fields_are_not_dropped_to_fit_a_subject(registry, form):
    registry.register("out-value", version(form, 1))
    serialize = Serializer(registry, version(form, 1), auto_register=False)
    with pytest.raises(EncodeError, match=r"currency, (items\[\]\.)?tax"):
        serialize.forward(consumed(registry, form), OUT)


@with_lists
@pytest.mark.parametrize("codec", [pickle, json])
def test_an_item_that_was_changed_in_another_process_is_not_taken_for_new(registry, form, codec):
    event = consumed(registry, form)
    old = event.value["items"][0]
    event.value = codec.loads(codec.dumps(event.value))
    assert taxes(registry, form, event) == [19, 25]
    items = event.value["items"]
    items[0]["sku"] = "nib"
    with pytest.raises(EncodeError, match=r"items\[0\]: this is a new object"):
        taxes(registry, form, event)
    event.carry(old, items[0])
    assert taxes(registry, form, event) == [19, 25]


@with_lists
def test_nor_is_one_whose_list_alone_made_the_trip(registry, form):
    event = consumed(registry, form)
    event.value["items"] = json.loads(json.dumps(event.value["items"]).replace("pen", "nib"))
    with pytest.raises(EncodeError, match="this is a new object"):
        taxes(registry, form, event)


@every_format
@pytest.mark.parametrize("codec", [pickle, json])
def test_the_event_itself_keeps_its_unseen_fields_wherever_it_was_changed(registry, form, codec):
    event = consumed(registry, form)
    event.value = codec.loads(codec.dumps(event.value)) | {"id": 8}
    data = Serializer(registry, version(form, 1)).forward(event, OUT)
    assert Deserializer(registry)(data) == new_order(form) | {"id": 8}


@with_lists
def test_a_list_can_be_given_all_new_items(registry, form):
    event = consumed(registry, form)
    event.value["items"] = [{"sku": "nib"}, {"sku": "pad"}]
    with pytest.raises(EncodeError, match="carry"):
        taxes(registry, form, event)
    event.carry(None, event.value["items"])
    assert taxes(registry, form, event) == [0, 0]


@pytest.mark.parametrize("form", ["protobuf", "thrift", "json", "xml", *ASN1])
def test_items_that_hide_nothing_need_no_tracing(registry, form):
    event = consumed(registry, form, old_order() | {"currency": "NOK"})
    event.value = {"id": 8, "items": [{"sku": "nib"}]}
    assert taxes(registry, form, event) == [0]


@every_format
def test_keys_tombstones_and_the_id_in_a_header(registry, form):
    schema = version(form, 2)
    serialize, deserialize = Serializer(registry, schema), Deserializer(registry, version(form, 1))
    data = serialize(new_order(form), MessageContext("in", "key"))
    end = 5 + len(schema.marker) * schema.marker_is_prefix
    ctx = MessageContext("out", "key", [("__key_schema_id", data[:end])])
    event = deserialize.read(data[end:], ctx)
    assert event.value == old_order(form)
    assert (serialize.forward(event, ctx), ctx.headers) == (data, [])
    assert sorted(registry.subjects()) == ["in-key", "out-key"]
    assert serialize.forward(deserialize.read(None, IN), OUT) is None


def test_threads_share_one_stream_of_mixed_formats(registry):
    old, new = ([version(form, n, form.title()) for form in FORMATS] for n in (1, 2))
    serialize, relay = Serializer(registry, new), Serializer(registry, old)
    deserialize, as_written = Deserializer(registry, old), Deserializer(registry)

    def relayed(number):
        form, name = FORMATS[number % len(FORMATS)], old[number % len(FORMATS)].name
        event = deserialize.read(serialize((name, new_order(form)), IN))
        event.value["id"] = number
        out = as_written.read(relay.forward(event, OUT))
        assert (out.name, out.value) == (name, new_order(form) | {"id": number})

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(relayed, range(200)))


DISTINCT = [form for form in FORMATS if form not in ASN1[1:]]


@pytest.mark.parametrize("form", DISTINCT)
def test_an_upgrade_can_change_the_format(registry, form):
    upgrades = {
        version(each, 1): lambda order: old_order(form) | {"id": order["id"] + 1}
        for each in DISTINCT
    }
    del upgrades[version(form, 1)]
    deserialize = Deserializer(registry, version(form, 1), upgrades=upgrades)
    for each in DISTINCT:
        data = Serializer(registry, version(each, 2), subject=each)(new_order(each))
        assert deserialize(data) == old_order(form) | {"id": 7 if each == form else 8}


WITHOUT_EXTRAS = """
import sys

class Absent:
    def find_spec(name, path, target):
        if name in ("google", "grpc_tools", "jsonschema_rs", "lark", "lxml", "msgspec"):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent)
from wiretag import Deserializer, MissingExtra, Registry

for message in sys.argv[2:]:
    try:
        print(Deserializer(Registry(sys.argv[1]))(bytes.fromhex(message))["id"])
    except MissingExtra as error:
        print(str(error).split()[-1])
"""


def test_a_missing_extra_is_named_and_is_no_fault_of_the_message(tmp_path):
    url = f"sqlite:///{tmp_path}/schemas.db"
    messages = [
        Serializer(Registry(url), version(form, 1), subject=form)(old_order(form)).hex()
        for form in FORMATS
    ]
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_EXTRAS, url, *messages])
    assert printed.decode().split() == [
        "7" if form in ("avro", *ASN1) else f"wiretag[{form}]" for form in FORMATS
    ]


@pytest.mark.parametrize("form", FORMATS)
def test_both_sides_can_tell_a_messages_writer_without_the_registry(form):
    registry, ctx = Registry("memory://", compatibility="NONE"), MessageContext("t")
    old, new = version(form, 1), version(form, 2)
    serialize, relay = Serializer(registry, new), Serializer(registry, old)
    deserialize = Deserializer(registry, old, fallback=len)
    data = serialize(new_order(form), ctx)
    event = deserialize.read(data, ctx)
    forwarded = relay.forward(event, MessageContext("other"))
    registry.close()
    expected = event.schema_id, new
    assert deserialize._writer_of(data[:-1], ctx) == expected
    assert serialize._written_with(data, "t", False) == expected
    assert relay._written_with(forwarded, "other", False) == expected
    assert deserialize._writer_of(b"{}", ctx) is deserialize._writer_of(None, ctx) is None
