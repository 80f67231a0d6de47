"""`transforms=`, on every path and in every format."""

import asyncio
import json
import re
import subprocess
import sys
import threading
import traceback
import zlib
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pytest
from google.protobuf.source_context_pb2 import SourceContext

from tests.serdes.formats.avro import generate as avro
from tests.serdes.formats.json_schema import generate as json_schema
from tests.serdes.formats.protobuf import generate as protobuf
from tests.serdes.formats.thrift import generate as thrift
from tests.serdes.support import PAID, REFUND, record
from tests.serdes.versions import FORMATS, new_order, old_order, order_of, version
from wiretag import (
    AsyncDeserializer,
    AsyncSerializer,
    Avro,
    Branch,
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    MessageContext,
    MessagePack,
    Protobuf,
    Registry,
    RuleError,
    SchemaError,
    Serializer,
    Thrift,
    limits,
)
from wiretag.adapters import pika
from wiretag.adapters.serde_arguments import never_waiting
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.transforms.fields import require_text_or_bytes
from wiretag.transforms import Transform

every_format = pytest.mark.parametrize("form", FORMATS)
ORDERS, RELAYED = MessageContext("orders"), MessageContext("relayed")
PII = {"confluent:tags": ["PII"]}
TEXT = {"type": "string"}


def hide(value):
    return f"#{value.encode().hex()}" if isinstance(value, str) else b"#" + value.hex().encode()


def show(value):
    if isinstance(value, str):
        return bytes.fromhex(value.removeprefix("#")).decode()
    return bytes.fromhex(value.decode().removeprefix("#"))


class Fields(Transform):
    """The fields with these names, and the tagged ones."""

    def __init__(self, *names, hooks=(hide, show)):
        self.names, self.hooks, self.bound = names, hooks, []

    def bind_field(self, field, record, context):
        self.bound.append((field.name, context.subject, threading.current_thread()))
        return self.hooks if field.name in self.names or "PII" in field.tags else None


class Body(Transform):
    def __init__(self, hooks=(hide, show)):
        self.hooks = hooks

    def bind_body(self, context):
        return self.hooks


SECRET = Fields("sku", "currency")
each_kind = pytest.mark.parametrize(
    "transforms", [[SECRET], [Body()], [Body(), SECRET]], ids=["fields", "body", "both"]
)


@dataclass
class Item:
    sku: str


@dataclass
class Order:
    id: int
    items: list[Item]


@pytest.fixture
def registry():
    return Registry("memory://", compatibility="NONE")


def is_hidden(data):
    return not any(each in data for each in (b"pen", b"ink", b"NOK"))


def tagged(name, **fields):
    """An Avro record, in which the fields that start with `secret` are tagged."""
    listed = [
        {"name": each, "type": kind} | (PII if each.startswith("secret") else {})
        for each, kind in fields.items()
    ]
    return {"type": "record", "name": name, "fields": listed}


def round_trip(registry, schema, value, *transforms):
    """The value that a reader without the transforms gets."""
    transforms = transforms or [Fields()]
    data = Serializer(registry, schema, subject="s", transforms=transforms)(value)
    plain = Deserializer(registry)(Serializer(registry, schema, subject="s")(value))
    assert Deserializer(registry, transforms=transforms)(data) == plain
    return json.loads(data[5:]) if schema.self_describing else Deserializer(registry)(data)


@every_format
@each_kind
def test_any_version_reads_what_any_other_wrote(registry, form, transforms):
    for written, value in (1, old_order(form)), (2, new_order(form)):
        plain = Serializer(registry, version(form, written))(value, ORDERS)
        data = Serializer(registry, version(form, written), transforms=transforms)(value, ORDERS)
        assert is_hidden(data)
        assert value == (old_order(form) if written == 1 else new_order(form))
        for reader in version(form, 1), version(form, 2), version(form, 3), None:
            expected = Deserializer(registry, reader).read(plain, ORDERS)
            deserialize = Deserializer(registry, reader, transforms=transforms)
            event = deserialize.read(data, ORDERS)
            assert deserialize(data, ORDERS) == event.value == expected.value
            assert (event.unseen, event.schema_id) == (expected.unseen, expected.schema_id)


