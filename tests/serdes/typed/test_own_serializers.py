"""What a class says about its own serialization is honoured, or the class is refused."""

import json
import traceback
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated

import attrs
import msgspec
import pydantic
import pytest
from pydantic import (
    BaseModel,
    Field,
    PlainSerializer,
    WrapSerializer,
    computed_field,
    create_model,
    field_serializer,
    model_serializer,
)
from pydantic_core import core_schema

from tests.serdes import versions
from tests.serdes.support import record
from tests.serdes.typed.support import carried, fields_of
from wiretag import (
    Avro,
    Deserializer,
    EncodeError,
    JsonSchema,
    Registry,
    SchemaError,
    Serializer,
    check,
)

CARD, MASKED = "4111111111111111", "****1111"
NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)


def mask(card):
    return "****" + card[-4:]


def written(value, schema=None):
    registry = Registry("memory://")
    return Deserializer(registry)(Serializer(registry, schema or type(value), subject="s")(value))


class Card(str):
    @classmethod
    def __get_pydantic_core_schema__(cls, source, handler):
        masking = core_schema.plain_serializer_function_ser_schema(mask)
        return core_schema.no_info_after_validator_function(
            cls, core_schema.str_schema(), serialization=masking
        )


class Decorated(BaseModel):
    sku: str

    @field_serializer("sku")
    def hide(self, sku):
        return mask(sku)


class Inherited(Decorated):
    pass


class InJsonOnly(BaseModel):
    sku: Annotated[str, PlainSerializer(mask, when_used="json")]


class AsksForTheMode(BaseModel):
    sku: str

    @field_serializer("*")
    def hide(self, sku, info):
        return mask(sku) if info.mode_is_json() else sku


class Wrapped(BaseModel):
    sku: Annotated[str, WrapSerializer(lambda sku, handler: mask(handler(sku)))]


class OfItsOwnType(BaseModel):
    sku: Card


class AsAWhole(BaseModel):
    sku: str

    @model_serializer(mode="wrap")
    def hide(self, handler):
        return handler(self) | {"sku": mask(self.sku)}


class Overriding(BaseModel):
    sku: str

    def model_dump(self, **options):
        return super().model_dump(by_alias=True, **options) | {"sku": mask(self.sku)}


class Computed(BaseModel):
    number: str = Field("", exclude=True, validation_alias="sku")

    @computed_field
    @property
    def sku(self) -> str:
        return mask(self.number)


@pydantic.dataclasses.dataclass
class Validated:
    sku: Annotated[str, PlainSerializer(mask)]


MASKING = [Decorated, Inherited, InJsonOnly, AsksForTheMode, Wrapped, AsAWhole, Overriding]
MASKING += [Computed, Validated]


@pytest.mark.parametrize("form", versions.NESTED)
@pytest.mark.parametrize("item", [*MASKING, OfItsOwnType])
def test_a_mask_holds_in_every_format(form, item):
    order = make_dataclass("Order", [("id", int), ("items", list[item])])(7, [item(sku=CARD)])
    assert written(order, versions.version(form, 1)) == {"id": 7, "items": [{"sku": MASKED}]}


@pytest.mark.parametrize("cls", MASKING)
def test_a_mask_holds_in_a_derived_schema(cls):
    assert written(cls(sku=CARD)) == {"sku": MASKED}
    outer = create_model("Outer", one=(cls | None, ...), some=(dict[str, cls], ...))
    value = outer(one=cls(sku=CARD), some={"a": cls(sku=CARD)})
    assert written(value) == {"one": {"sku": MASKED}, "some": {"a": {"sku": MASKED}}}


def test_a_serializer_deep_in_an_annotation():
    masked = Annotated[str, PlainSerializer(mask)]
    cls = create_model("R", metadata=(dict[masked, list[masked | None]], ...))
    assert written(cls(metadata={CARD: [CARD, None]})) == {"metadata": {MASKED: [MASKED, None]}}


@pytest.mark.filterwarnings("ignore:.*json_encoders")
def test_json_encoders():
    config = pydantic.ConfigDict(json_encoders={str: mask})
    assert written(create_model("R", __config__=config, x=(str, ...))(x=CARD)) == {"x": MASKED}


