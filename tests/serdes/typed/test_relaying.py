"""A class's serializers, computed fields and exclusions give the right value in a relay too."""

import copy
import hashlib
import json
from dataclasses import make_dataclass
from itertools import count
from typing import Annotated

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    PlainSerializer,
    SecretStr,
    computed_field,
    create_model,
    model_serializer,
)

from tests.serdes import versions
from tests.serdes.support import record
from tests.serdes.typed.test_own_serializers import CARD, MASKED, MASKING, Computed, Decorated, mask
from wiretag import Avro, Deserializer, EncodeError, Registry, SchemaError, Serializer
from wiretag.testing import assert_forwards

every_format = pytest.mark.parametrize("form", versions.NESTED)


class Relay:
    """Reads version 2 of an order as a class whose items are `item`s."""

    def __init__(self, form, item, items, version=2):
        self.registry, reader = Registry("memory://"), versions.version(form, version)
        self.data = Serializer(self.registry, versions.version(form, 2))({"id": 7, "items": items})
        into = create_model("Order", id=(int, ...), items=(list[item], ...))
        self.event = Deserializer(self.registry, reader, into=into).read(self.data)
        self.items = self.event.value.items
        self.serialize = Serializer(self.registry, reader)

    def forwarded(self):
        items = Deserializer(self.registry)(self.serialize.forward(self.event))["items"]
        return [(each["sku"], each.get("tax") or 0) for each in items]


def item_with(sku=str, tax=int):
    return create_model("Item", sku=(sku, ...), tax=(tax, ...))


def hashed(text):
    return hashlib.sha256(text.encode()).hexdigest()[:8]


@pytest.mark.parametrize("cls", MASKING)
def test_a_dict_does_not_get_past_a_mask(cls):
    registry, other = Registry("memory://"), make_dataclass("Other", [("x", int)])
    for serialize in Serializer(registry, cls), Serializer(registry, [cls, other]):
        with pytest.raises(EncodeError, match="would bypass the class's own serializers"):
            serialize({"sku": CARD})


@every_format
@pytest.mark.parametrize("stand_in", [dict, make_dataclass("Item", [("sku", str)])])
def test_nor_does_a_dict_or_another_class_in_a_field(form, stand_in):
    order = make_dataclass("Order", [("id", int), ("items", list[Decorated])])
    serialize = Serializer(Registry("memory://"), versions.version(form, 1))
    with pytest.raises(EncodeError, match=r"items\[1\]: expected Decorated, got"):
        serialize(order(7, [Decorated(sku=CARD), stand_in(sku=CARD)]))
    relay = Relay(form, Decorated, [])
    relay.items.append(stand_in(sku=CARD))
    with pytest.raises(EncodeError, match=r"items\[0\]: expected Decorated, got"):
        relay.forwarded()


def test_a_class_with_no_mask_takes_dicts():
    registry = Registry("memory://")
    cls = create_model("R", x=(int, ...), cache=(str, Field("", exclude=True)))
    assert Serializer(registry, cls)({"x": 1}) == Serializer(registry, cls)(cls(x=1))


@pytest.mark.parametrize("reader", [None, make_dataclass("Payment", [("sku", str)])])
@pytest.mark.parametrize(
    "sku", [(Annotated[str, PlainSerializer(mask)], ...), (str, Field("", exclude=True))]
)
def test_an_event_that_another_class_read_is_refused(reader, sku):
    registry, cls = Registry("memory://"), create_model("Payment", sku=sku)
    data = Serializer(registry, record("Payment", sku="string"))({"sku": CARD})
    with pytest.raises(EncodeError, match="was not read as this serializer's Payment"):
        Serializer(registry, cls).forward(Deserializer(registry, reader).read(data))


@every_format
def test_an_excluded_field_never_goes_out(form):
    def item(**options):
        return create_model("Item", sku=(str, ...), tax=(int, Field(0, **options)))

    items = [{"sku": "pen", "tax": 19}]
    for cls in item(exclude=True), item(exclude_if=lambda _: True):
        assert Relay(form, cls, items).forwarded() == [("pen", 0)]
    with pytest.raises(EncodeError, match=r"items\[\]\.tax: Item excludes this field"):
        Relay(form, item(exclude=True), items, version=1).forwarded()


def test_the_remedy_for_an_excluded_field_keeps_the_other_unseen_ones():
    registry, value = Registry("memory://"), {"pan": CARD, "note": "n"}
    data = Serializer(registry, record("R", pan=("string", ""), note=("string", "")))(value)

    def forwarded(**options):
        cls = create_model("R", card=(str, Field("", alias="pan", **options)))
        event = Deserializer(registry, cls).read(data)
        return Deserializer(registry)(Serializer(registry, cls, subject="s").forward(event))

    with pytest.raises(EncodeError, match="exclude_if=lambda _: True"):
        forwarded(exclude=True)
    assert forwarded(exclude_if=lambda _: True) == {"pan": "", "note": "n"}