@every_format
def test_only_the_chosen_fields_change(registry, form):
    data = Serializer(registry, version(form, 2), transforms=[Fields("sku")])(new_order(form))
    items = [{"sku": hide("pen"), "tax": 19}, {"sku": hide("ink"), "tax": 25}]
    assert Deserializer(registry)(data) == order_of(form, items, currency="NOK")


@every_format
@each_kind
@pytest.mark.parametrize("is_typed", [False, True])
def test_forward_encodes_what_it_cannot_see(registry, form, transforms, is_typed):
    into = (Item if form == "csv" else Order) if is_typed else None
    data = Serializer(registry, version(form, 2), transforms=transforms)(new_order(form), ORDERS)
    relay = Serializer(registry, version(form, 1), transforms=transforms)
    read = Deserializer(registry, version(form, 1), into=into, transforms=transforms).read
    for _ in range(2):  # The second time, the subject has the writer's schema.
        event = read(data, ORDERS)
        expected = new_order(form)
        for order in vars(event.value) if into else event.value, expected:
            (order["items"].reverse() if form != "csv" else order.update(sku="ink"))
        forwarded = relay.forward(event, RELAYED)
        assert is_hidden(forwarded)
        assert Deserializer(registry, transforms=transforms)(forwarded, RELAYED) == expected


@every_format
@each_kind
def test_forward_encodes_under_another_version(registry, form, transforms):
    schema_id = registry.register("relayed-value", version(form, 3))
    data = Serializer(registry, version(form, 2))(new_order(form), ORDERS)
    relay = Serializer(registry, version(form, 1), auto_register=False, transforms=transforms)
    forwarded = relay.forward(Deserializer(registry, version(form, 1)).read(data), RELAYED)
    event = Deserializer(registry, version(form, 2), transforms=transforms).read(forwarded)
    assert is_hidden(forwarded)
    assert (event.schema_id, event.value) == (schema_id, new_order(form))


@every_format
@each_kind
def test_instances(registry, form, transforms):
    order, schema = Item("pen") if form == "csv" else Order(7, [Item("pen")]), version(form, 1)
    data = Serializer(registry, schema, transforms=transforms)(order)
    assert is_hidden(data)
    assert Deserializer(registry, schema, into=type(order), transforms=transforms)(data) == order


@every_format
@each_kind
def test_the_async_classes(registry, form, transforms):
    async def relayed():
        serialize = AsyncSerializer(registry, version(form, 2), transforms=transforms)
        deserialize = AsyncDeserializer(registry, version(form, 1), transforms=transforms)
        data = await serialize(new_order(form), ORDERS)
        assert await deserialize(data, ORDERS) == old_order(form)
        return data, await serialize.forward(await deserialize.read(data, ORDERS), RELAYED)

    data, forwarded = asyncio.run(relayed())
    assert is_hidden(data)
    assert forwarded == data


def test_binding_happens_once_for_each_subject_and_off_the_loop(registry):
    transform = Fields("reason")

    async def use():
        serialize = AsyncSerializer(registry, REFUND, transforms=[transform])
        deserialize = AsyncDeserializer(registry, REFUND, transforms=[transform])
        for ctx in [ORDERS, RELAYED] * 3:
            await deserialize(await serialize({"id": 1, "reason": "late"}, ctx), ctx)

    asyncio.run(use())
    subjects = [subject for name, subject, _ in transform.bound if name == "reason"]
    assert subjects == ["orders-value"] * 2 + ["relayed-value"] * 2
    assert threading.current_thread() not in [thread for *_, thread in transform.bound]


@every_format
@each_kind
def test_an_id_in_a_header(registry, form, transforms):
    schema = version(form, 1)
    data = Serializer(registry, schema, transforms=transforms)(old_order(form))
    end = 5 + len(schema.marker)
    ctx = MessageContext("orders", "value", {"__value_schema_id": data[:end]})
    assert Deserializer(registry, transforms=transforms)(data[end:], ctx) == old_order(form)


