"""One consumer on both sides of a breaking change."""

import json

import pytest

from tests.serdes.support import PAID, REFUND, record
from wiretag import (
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    Registry,
    RegistryUnavailable,
    Serializer,
)

CENTS = record("Order", id="long", cents="int")
CENTS_AND_NOTE = record("Order", id="long", cents="int", note=("string", ""))
EUROS = record("Order", id="long", euros=("double", 0), currency=("string", "EUR"))
EUROS_AND_NOTE = record("Order", id="long", euros=("double", 0), note=("string", ""))


def to_euros(order):
    return {"id": order["id"], "euros": order["cents"] / 100}


def read(writer, value, reader=EUROS, upgrade=to_euros):
    registry = Registry("memory://")
    data = Serializer(registry, writer)(value)
    return Deserializer(registry, reader, upgrades={CENTS: upgrade}).read(data)


@pytest.mark.parametrize("reader", [EUROS, [PAID, EUROS]])
@pytest.mark.parametrize(
    ("writer", "amount"),
    [(CENTS, 250), (CENTS_AND_NOTE, 250), (EUROS, 2.5), (EUROS_AND_NOTE, 2.5)],
)
def test_each_writer_is_read_by_the_side_that_it_is_nearer_to(writer, amount, reader):
    field = "cents" if amount == 250 else "euros"
    event = read(writer, {"id": 1, field: amount}, reader)
    assert (event.value, event.name) == ({"id": 1, "euros": 2.5, "currency": "EUR"}, "shop.Order")
    assert event.writer == writer


def test_the_old_side_may_have_another_name():
    assert read(CENTS, {"id": 1, "cents": 2}, PAID, lambda o: {"id": o["id"]}).name == "shop.Paid"


def test_a_function_that_fails_is_the_cause_of_a_decode_error():
    with pytest.raises(DecodeError, match="its upgrade raised KeyError") as caught:
        read(CENTS, {"id": 1, "cents": 250}, upgrade=lambda order: order["secret"])
    assert isinstance(caught.value.original, KeyError)
    assert "secret" not in str(caught.value)
    assert caught.value.schema_id is not None
    with pytest.raises(DecodeError, match="cents: its upgrade's result does not fit"):
        read(CENTS, {"id": 1, "cents": 250}, upgrade=dict)


def test_an_outage_inside_the_function_is_no_fault_of_the_message():
    def upgrade(order):
        raise RegistryUnavailable("down")

    with pytest.raises(RegistryUnavailable):
        read(CENTS, {"id": 1, "cents": 250}, upgrade=upgrade)


def test_an_upgraded_event_is_forwarded_in_the_new_form_unless_that_would_lose_fields():
    serialize = Serializer(Registry("memory://"), EUROS)
    event = read(CENTS, {"id": 1, "cents": 250})
    assert serialize.forward(event) == serialize({"id": 1, "euros": 2.5})
    with pytest.raises(EncodeError, match=r"event\.unseen"):
        serialize.forward(read(CENTS_AND_NOTE, {"id": 1, "cents": 250}))


@pytest.mark.parametrize("euros", ["double", ("double", 0)])
@pytest.mark.parametrize("others", ["", "a", "abc"])
def test_a_written_field_that_the_upgrade_cannot_see_is_not_read_as_its_default(euros, others):
    later = dict.fromkeys(["currency", *others], ("string", "EUR"))
    writer = record("Order", id="long", cents="int", **later)
    reader = record("Order", id="long", euros=euros, **later)
    with pytest.raises(DecodeError, match="its upgrade would lose this field") as caught:
        read(writer, {"id": 1, "cents": 250, "currency": "USD"}, reader)
    assert caught.value.path == "currency"


def test_the_same_holds_inside_a_list():
    def order(**line):
        items = json.loads(record("Line", **line).text)
        return record("Order", lines={"type": "array", "items": items})

    registry = Registry("memory://")
    data = Serializer(registry, order(cents="int", tax=("int", 0)))({"lines": [{"cents": 1}]})
    reader, upgrades = order(euros="double", tax=("int", 0)), {order(cents="int"): dict}
    with pytest.raises(DecodeError, match=r"lines\[\]\.tax: its upgrade would lose"):
        Deserializer(registry, reader, upgrades=upgrades)(data)


def test_a_function_that_returns_nothing_makes_no_tombstone():
    with pytest.raises(DecodeError, match="returned None"):
        read(CENTS, {"id": 1, "cents": 2}, [PAID, REFUND], lambda order: None)


def test_an_open_json_object_is_placed_by_the_properties_that_it_declares():
    def order(*names):
        properties = {name: {"type": "number"} for name in names} | {"parent": {"$ref": "#"}}
        return JsonSchema({"title": "Order", "type": "object", "properties": properties})

    def carried(**value):
        return deserialize(Serializer(registry, order(*value))(value))

    registry = Registry("memory://", compatibility="NONE")
    upgrades = {order("id", "cents"): to_euros}
    deserialize = Deserializer(registry, order("id", "euros", "tax"), upgrades=upgrades)
    assert carried(id=1, cents=250, note=3) == carried(id=1, euros=2.5) == {"id": 1, "euros": 2.5}
    with pytest.raises(DecodeError, match="tax: its upgrade would lose this field"):
        carried(id=1, cents=250, tax=3)


def test_an_early_version_from_after_the_break_needs_no_upgrade():
    writer = record("Order", id="long", cents="int", euros="double")
    later = dict.fromkeys("abc", ("int", 0))
    reader = record("Order", id="long", cents="int", euros="double", **later)
    assert read(writer, {"id": 1, "cents": 250, "euros": 9.0}, reader).value["euros"] == 9.0


@pytest.mark.parametrize(
    ("old", "writer"),
    [
        ({}, {"note": ("string", "")}),
        ({"coupon": ("string", "")}, {"coupon": ("string", ""), "note": ("string", "")}),
    ],
)
def test_a_writer_that_could_be_on_either_side_must_be_listed(old, writer):
    """The amount went from cents to euros, and no field shows it."""

    def carried(upgrades):
        return Deserializer(registry, reader, upgrades=upgrades)(data)["amount"]

    old, writer = (record("Order", amount="double", **each) for each in (old, writer))
    reader = record("Order", amount=("double", 0))
    registry = Registry("memory://")
    data = Serializer(registry, writer)({"amount": 250})
    upgrades = {old: lambda order: {"amount": order["amount"] / 100}}
    with pytest.raises(DecodeError, match="does not show which upgrade"):
        carried(upgrades)
    assert carried(upgrades | {writer: None}) == 250
    assert carried(upgrades | {writer: upgrades[old]}) == 2.5


def test_nor_is_the_nearer_of_two_upgrades_taken():
    registry = Registry("memory://")
    data = Serializer(registry, CENTS_AND_NOTE)({"id": 1, "cents": 250})
    pence = record("Order", id="long", cents="int", region=("string", "UK"))
    with pytest.raises(DecodeError, match="does not show which upgrade"):
        Deserializer(registry, EUROS, upgrades={CENTS: to_euros, pence: to_euros})(data)


@pytest.mark.parametrize("function", [lambda _: 1 / 0, lambda _: None, lambda _: {"id": "x"}])
def test_an_upgrades_fault_is_not_laid_at_the_producer(function):
    registry, old = Registry("memory://"), record("Order", number="long")
    data = Serializer(registry, old)({"number": 1})
    with pytest.raises(DecodeError, match="Fix the reader's upgrades=") as caught:
        Deserializer(registry, record("Order", id="long"), upgrades={old: function})(data)
    assert "producer" not in str(caught.value)