@every_format
@pytest.mark.parametrize(
    "item",
    [
        item_with(sku=Annotated[str, PlainSerializer(hashed)]),
        item_with(tax=Annotated[int, PlainSerializer(lambda tax: tax * 100)]),
        item_with(tax=Annotated[int, Field(le=9), PlainSerializer(lambda tax: tax * 100)]),
        item_with(tax=Annotated[int, PlainSerializer(lambda tax: tax // 100)]),
    ],
)
def test_a_serializer_does_not_change_a_value_at_each_hop(form, item):
    with pytest.raises(EncodeError, match=r"the serializer of Item\.\w+ would change the value"):
        Relay(form, item, [{"sku": "pen", "tax": 5}]).forwarded()


@every_format
def test_a_serializer_that_a_validator_undoes_is_run(form):
    nonces = count(1)
    tax = Annotated[int, AfterValidator(lambda n: n // 100), PlainSerializer(lambda n: n * 100)]
    sealed = PlainSerializer(lambda sku: f"{next(nonces)}:{sku}")
    sku = Annotated[str, AfterValidator(lambda sku: sku.partition(":")[2]), sealed]
    relay = Relay(form, item_with(sku, tax), [{"sku": "0:pen", "tax": 500}] * 2)
    relay.items[1].tax += 1
    out = [(sku.partition(":")[2], tax) for sku, tax in relay.forwarded()]
    assert out == [("pen", 500), ("pen", 600)]


@every_format
def test_a_mask_is_run_even_if_the_class_would_refuse_its_result(form):
    item = item_with(sku=Annotated[str, Field(pattern=r"^\d+$"), PlainSerializer(mask)])
    assert Relay(form, item, [{"sku": CARD, "tax": 1}]).forwarded() == [(MASKED, 1)]


def test_a_fallbacks_value_is_not_serialized_twice_either():
    registry, cls = Registry("memory://"), item_with(sku=Annotated[str, PlainSerializer(hashed)])
    event = Deserializer(registry, cls, fallback=json.loads).read(b'{"sku": "a1", "tax": 1}')
    with pytest.raises(EncodeError, match="would change the value"):
        Serializer(registry, cls).forward(event)


def test_assert_forwards_tells_a_mask_from_a_hash():
    assert_forwards(lambda event: None, Decorated)
    with pytest.raises(AssertionError, match=r"the serializer of Item\.sku"):
        assert_forwards(lambda event: None, item_with(Annotated[str, PlainSerializer(hashed)]))


class Taxed(BaseModel):
    sku: str

    @computed_field
    @property
    def tax(self) -> int:
        return len(self.sku)


@every_format
def test_a_computed_field_of_another_formula_is_kept(form):
    relay = Relay(form, Taxed, [{"sku": "pen", "tax": 19}, {"sku": "ink", "tax": 3}])
    assert relay.serialize.forward(relay.event) == relay.data
    relay.event.value.id = 8
    relay.items.reverse()
    assert relay.forwarded() == [("ink", 3), ("pen", 19)]
    relay.event.value = copy.deepcopy(relay.event.value)
    assert relay.forwarded() == [("ink", 3), ("pen", 19)]


@every_format
@pytest.mark.parametrize(
    "edit",
    [
        lambda items: setattr(items[0], "sku", "pencil"),
        lambda items: items.append(items.pop().model_copy(update={"sku": "pencil"})),
    ],
)
def test_it_is_computed_again_only_by_a_formula_that_gave_what_came_in(form, edit):
    same, other = (Relay(form, Taxed, [{"sku": "pen", "tax": tax}]) for tax in (3, 19))
    edit(same.items), edit(other.items)
    assert same.forwarded() == [("pencil", 6)]
    with pytest.raises(EncodeError, match="Taxed computes another tax than the one that came in"):
        other.forwarded()


def test_a_computed_field_that_the_writer_lacks_is_computed():
    registry = Registry("memory://")
    data = Serializer(registry, record("Taxed", sku="string"), subject="in")({"sku": "pen"})
    serialize = Serializer(registry, Taxed)
    out = serialize.forward(Deserializer(registry, Taxed).read(data))
    assert out == serialize(Taxed(sku="pen"))


class Adding(BaseModel):
    sku: str

    @model_serializer(mode="wrap")
    def add(self, handler):
        return handler(self) | {"tax": 0}


@every_format
@pytest.mark.parametrize("item", [Computed, Adding])
def test_a_computed_field_that_may_be_a_mask_is_neither_kept_nor_replaced(form, item):
    with pytest.raises(EncodeError, match="computes another"):
        Relay(form, item, [{"sku": CARD, "tax": 19}]).forwarded()


def test_a_secret_is_refused_with_a_remedy():
    with pytest.raises(SchemaError, match=r"R\.x: SecretStr has no Avro form.*exclude=True"):
        Avro.from_type(create_model("R", x=(SecretStr, ...)))
    cls = create_model("R", x=(SecretStr, Field(SecretStr(""), exclude=True)))
    assert json.loads(Avro.from_type(cls).text)["fields"] == []


def test_a_rows_class_has_the_same_rules():
    def forwarded(cls, **row):
        registry, schema = Registry("memory://"), versions.version("csv", 2)
        serialize = Serializer(registry, schema)
        event = Deserializer(registry, schema, into=cls).read(serialize({"id": 7, **row}))
        return Deserializer(registry)(serialize.forward(event))

    assert forwarded(Decorated, sku=CARD, tax=19) == {"id": 7, "sku": MASKED, "tax": 19}
    assert forwarded(Taxed, sku="pen", tax=19)["tax"] == 19
    with pytest.raises(EncodeError, match=r"the serializer of Item\.sku would change the value"):
        forwarded(item_with(sku=Annotated[str, PlainSerializer(hashed)]), sku="pen", tax=5)


def test_a_value_of_another_event_type_does_not_go_out_under_the_old_name():
    placed, refunded = (make_dataclass(name, [("id", int)]) for name in ("Placed", "Refunded"))
    registry = Registry("memory://")
    serialize, deserialize = (
        kind(registry, [placed, refunded]) for kind in (Serializer, Deserializer)
    )
    event = deserialize.read(serialize(placed(1)))
    event.value = make_dataclass("Urgent", [], bases=(placed,))(2)
    assert deserialize(serialize.forward(event)) == placed(2)
    event.value = refunded(2)
    with pytest.raises(EncodeError, match="the event is Placed, and its value is now Refunded"):
        serialize.forward(event)