def test_transforms_are_undone_in_reverse(registry):
    def adding(mark):
        return Fields("reason", hooks=(lambda v: v + mark, lambda v: v.removesuffix(mark)))

    value = {"id": 1, "reason": "r"}
    assert round_trip(registry, REFUND, value, adding("1"), adding("2"))["reason"] == "r12"
    transforms = [Body((zlib.compress, zlib.decompress)), Body(), adding("1")]
    data = Serializer(registry, REFUND, transforms=transforms)(value)
    assert zlib.decompress(show(data[5:])) == b"\2\4r1"
    assert Deserializer(registry, transforms=transforms)(data) == value


def test_an_upgrade_is_given_the_decoded_value(registry):
    transforms = [Fields("reason")]
    data = Serializer(registry, REFUND, transforms=transforms)({"id": 1, "reason": "late"})
    new = record("Refund", reason="string")
    upgrades = {REFUND: lambda old: {"reason": old["reason"].upper()}}
    event = Deserializer(registry, new, upgrades=upgrades, transforms=transforms).read(data)
    assert event.value == {"reason": "LATE"}
    assert b"LATE" not in Serializer(registry, new, transforms=transforms).forward(event)
    with pytest.raises(EncodeError, match="decoded reason"):
        Serializer(registry, new).forward(event)


# Where the fields are


def test_avro_unions_lists_maps_and_recursion(registry):
    twin = tagged("Twin", secret_a="string") | {"fields": [{"name": "secret_a", **TEXT}]}
    kinds = [tagged("A", secret_a="string"), twin, tagged("B", secret_b="bytes")]
    schema = tagged(
        "Node",
        secrets={"type": "map", "values": {"type": "array", "items": ["null", "string"]}},
        kinds={"type": "array", "items": kinds},
        mixed={"type": "array", "items": ["B", {"type": "map", "values": "B"}]},
        next=["null", "Node"],
    )

    def node(change, following):
        b = {"secret_b": change(b"b")}
        return {
            "secrets": {"key": [change(""), None]},
            "kinds": [Branch("A", {"secret_a": change("a")}), Branch("Twin", {"secret_a": "t"}), b],
            "mixed": [Branch("B", b), Branch("map", {"secret_b": b})],
            "next": following,
        }

    def as_it_is(value):
        return value

    stored = round_trip(registry, Avro(schema), node(as_it_is, node(as_it_is, None)))
    assert stored == node(hide, node(hide, None))


def random_schema(form, seed):
    if form == "avro":
        return Avro((generator := avro.Generator(seed)).text(generator.schema()))
    if form == "protobuf":
        return Protobuf(protobuf.text(protobuf.Generator(seed).file()))
    if form == "thrift":
        return thrift.schema(thrift.Generator(seed).root())
    return (JsonSchema if form == "json" else MessagePack)(json_schema.Events(seed).record(0))


@every_format
def test_values_of_random_schemas_come_back_unchanged(registry, form):
    def reverse(value):  # It keeps the length of a fixed.
        return value[::-1]

    class AllText(Transform):
        def bind_field(self, field, record, context):
            try:
                require_text_or_bytes(field)
            except SchemaError:
                return None
            return (reverse, reverse) if form == "avro" else (hide, show)

    as_written, refusals = Deserializer(registry), []
    deserialize = Deserializer(registry, transforms=[AllText()])
    for seed in range(30):
        schema, random = random_schema(form, seed), Random(seed)
        plain = Serializer(registry, schema, subject=str(seed))
        serialize = Serializer(registry, schema, subject=str(seed), transforms=[AllText()])
        try:
            serialize.prepare()
        except SchemaError as refusal:  # A JSON union's name is text in only one of its branches.
            refusals.append(str(refusal))
            continue
        for value in (schema.sample(random) for _ in range(10)):
            assert same(deserialize(serialize(value)), as_written(plain(value))), seed
    assert all("only some branches" in each for each in refusals)
    assert len(refusals) <= (12 if schema.self_describing else 0)


