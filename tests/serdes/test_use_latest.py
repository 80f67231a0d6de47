"""A serializer writes its values as the subject's latest version, or refuses them."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from tests.registry_client.schemas import record
from tests.serdes.formats.asn1.helpers import sequence
from tests.serdes.formats.protobuf.helpers import generated, proto, schema
from tests.serdes.formats.xml.helpers import attributes
from wiretag import (
    AsyncSerializer,
    Avro,
    Csv,
    Deserializer,
    EncodeError,
    JsonSchema,
    MessagePack,
    Registry,
    RegistryError,
    SchemaError,
    Serializer,
    Thrift,
)
from wiretag.transforms import Transform


@pytest.fixture
def registry():
    return Registry("memory://", compatibility="NONE")


@pytest.fixture
def written(registry):
    """The event that a reader of the latest version gets."""

    def written(own, latest, value, **options):
        schema_id = registry.register("s", latest)
        before = registry.history("s")
        data = Serializer(registry, own, subject="s", use_latest=True, **options)(value)
        event = Deserializer(registry, **options).read(data)
        assert (event.schema_id, registry.history("s")) == (schema_id, before)
        return event

    return written


def enum(*symbols):
    return {"type": "enum", "name": "E", "symbols": symbols, "default": "A"}


def timestamp(unit):
    return {"type": "long", "logicalType": f"timestamp-{unit}"}


def closed(kind, **properties):
    types = {name: {"type": each} for name, each in properties.items()}
    return kind({"title": "R", "properties": types, "additionalProperties": False})


def struct(fields):
    return Thrift(f"struct R {{ {fields} }}")


def message(fields, syntax=3):
    return schema(proto(fields, syntax))


RENAMED = Avro(
    {"type": "record", "name": "R", "fields": [{"name": "m", "type": "int", "aliases": ["n"]}]}
)
MOMENT = datetime(2026, 1, 1, microsecond=5, tzinfo=UTC)
N = {"n": 1}
HELD = {
    "added": (record("R", n="int"), record("R", m=("int", 7), n="int"), N, {"m": 7, "n": 1}),
    "widened": (record("R", n="int"), record("R", n="long"), N, N),
    "renamed": (record("R", n="int"), RENAMED, N, {"m": 1}),
    "removed and at its default": (record("R", n="int", m=("int", 7)), record("R", n="int"), N, N),
    "JSON": (closed(JsonSchema, n="integer", m="string"), closed(JsonSchema, n="number"), N, N),
    "MessagePack": (closed(MessagePack, n="integer"), closed(MessagePack, n="number"), N, N),
    "Thrift": (struct("1: i32 n, 2: optional i32 m"), struct("1: i32 n"), N, N),
    "Protobuf": (message("int32 n = 1; int32 m = 2;"), message("int64 n = 1;"), N, N),
    "CSV": (closed(Csv, m="string", n="integer"), closed(Csv, n="number", k="string"), N, N),
    "XML": (attributes(n="int", m="int"), attributes(n="long"), N, N),
    "ASN.1": (sequence("n INTEGER"), sequence("n INTEGER (0..7)", encoding="uper"), N, N),
    "another encoding": (message("int32 n = 1;"), message("sint32 n = 1;"), N, N),
}
REFUSED = {
    "removed": (record("R", n=("int", 7)), record("R"), N),
    "removed and None": (record("R", n=(["int", "null"], 7)), record("R"), {"n": None}),
    "required": (record("R"), record("R", n="int"), {}),
    "inexact": (record("R", n="long"), record("R", n="float"), {"n": 2**24 + 1}),
    "symbol": (record("R", n=enum("A", "B")), record("R", n=enum("A")), {"n": "B"}),
    "coarser": (*(record("R", n=timestamp(unit)) for unit in ("micros", "millis")), {"n": MOMENT}),
    "JSON": (closed(JsonSchema, n="integer"), closed(JsonSchema, n="string"), N),
    "Thrift": (struct("1: optional i32 n"), struct("2: optional i32 m"), N),
    "Protobuf": (message("int32 n = 1;"), message(""), N),
    "CSV": (closed(Csv, n="integer"), closed(Csv, n="string"), N),
    "XML": (attributes(n="int"), attributes(m="int"), N),
    "ASN.1": (sequence("n INTEGER"), sequence("n INTEGER (2..7)"), N),
    "narrower": (message("int64 n = 1;"), message("int32 n = 1;"), {"n": 2**40}),
    "renumbered": (message("int32 n = 1;"), message("int32 n = 2;"), N),
    "proto2 required": (message("", 2), message("required int32 n = 1;", 2), {}),
}  # fmt: skip


@pytest.mark.parametrize("change", HELD)
def test_a_value_goes_out_as_the_latest_version(written, change):
    own, latest, value, read = HELD[change]
    assert written(own, latest, value).value == read


@pytest.mark.parametrize("change", REFUSED)
def test_a_value_that_the_latest_version_would_lose_is_refused(written, change):
    with pytest.raises(EncodeError, match="version 1 of 's' cannot hold it") as caught:
        written(*REFUSED[change])
    assert caught.value.path == "n"


def test_a_json_property_that_the_latest_version_forbids_is_refused(written):
    with pytest.raises(EncodeError, match="cannot hold it"):
        written(closed(JsonSchema, n="integer"), closed(JsonSchema, m="integer"), N)


def test_an_instance(written):
    @dataclass
    class R:
        n: int

    assert written(R, record("R", n="long", m=("int", 7)), R(1)).value == {"n": 1, "m": 7}


def test_a_generated_message_gets_the_indexes_of_the_latest_version(written):
    cls = generated(proto("int32 n = 1; N inner = 2; message N { int32 gone = 1; }"))
    text = proto("int32 n = 1; N inner = 2; message N {}")
    latest = schema(text.replace("message M", "message First {} message M"))
    event = written(cls, latest, cls(n=1, inner={}))
    assert (event.name, event.value) == ("shop.M", {"n": 1, "inner": {}})
    with pytest.raises(EncodeError, match="dropped or changed"):
        written(cls, latest, cls(inner={"gone": 1}))


def test_a_schema_from_the_registry_takes_generated_messages(registry):
    cls = generated(proto("int32 n = 1; int32 gone = 2;"))
    serialize = Serializer(registry, message("int32 n = 1; int32 added = 3;"))
    assert serialize(cls(n=1)) == serialize(N)
    with pytest.raises(EncodeError, match="gone"):
        serialize(cls(gone=1))
    with pytest.raises(EncodeError):
        serialize(generated(proto("", more="message N { int32 n = 1; }"), "shop.N")(n=1))


def test_a_union_of_references_gets_the_branch_of_the_serializers_type(written):
    paid, lost = record("Paid", n="int"), record("Lost", n="int")
    either = Avro(["Paid", "Lost"], imports=[paid, lost])
    assert [written(each, either, N).name for each in (paid, lost)] == ["Paid", "Lost"]
    assert written([paid, lost], either, ("Lost", N)).name == "Lost"


def test_a_subject_that_lacks_the_type_fails_at_start_up(registry):
    serialize = Serializer(registry, record("R"), subject="s", use_latest=True)
    with pytest.raises(RegistryError, match="no subject 's'"):
        serialize.prepare()
    registry.register("s", record("Other"))
    with pytest.raises(SchemaError, match="version 1 of 's' is Avro Other, and has no Avro R"):
        serialize.prepare()


def test_on_an_event_loop(registry):
    registry.register("s", record("R", m=("int", 7), n="int"))
    serialize = AsyncSerializer(registry, record("R", n="int"), subject="s", use_latest=True)
    assert asyncio.run(serialize(N))[5:] == b"\x0e\x02"


class Reverse(Transform):
    def bind_field(self, field, record, context):
        return (lambda text: text[::-1],) * 2 if "PII" in field.tags else None


def test_a_tagged_field_is_transformed_or_not_written(registry, written):
    def person(tags, *more):
        name = {"name": "name", "type": "string", "confluent:tags": tags}
        return Avro({"type": "record", "name": "R", "fields": [*more, name]})

    own, age = person(["PII"]), {"name": "age", "type": "int", "default": 0}
    event = written(own, person(["PII"], age), {"name": "Ada"}, transforms=[Reverse()])
    assert event.value == {"age": 0, "name": "Ada"}
    serialize = Serializer(registry, own, subject="s", use_latest=True, transforms=[Reverse()])
    assert serialize({"name": "Ada"}).endswith(b"adA")
    with pytest.raises(SchemaError, match="no transform would encode name"):
        written(own, person([], age), {"name": "Ada"}, transforms=[Reverse()])