class Size(Enum):
    LARGE = 3


def test_what_a_serializer_leaves_alone_keeps_its_type():
    class Order(AsAWhole):
        at: datetime
        price: Decimal = Field(alias="cost")
        sizes: set[Size]
        image: bytes
        either: Decorated | Wrapped

    value = Order(
        sku=CARD, at=NOON, cost="1.50", sizes={Size.LARGE}, image=b"x", either=Wrapped(sku=CARD)
    )
    masked = {"sku": MASKED, "either": Wrapped(sku=MASKED)}
    assert carried(value) == value.model_copy(update=masked)


@pytest.mark.parametrize(
    ("hint", "serializer", "value", "plain"),
    [
        (datetime, lambda at: at.replace(hour=0), NOON, NOON.replace(hour=0)),
        (datetime, lambda at: at.strftime("%Y-%m-%dT%H:%M%z"), NOON, NOON),
        (Decimal, float, Decimal("19.90"), Decimal("19.9")),
        (float, round, 2.6, 3.0),
        (Size, lambda size: size.name, Size.LARGE, "LARGE"),
        (list[Size], lambda sizes: sizes[:1], [Size.LARGE] * 2, ["LARGE"]),
    ],
)
def test_a_serializers_result_is_written_as_the_fields_type(hint, serializer, value, plain):
    cls = create_model("R", x=(Annotated[hint, PlainSerializer(serializer)], ...))
    assert written(cls(x=value)) == {"x": plain}


@pytest.mark.parametrize(
    ("hint", "serializer", "value"),
    [
        (datetime, lambda at: int(at.timestamp()), NOON),  # would pass for microseconds
        (int, lambda number: mask(str(number)), int(CARD)),
        (bytes, bytes.hex, b"ab"),
    ],
)
def test_a_result_of_another_type_is_refused(hint, serializer, value):
    cls = create_model("R", x=(Annotated[hint, PlainSerializer(serializer)], ...))
    with pytest.raises(EncodeError, match=r"x: the class's own serializer gave a .* Have it"):
        written(cls(x=value))


def test_a_schema_may_have_the_serializers_type():
    seconds = Annotated[datetime, PlainSerializer(lambda at: int(at.timestamp()))]
    value = create_model("R", x=(seconds, ...))(x=NOON)
    assert written(value, record("R", x="long")) == {"x": 1767355200}


def test_a_failing_serializer_does_not_quote_the_value():
    cls = create_model("R", x=(Annotated[str, PlainSerializer(lambda x: {}[x])], ...))
    with pytest.raises(EncodeError) as caught:
        written(cls(x=CARD))
    assert CARD not in "".join(traceback.format_exception(caught.value))


def test_an_open_object_does_not_get_the_fields_of_a_subclass():
    user = create_model("User", name=(str, ...))
    stored = create_model("Stored", __base__=user, password=(str, ...))(name="a", password="b")
    team = create_model("Team", users=(list[user], ...))(users=[user(name="c"), stored])
    with pytest.raises(EncodeError, match=r"users\[1\]\.password: Stored has this field"):
        written(team, JsonSchema({"type": "object"}))


def test_exclude_if():
    class Pay(BaseModel):
        card: str = Field("", exclude_if=lambda card: card.startswith("4"))
        note: str | None = Field(exclude_if=lambda note: note is None)

    assert written(Pay(card=CARD, note=None)) == {"card": "", "note": None}
    assert written(Pay(card="gift", note="n")) == {"card": "gift", "note": "n"}
    schema = JsonSchema(Pay.model_json_schema(mode="serialization") | {"required": []})
    body = Serializer(Registry("memory://"), schema)(Pay(card=CARD, note=None))[5:]
    assert json.loads(body) == {}


class Line(BaseModel, extra="forbid"):
    count: int

    @computed_field(alias="total")
    @property
    def price(self) -> int:
        return self.count * 5


def test_a_computed_field_is_a_compatible_addition():
    assert fields_of(Line)["total"] == {"type": ["null", "long"], "default": None}
    assert check(Line, create_model("Line", count=(int, ...))).compatible
    assert written(Line(count=2)) == {"count": 2, "total": 10}
    assert written(Line(count=2), record("Line", count="long")) == {"count": 2}