@pytest.mark.parametrize("transforms", [[Fields("reason")], [Body()]], ids=["fields", "body"])
def test_an_avro_union_of_event_types(registry, transforms):
    union = Avro([json.loads(each.text) for each in (PAID, REFUND)])
    serialize = Serializer(registry, union, transforms=transforms)
    deserialize = Deserializer(registry, [PAID, REFUND], transforms=transforms)
    relay = Serializer(registry, [PAID, REFUND], transforms=transforms)
    for name, value in [("Paid", {"id": 1}), ("Refund", {"id": 2, "reason": "late"})] * 2:
        event = deserialize.read(data := serialize((name, value), ORDERS), ORDERS)
        assert (event.name, event.value) == (f"shop.{name}", value)
        assert b"late" not in data
        assert relay.forward(event, RELAYED) == data


def test_protobuf_tags_presence_and_maps(registry):
    tag = '[(confluent.field_meta).tags = "PII"]'
    schema = Protobuf(
        f"""syntax = "proto3"; import "confluent/meta.proto";
        message First {{}}
        message User {{ string empty = 1 {tag}; optional string unset = 2 {tag};
            map<int32, bytes> keys = 3 {tag}; map<string, User> friends = 4; }}""",
        "User",
    )
    stored = round_trip(registry, schema, {"keys": {1: b"k"}, "friends": {"f": {}}})
    friend = {"empty": hide(""), "unset": None, "keys": {}, "friends": {}}
    assert stored == friend | {"keys": {1: hide(b"k")}, "friends": {"f": friend}}


def test_a_generated_class_and_its_unknown_fields(registry):
    transforms, unknown = [Fields("file_name")], b"\x78\x05"
    serialize = Serializer(registry, SourceContext, transforms=transforms)
    read = Deserializer(registry, SourceContext, transforms=transforms).read
    data = serialize(SourceContext(file_name="secret"))
    event = read(data + unknown)
    assert b"secret" not in data
    assert event.value.file_name == "secret"
    assert serialize.forward(event) == data + unknown


def test_thrift_sets_unions_and_defaults(registry):
    schema = Thrift("""union Contact { 1: string email 2: i32 room }
        struct User { 1: set<string> names 2: Contact contact 3: string city = "Oslo" }""")
    value = {"names": {"a"}, "contact": {"email": "e"}}
    stored = round_trip(registry, schema, value, Fields("names", "email", "city"))
    assert stored == {"names": {hide("a")}, "contact": {"email": hide("e")}, "city": hide("Oslo")}


def test_json_constraints_hold_for_the_plaintext_and_numbers_keep_their_digits(registry):
    email = TEXT | PII | {"format": "email", "maxLength": 6}
    schema = JsonSchema({"title": "User", "type": "object", "properties": {"email": email}})
    assert round_trip(registry, schema, {"email": "a@b.no"}) == {"email": hide("a@b.no")}
    serialize = Serializer(registry, schema, transforms=[Fields()])
    with pytest.raises(EncodeError, match="email"):
        serialize({"email": "nobody"})
    data = serialize({})[:5] + b'{"email":"#61","sum":0.10000000000000000001}'
    assert serialize.forward(Deserializer(registry, transforms=[Fields()]).read(data)) == data


def json_object(**properties):
    return {"type": "object", "properties": properties}


def test_json_unions_whose_branches_share_a_name(registry):
    def event(kind, data):
        return json_object(kind={"const": kind}, data=data)

    branches = [event("a", json_object(email=TEXT | PII)), event("b", json_object(note=TEXT))]
    schema = JsonSchema({"oneOf": branches})
    stored = round_trip(registry, schema, {"kind": "a", "data": {"email": "e"}})
    assert stored == {"kind": "a", "data": {"email": hide("e")}}


