"""A message is read as its own type, or not at all."""

import json
from dataclasses import dataclass

import pytest

from wiretag import (
    Asn1,
    Avro,
    Csv,
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    MessageContext,
    MessagePack,
    Protobuf,
    Registry,
    Serializer,
    Thrift,
    UnknownType,
    Xml,
)

ROW = {"id": 1}


def avro(space, **more):
    fields = [{"name": "id", "type": "long"}]
    return Avro(
        {"type": "record", "name": "Envelope", "namespace": space, "fields": fields, **more}
    )


def thrift(space):
    return Thrift(f"namespace * {space} struct Envelope {{ 1: i64 id }}")


def protobuf(space):
    return Protobuf(f'syntax = "proto3"; package {space}; message Envelope {{ int64 id = 1; }}')


def json_schema(space):
    return JsonSchema({"title": f"{space}.Envelope", "properties": {"id": {"type": "integer"}}})


def messagepack(space):
    return MessagePack(json_schema(space))


def csv(space):
    return Csv(json_schema(space))


def xml(space):
    return Xml(f"""<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="{space}">
        <element name="Envelope"><complexType><attribute name="id" type="long"/></complexType>
        </element></schema>""")


def asn1(space):
    module = space.replace(".", "-").capitalize()
    return Asn1(f"{module} DEFINITIONS ::= BEGIN Envelope ::= SEQUENCE {{ id INTEGER }} END")


def union(*branches):
    return Avro([each if each == "null" else json.loads(each.text) for each in branches])


every_format = pytest.mark.parametrize(
    "envelope", [avro, thrift, protobuf, json_schema, messagepack, csv, xml, asn1]
)


def read(writer, reader, value=ROW, **options):
    registry = Registry("memory://")
    data = Serializer(registry, writer, subject="s")(value)
    return Deserializer(registry, reader, **options).read(data)


@every_format
@pytest.mark.parametrize("tables", [["db.payments"], ["db.payments", "db.fees"]])
def test_in_a_list_two_namespaces_are_two_types(envelope, tables):
    readers = list(map(envelope, tables))
    name = read(readers[-1], readers).name
    assert name.replace("Db-", "db.") == f"{tables[-1]}.Envelope"
    with pytest.raises(UnknownType):
        read(envelope("db.refunds"), readers)


@every_format
def test_also_for_forward_and_for_upgrades(envelope):
    payments, refunds = envelope("db.payments"), envelope("db.refunds")
    relay = Serializer(Registry("memory://"), [payments])
    with pytest.raises(EncodeError, match="this serializer writes"):
        relay.forward(read(refunds, refunds), MessageContext("t"))
    with pytest.raises(UnknownType):
        read(refunds, [payments], upgrades={envelope("db.fees"): dict})


@pytest.mark.parametrize("envelope", [avro, thrift, asn1])
def test_a_lone_reader_follows_a_type_to_another_namespace(envelope):
    assert read(envelope("shop.v1"), envelope("shop.v2")).value == ROW


def test_an_alias_or_a_class_does_so_in_a_list():
    @dataclass
    class Envelope:
        id: int

    moved = avro("shop.v2", aliases=["shop.v1.Envelope"])
    assert read(avro("shop.v1"), [avro("db.fees"), moved]).name == "shop.v2.Envelope"
    assert read(avro("shop.v1"), [Envelope]).value == Envelope(1)


def test_a_name_that_could_be_two_of_ours_is_not_skipped_as_unknown():
    with pytest.raises(DecodeError, match="could be") as caught:
        read(avro(""), [avro("db.payments"), avro("db.fees")])
    assert not isinstance(caught.value, UnknownType)


def test_a_nullable_writer_finds_its_own_type():
    fees = avro("db.fees")
    assert read(union("null", fees), [avro("db.payments"), fees]).name == fees.name


def test_a_union_keeps_namesakes_apart_too():
    payments, fees, refunds = map(avro, ["db.payments", "db.fees", "db.refunds"])
    with pytest.raises(DecodeError, match="cannot be read as"):
        read(refunds, union(payments, fees))
    with pytest.raises(DecodeError, match="cannot be read as"):
        read(union("null", payments, refunds), union("null", payments), (refunds.name, ROW))