def test_a_computed_field_is_computed_again_for_forward():
    registry = Registry("memory://")
    serialize = Serializer(registry, Line)
    event = Deserializer(registry, Line).read(serialize(Line(count=2)))
    assert (event.value, event.unseen) == (Line(count=2), ())
    event.value.count = 3
    assert Deserializer(registry)(serialize.forward(event)) == {"count": 3, "total": 15}


def forwarded(form, cls):
    registry, newer, older = Registry("memory://"), *(versions.version(form, n) for n in (2, 1))
    items = [{"sku": CARD, "tax": 19}, {"sku": "1234", "tax": 25}]
    data = Serializer(registry, newer)(versions.new_order() | {"items": items})
    event = Deserializer(registry, older, into=cls).read(data)
    return Deserializer(registry)(Serializer(registry, older).forward(event))["items"]


@pytest.mark.parametrize("form", versions.NESTED)
@pytest.mark.parametrize("item", [Decorated, AsAWhole])
def test_forward_masks_and_keeps_what_is_unseen(form, item):
    in_order = PlainSerializer(lambda items: sorted(items, key=lambda each: each.sku))
    cls = create_model("Order", id=(int, ...), items=(Annotated[list[item], in_order], ...))
    assert forwarded(form, cls) == [{"sku": "****1234", "tax": 25}, {"sku": MASKED, "tax": 19}]


@pytest.mark.parametrize("form", versions.NESTED)
def test_forward_refuses_parts_that_a_serializer_rebuilt(form):
    rebuild = PlainSerializer(lambda items: [{"sku": mask(each.sku)} for each in items])
    items = Annotated[list[create_model("Item", sku=(str, ...))], rebuild]
    with pytest.raises(EncodeError, match=r"items\[0\]: this is a new object"):
        forwarded(form, create_model("Order", id=(int, ...), items=(items, ...)))


def test_an_upgrades_result_is_not_masked_on_its_way_to_the_handler():
    old = record("Old", number="string")
    upgrades = {old: lambda value: Decorated(sku=value["number"])}
    assert carried({"number": CARD}, old, Decorated, upgrades=upgrades).sku == CARD


def test_msgspecs_unset_is_left_out():
    cls = msgspec.defstruct("R", [("x", str | msgspec.UnsetType, msgspec.UNSET)])
    schema = JsonSchema({"title": "R", "type": "object", "properties": {"x": {"type": "string"}}})
    assert (written(cls(), schema), written(cls("a"), schema)) == ({}, {"x": "a"})
    assert written(cls(), record("R", x=("string", "none"))) == {"x": "none"}


@dataclass
class Bare:
    x: str

    @field_serializer("x")
    def hide(self, x):
        return mask(x)


def with_metadata(**metadata):
    return make_dataclass("R", [("x", str, field(metadata=metadata))])


@pytest.mark.parametrize(
    ("cls", "library"),
    [
        (Bare, "pydantic"),
        (make_dataclass("R", [("x", Annotated[str, Field(exclude=True)])]), "pydantic"),
        (msgspec.defstruct("R", [("x", Annotated[str, PlainSerializer(mask)])]), "pydantic"),
        (with_metadata(dataclasses_json={"encoder": mask}), "dataclasses-json"),
        (with_metadata(serialize="omit"), "mashumaro"),
        (
            attrs.make_class("R", {"x": attrs.field(type=str, metadata={"serialize": mask})}),
            "mashumaro",
        ),
    ],
)
def test_a_serializer_that_cannot_be_run_is_refused_but_the_class_still_reads(cls, library):
    remedy = f"has a {library} serializer, which would be bypassed. (Make|Publish)"
    with pytest.raises(SchemaError, match=remedy):
        Serializer(Registry("memory://"), make_dataclass("Outer", [("all", list[cls])]))
    with pytest.raises(EncodeError, match=remedy):
        written(cls(CARD), Avro.from_type(cls))
    assert carried({"x": CARD}, Avro.from_type(cls), cls).x == CARD


@pytest.mark.parametrize("item", MASKING)
def test_a_mask_holds_in_a_row(item):
    assert written(item(sku=CARD), versions.version("csv", 1)) == {"sku": MASKED}
