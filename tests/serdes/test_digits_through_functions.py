"""An upgrade or a fallback stands between a number and a class's Decimal, and rounds nothing."""

import json
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any

import msgspec
import pydantic
import pytest

from tests.serdes.formats.asn1.helpers import sequence
from tests.serdes.formats.xml.helpers import attributes
from tests.serdes.support import record
from tests.serdes.test_exact_values import NUMBER, document
from wiretag import (
    Csv,
    DecodeError,
    Deserializer,
    JsonSchema,
    MessagePack,
    Protobuf,
    Registry,
    Serializer,
    Thrift,
)
from wiretag.typed import Precision

LONG = Decimal("1.123456789012345678")


@dataclass
class Pay:
    total: Annotated[Decimal, Precision(30, 18)]


class PayModel(pydantic.BaseModel):
    total: Decimal


class PayStruct(msgspec.Struct, frozen=True):
    total: Decimal


def schemas(name):
    return {
        "json": JsonSchema(document(**{name: NUMBER})),
        "msgpack": MessagePack(JsonSchema(document(**{name: NUMBER}))),
        "avro": record("Pay", **{name: "double"}),
        "protobuf": Protobuf(f'syntax = "proto3"; message Pay {{ double {name} = 1; }}'),
        "thrift": Thrift(f"struct Pay {{ 1: double {name} }}"),
        "csv": Csv(document(**{name: NUMBER})),
        "xml": attributes(**{name: "double"}),
        "asn1": sequence(f"{name} REAL"),
    }


OLD, NEW = schemas("amount"), schemas("total")


def rename(old):
    return {"total": old["amount"]}


def upgraded(amount, function=rename, old=OLD["json"], new=NEW["json"], into=Pay):
    registry = Registry("memory://")
    data = Serializer(registry, old, subject="s")({"amount": amount})
    return Deserializer(registry, new, into=into, upgrades={old: function})(data).total


@pytest.mark.parametrize("amount", [LONG, Decimal("19.99"), Decimal("1.10"), Decimal(7)])
def test_an_upgrade_passes_on_every_digit(amount):
    assert str(upgraded(amount)) == str(amount)
    assert upgraded(amount, new=Pay, into=None) == amount
    assert upgraded(amount, lambda old: {"total": Decimal(str(old["amount"])) * 2}) == amount * 2


@pytest.mark.parametrize("cls", [Pay, PayModel, PayStruct])
def test_also_in_an_instance(cls):
    assert upgraded(LONG, lambda old: cls(total=old["amount"]), into=cls) == LONG


@pytest.mark.parametrize("old", OLD)
@pytest.mark.parametrize("new", NEW)
def test_a_float_is_passed_on_between_any_formats_but_not_computed(old, new):
    assert upgraded(19.99, old=OLD[old], new=NEW[new]) == Decimal("19.99")
    for make in dict, Pay:
        with pytest.raises(DecodeError, match=r"total: its upgrade gave a float.*Decimal\(str"):
            upgraded(19.99, lambda o, make=make: make(total=o["amount"] * 3), OLD[old], NEW[new])


@pytest.mark.parametrize("new", sorted(NEW.keys() - {"json", "csv"}))
def test_a_readers_schema_that_cannot_hold_the_digits_refuses(new):
    with pytest.raises(DecodeError, match="its upgrade's result does not fit"):
        upgraded(LONG, new=NEW[new])


def test_an_old_class_passes_on_its_float():
    @dataclass
    class Old:
        amount: float

    registry = Registry("memory://")
    upgrades = {Old: lambda old: {"total": old.amount}}
    data = Serializer(registry, Old)(Old(19.99))
    assert Deserializer(registry, Pay, upgrades=upgrades)(data) == Pay(Decimal("19.99"))


@dataclass
class Bill:
    lines: dict[str, list[Pay]] = field(default_factory=dict)
    count: int = 0
    rate: float = 0


def bare(data, **options):
    registry = Registry("memory://")
    return Deserializer(registry, Bill, fallback=lambda data: json.loads(data, **options))(data)


def test_a_fallbacks_float_is_refused_where_it_may_have_been_rounded():
    with pytest.raises(DecodeError, match=r"lines\[\]\[0\].total: .*parse_float=Decimal"):
        bare(b'{"lines": {"a": [{"total": 1.5}]}}')
    with pytest.raises(DecodeError, match=r"count: .*large int.*parse_float=Decimal"):
        bare(b'{"count": 1e23}')
    assert bare(b'{"count": 3.0, "rate": 0.1}') == Bill({}, 3, 0.1)


def test_the_remedy_works_beside_floats_and_ints():
    data = b'{"lines": {"a": [{"total": %s}]}, "count": 1e23, "rate": 0.1}' % str(LONG).encode()
    bill = bare(data, parse_float=Decimal)
    assert bill == Bill({"a": [Pay(LONG)]}, 10**23, 0.1)
    assert (type(bill.count), type(bill.rate)) == (int, float)
    for data in b'{"count": 1.5}', b'{"count": 1e999999999}', b'{"rate": 1e400}':
        with pytest.raises(DecodeError):
            bare(data, parse_float=Decimal)


def test_a_handler_gets_plain_floats_beside_an_upgraded_decimal():
    @dataclass
    class Wide:
        total: Decimal
        rate: float
        extra: Any

    def spread(old):
        return dict.fromkeys(["total", "rate", "extra"], old["amount"])

    registry, new = Registry("memory://"), JsonSchema(document(total=NUMBER, rate=NUMBER, extra={}))
    data = Serializer(registry, OLD["json"])({"amount": LONG})
    wide = Deserializer(registry, new, into=Wide, upgrades={OLD["json"]: spread})(data)
    assert (wide.total, type(wide.rate), type(wide.extra)) == (LONG, float, float)