HOLDER = json_object(email=TEXT | PII)
TO_A = {"$ref": "#/properties/a"}


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        (Avro(tagged("A", secret="int")), "other values than strings and bytes"),
        (Avro(tagged("A", secret=["string", "long"])), "other values than strings and bytes"),
        (Avro(tagged("A", secret=tagged("B", x="string"))), "other values than strings and bytes"),
        (JsonSchema(json_object(email=PII)), "other values than strings and bytes"),
        (JsonSchema({"anyOf": [HOLDER, json_object(email=TEXT)]}), "only some branches"),
        (JsonSchema(json_object(a={"type": "array", "items": TEXT | PII})), "cannot find it"),
        (JsonSchema(json_object(a={"type": "array", "items": [HOLDER]})), "cannot find it"),
        (JsonSchema(json_object(a=TEXT) | {"additionalProperties": HOLDER}), "cannot find it"),
        (JsonSchema({"type": "object", "patternProperties": {"^a": HOLDER}}), "cannot find it"),
        (JsonSchema(json_object(a=TEXT) | {"if": HOLDER}), "cannot find it"),
        (JsonSchema(json_object(a=TEXT) | {"dependentSchemas": {"a": HOLDER}}), "a later draft"),
        (JsonSchema(json_object(a=json_object(b=TEXT), c=HOLDER | TO_A)), "a later draft"),
        (JsonSchema(json_object(a=HOLDER) | {"unevaluatedProperties": TO_A}), "a later draft"),
    ],
)
def test_a_field_that_would_stay_in_the_clear_is_refused_before_registering(
    registry, schema, problem
):
    with pytest.raises(SchemaError, match=problem):
        Serializer(registry, schema, transforms=[Fields()]).prepare("orders")
    assert registry.subjects() == []


# What forward refuses


@every_format
@each_kind
def test_forward_does_not_send_on_what_was_decoded(registry, form, transforms):
    data = Serializer(registry, version(form, 2), transforms=transforms)(new_order(form), ORDERS)
    event = Deserializer(registry, version(form, 1), transforms=transforms).read(data, ORDERS)
    with pytest.raises(EncodeError, match="transforms="):
        Serializer(registry, version(form, 1)).forward(event, RELAYED)
    with pytest.raises(EncodeError, match=r"no transform would encode .*(currency|the body)"):
        Serializer(registry, version(form, 1), transforms=[Fields("sku")]).forward(event, RELAYED)
    assert registry.subjects() == ["orders-value"]


def test_forward_passes_over_a_version_that_lacks_the_tag(registry):
    secret = Avro(tagged("User", secret="string"))
    untagged = Avro(json.loads(secret.text) | {"fields": [{"name": "secret", **TEXT}]})
    registry.register("relayed-value", untagged)
    relay = Serializer(registry, secret, transforms=[Fields()])
    read = Deserializer(registry, secret, transforms=[Fields()]).read
    for writer in secret, untagged:
        data = Serializer(registry, writer, transforms=[Fields()])({"secret": "s"}, ORDERS)
        forwarded = relay.forward(read(data, ORDERS), RELAYED)
        assert Deserializer(registry)(forwarded) == {"secret": hide("s")}


def test_forward_keeps_an_older_version_that_has_no_place_for_the_field(registry):
    data = Serializer(registry, version("avro", 1), transforms=[SECRET])(old_order(), ORDERS)
    event = Deserializer(registry, version("avro", 2), transforms=[SECRET]).read(data, ORDERS)
    relay = Serializer(registry, version("avro", 2), transforms=[SECRET])
    assert relay.forward(event, RELAYED) == data


def test_forward_does_not_add_a_secret_to_an_older_open_object(registry):
    old, new = (JsonSchema({"title": "User", **each}) for each in (json_object(), HOLDER))
    event = Deserializer(registry, new).read(Serializer(registry, old)({}, ORDERS))
    event.value["email"] = "e"
    forwarded = Serializer(registry, new, transforms=[Fields()]).forward(event, ORDERS)
    assert json.loads(forwarded[5:]) == {"email": hide("e")}


# Failures


@every_format
def test_a_hooks_error_names_the_field_and_hides_its_text(registry, form):
    def failing(value):
        raise ValueError(value)

    transforms = [Fields("sku", hooks=(failing, failing))]
    order = order_of(form, [{"sku": "plain" + "text"}])
    with pytest.raises(EncodeError) as writing:
        Serializer(registry, version(form, 1), transforms=transforms)(order)
    data = Serializer(registry, version(form, 1))(order)
    with pytest.raises(DecodeError) as reading:
        Deserializer(registry, transforms=transforms)(data)
    assert reading.value.schema_id == int.from_bytes(data[1:5])
    for error in writing.value, reading.value:
        assert error.located == f"{'items[0].' * (form != 'csv')}sku: a transform raised ValueError"
        assert "plaintext" not in "".join(traceback.format_exception(error))


@every_format
@each_kind
def test_damage_is_a_decode_error(registry, form, transforms):
    data = Serializer(registry, version(form, 2), transforms=transforms)(new_order(form))
    deserialize = Deserializer(registry, transforms=transforms)
    # UPER's text need not start on a byte, so there it is left untransformed instead.
    plain = Serializer(registry, version(form, 2))(new_order(form))
    for damaged in data[:-1], plain if form == "uper" else data.replace(b"#", b"?"):
        with pytest.raises(DecodeError):
            deserialize(damaged)


@pytest.mark.parametrize("kind", [Body, lambda hooks: Fields("reason", hooks=hooks)])
def test_a_rule_error_passes_and_a_wrong_result_does_not(registry, kind):
    def no_key(value):
        raise RuleError("no key")

    refund = {"id": 1, "reason": "late"}
    with pytest.raises(RuleError):
        Deserializer(registry, transforms=[kind((hide, no_key))])(
            Serializer(registry, REFUND)(refund)
        )
    with pytest.raises(EncodeError, match="a transform returned NoneType"):
        Serializer(registry, REFUND, transforms=[kind((lambda _: None, show))])(refund)


def test_the_size_limit_holds_on_both_sides_of_a_transform(registry, monkeypatch):
    refund, packing = {"id": 1, "reason": "x" * 900}, [Body((zlib.compress, zlib.decompress))]
    packed = Serializer(registry, REFUND, transforms=packing)(refund | {"reason": "x" * 2000})
    monkeypatch.setattr(limits, "message_bytes", 1000)
    with pytest.raises(EncodeError, match="message_bytes"):
        Serializer(registry, REFUND, transforms=[Body()])(refund)
    with pytest.raises(DecodeError, match="message_bytes"):
        Deserializer(registry, transforms=packing)(packed)


def test_a_transform_that_would_do_nothing_is_refused(registry):
    class Misspelt(Transform):
        def bind_fields(self, field, record, context):
            return hide, show

    for given in Misspelt(), Body, hide:
        for serde in Serializer, Deserializer:
            with pytest.raises(TypeError, match="bind_field or bind_body"):
                serde(registry, PAID, transforms=[given])


def test_an_override_is_not_bypassed(registry):
    class Encrypting:
        def __call__(self, given, ctx=None):
            return super().__call__(given, ctx)

    def overriding(base):
        return type("Custom", (Encrypting, base), {})(registry, PAID)

    data = overriding(Serializer)({"id": 1})
    event = Deserializer(registry).read(data)
    for bypass in [
        lambda: overriding(Serializer).forward(event),
        lambda: overriding(AsyncSerializer).forward(event),
        lambda: never_waiting(overriding(Serializer)).forward(event),
        lambda: never_waiting(overriding(AsyncSerializer)),
        lambda: overriding(Deserializer).read(data),
        lambda: overriding(AsyncDeserializer).read(data),
        lambda: never_waiting(overriding(AsyncDeserializer)),
    ]:
        with pytest.raises(TypeError, match=r"Custom overrides __call__.*transforms="):
            bypass()

    class Thorough(Serializer):
        def __call__(self, value, ctx=None):
            return super().__call__(value, ctx) + b"!"

        def forward(self, event, ctx=None):
            return super().forward(event, ctx) + b"!"

    assert Thorough(registry, PAID).forward(event) == data + b"!"


def test_the_schema_header_of_an_encoded_union(registry):
    union, transforms = Avro([json.loads(each.text) for each in (PAID, REFUND)]), [Body()]
    serialize = Serializer(registry, union, subject="s", transforms=transforms)
    body, properties = pika.message(serialize, {"id": 1})
    deserialize = Deserializer(registry, transforms=transforms)
    assert pika.read(deserialize, properties, body).value == {"id": 1}


def test_the_manuals_example_prints_what_it_says():
    page = (Path(__file__).parents[2] / "docs/serializers.md").read_text("utf-8")
    [code] = [each for each in re.findall(r"(?s)```python\n(.*?)```", page) if "Transform" in each]
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
