"""`JsonSchema.from_type`: the schema, writing, and reading."""

import json
import pickle
import traceback
from dataclasses import dataclass, make_dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

import jsonschema
import msgspec
import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field, computed_field, field_serializer

from tests.serdes.typed.json_models import (
    LINE,
    MODELS,
    ORDER,
    OTHERS,
    PLACED,
    ByName,
    Card,
    Cash,
    Checked,
    Line,
    Localised,
    Order,
    Page,
    Point,
    Stamped,
    Struct,
    Tree,
    model,
    serdes,
)
from wiretag import (
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    MessagePack,
    Registry,
    SchemaError,
    Serializer,
)
from wiretag.typed import Aliases, Name

each_model = pytest.mark.parametrize("value", MODELS, ids=lambda each: type(each).__name__)


def across(old, new, value, level="FULL_TRANSITIVE"):
    registry = Registry("memory://", compatibility=level)
    data = serdes(old, registry)[0](value)
    serialize, deserialize = serdes(new, registry)
    serialize.prepare()
    return deserialize.read(data)


@each_model
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")  # of an int for a Decimal
def test_a_body_is_pydantics_own_and_fits_the_registered_schema(value):
    cls = type(value)
    serialize, deserialize = serdes(cls)
    data = serialize(value)
    assert data[5:] == value.model_dump_json().encode()
    event = deserialize.read(data)
    assert event.value == deserialize(data) == cls.model_validate_json(data[5:])
    assert (event.unseen, event.defaulted) == ((), ())
    jsonschema.validate(json.loads(data[5:]), json.loads(event.writer.text))
    assert Deserializer(serialize.registry)(data) == json.loads(data[5:])
    assert json.loads(serialize.forward(event)[5:]) == json.loads(data[5:])


@pytest.mark.parametrize("value", OTHERS, ids=lambda each: type(each).__name__)
def test_msgspec_serves_the_other_classes(value):
    serialize, deserialize = serdes(type(value), fallback=json.loads)
    data = serialize(value)
    assert data[5:] == msgspec.json.encode(value)
    assert deserialize(data) == deserialize(data[5:]) == value
    assert serialize.forward(deserialize.read(data)) == data


def test_a_pydantic_dataclass():
    serialize, deserialize = serdes(Checked)
    assert deserialize(serialize(Checked(3))) == Checked(3)


@each_model
def test_a_bare_message_gives_what_model_validate_json_gives(value):
    body = value.model_dump_json(exclude_unset=True).encode()
    if isinstance(value, Order):
        body = value.model_dump_json(exclude={"note"}).encode()
    event = serdes(type(value), fallback=json.loads)[1].read(body)
    expected = type(value).model_validate_json(body)
    assert (event.value, event.unseen) == (expected, ())
    assert event.value.model_fields_set == expected.model_fields_set


def test_a_bare_message_is_read_in_json_mode_and_keeps_its_unseen_paths():
    strict = model(config=ConfigDict(strict=True), at=datetime, lines=list[Line])
    serialize, deserialize = serdes(strict, fallback=json.loads)
    body = b'{"at":"2024-05-17T12:30:00+02:00","lines":[{"sku":"a","price":"1","size":2}],"new":1}'
    event = deserialize.read(body)
    assert (event.value.at, event.unseen) == (PLACED, ("lines[].size", "new"))
    with pytest.raises(EncodeError, match=r"event\.unseen"):
        serialize.forward(event)


def test_a_bare_message_under_aliases_has_nothing_unseen_and_is_forwarded():
    serialize, deserialize = serdes(ByName, fallback=json.loads)
    event = deserialize.read(b'{"orderId": 7}')
    assert serialize.forward(event) == serialize(ByName(order_id=7))


def test_another_fallback_may_give_python_values():
    deserialize = serdes(Line, fallback=lambda _: {"sku": "pen", "price": Decimal("19.90")})[1]
    assert deserialize(b"pen") == LINE


def test_several_types():
    registry, classes = Registry("memory://"), [Card, Cash, Page[Line]]
    schemas = list(map(JsonSchema.from_type, classes))
    serialize = Serializer(registry, schemas)
    deserialize = Deserializer(registry, schemas, into=classes)
    for value in (Card(last4="4242"), Cash(), Page[Line](items=[LINE])):
        assert deserialize(serialize(value)) == value
    bare = Deserializer(registry, schemas[:2], into=classes[:2], fallback=json.loads)
    assert bare(b'{"kind": "cash"}') == Cash()


def test_the_classs_own_methods_are_called():
    class Sparse(BaseModel):
        note: str | None = None

        def model_dump_json(self, **options):
            return super().model_dump_json(exclude_none=True, **options)

    assert serdes(Sparse)[0](Sparse())[5:] == b"{}"


def test_a_docstring_makes_no_version():
    def version(text):
        return JsonSchema.from_type(
            pydantic.create_model("A", __doc__=text, description=(str, Field(description=text)))
        )

    def of_dataclass(text):
        return JsonSchema.from_type(make_dataclass("A", [("n", int)], namespace={"__doc__": text}))

    assert version("One.") == version("Two.")
    assert "description" in json.loads(version("One.").text)["properties"]
    assert of_dataclass("One.") == of_dataclass("Two.")


def test_the_schema_has_the_constraints_and_the_marks():
    @Name("shop.Item")
    @Aliases("Row")
    class Item(Line):
        pass

    schema = JsonSchema.from_type(Item)
    document = json.loads(schema.text)
    assert (schema.name, document["aliases"]) == ("shop.Item", ["Row"])
    assert document["properties"]["count"]["exclusiveMinimum"] == 0
    assert JsonSchema.from_type(Tree).name == "Tree"


def test_a_pickled_schema_keeps_its_class():
    schema = pickle.loads(pickle.dumps(JsonSchema.from_type(Order)))
    assert Serializer(Registry("memory://"), schema)(ORDER)[5:] == ORDER.model_dump_json().encode()


class Forbidding(BaseModel, extra="forbid"):
    @computed_field
    def total(self) -> int:
        return 1


@pytest.mark.parametrize(
    ("cls", "remedy"),
    [
        (model(order_id=(int, Field(alias="orderId"))), "serialize_by_alias=True"),
        (model(n=(int, Field(0, validation_alias="N"))), "validate_by_name=True"),
        (model(inner=model("Inner", n=(int, Field(alias="N")))), r"Inner\.n is written as 'n'"),
        (model(secret=(str, Field(exclude=True))), "Give it a default"),
        (model(count=(int, None)), r"Order\.count .* `\| None`"),
        (model(config=ConfigDict(ser_json_bytes="base64"), b=bytes), "val_json_bytes"),
        (model(n=pydantic.Json[int]), "Use its own type"),
        (Forbidding, 'extra="ignore"'),
        (model(config=ConfigDict(arbitrary_types_allowed=True), n=slice), "has no JSON Schema"),
        (make_dataclass("A", [("n", slice)]), "has no JSON Schema"),
        (dict, "takes a pydantic model"),
    ],
)
def test_a_class_that_could_not_read_its_own_json_is_refused(cls, remedy):
    with pytest.raises(SchemaError, match=remedy):
        JsonSchema.from_type(cls)


@pytest.mark.parametrize("by_alias", [True, False])
def test_a_model_with_aliases_must_say_which_names_it_writes(by_alias):
    def order(**said):
        config = ConfigDict(populate_by_name=True, **said)
        inner = model("Inner", config, unit_price=(int, Field(alias="unitPrice")))
        return model(lines=list[inner])

    with pytest.raises(SchemaError, match=r"Inner .*by_alias=True.*serialize_by_alias=False"):
        JsonSchema.from_type(order())
    serialize, _ = serdes(cls := order(serialize_by_alias=by_alias))
    value = cls(lines=[{"unit_price": 1}])
    assert serialize(value)[5:] == value.model_dump_json(by_alias=by_alias).encode()


def test_messagepack_has_no_schema_of_a_class():
    with pytest.raises(SchemaError, match=r"JsonSchema\.from_type"):
        MessagePack.from_type(Line)


class Unannotated(BaseModel):
    at: datetime

    @field_serializer("at")
    def seconds(self, at):
        return at.timestamp()


WEIGHED = model(weight=float)


@pytest.mark.parametrize(
    ("value", "path", "reason"),
    [
        (LINE.model_copy(update={"count": 0}), "count", "more than 0"),
        (LINE.model_copy(update={"sku": "secret-secret"}), "sku", "at most 8"),
        (LINE.model_copy(update={"sku": None}), "sku", "got None"),
        (LINE.model_copy(update={"price": "secret"}), "price", "could not be read back"),
        (Line.model_construct(sku="a"), "price", "required"),
        (Card(last4="4242").model_copy(update={"last4": "secret"}), "last4", "pattern"),
        (ORDER.model_copy(update={"placed": "secret"}), "placed", "could not be read back"),
        (LINE.model_copy(update={"price": Decimal("1e2000")}), "", "decimal_digits"),
        (WEIGHED(weight=float("nan")), "weight", "NaN"),
        (Unannotated(at=PLACED), "at", "return type"),
        (Localised(at=PLACED), "at", "could not be read back"),
        (Point("secret"), "x", "expected integer"),
        (Struct(0), "orderId", "more than 0"),
    ],
)
def test_a_body_that_consumers_could_not_read_is_refused(value, path, reason):
    with pytest.raises(EncodeError, match=reason) as caught:
        serdes(type(value))[0](value)
    assert caught.value.path == path
    assert "secret" not in "".join(traceback.format_exception(caught.value))


def test_other_classes_and_dicts():
    class Same(Line):
        pass

    class Wider(Line):
        size: int = 1

    serialize = serdes(Line)[0]
    assert serialize(Same(sku="pen", price="19.90")) == serialize(LINE)
    assert serialize({"sku": "pen", "count": 1, "price": Decimal("19.90")}) == serialize(LINE)
    for value, reason in [
        (Wider(sku="a", price=1), "adds this field"),
        (Cash(), "expected Line"),
        ({"sku": "a", "price": "-1"}, "could not be read back"),
    ]:
        with pytest.raises(EncodeError, match=reason):
            serialize(value)
    with pytest.raises(EncodeError, match="serializers"):
        serdes(Stamped)[0]({"at": 1, "card": "4242424242424242"})
    page = serdes(Page[Line])[0]
    assert page(Page(items=[LINE])) == page(Page[Line](items=[LINE]))


@pytest.mark.parametrize("extra", ["ignore", "forbid", "allow"])
def test_an_optional_field_can_be_added_at_the_default_level(extra):
    config = ConfigDict(extra=extra, json_schema_serialization_defaults_required=True)
    old = model(config=config, id=int)
    new = model(
        config=config,
        id=int,
        note=(str | None, None),
        tags=(list[str], Field(default_factory=list)),
    )
    event = across(old, new, old(id=1))
    assert (event.value, event.defaulted) == (new(id=1), ("note", "tags"))
    assert event.value.model_fields_set == {"id"}
    event = across(new, old, new(id=1, note="a"))
    if extra == "allow":
        assert (event.value, event.unseen) == (old(id=1, note="a", tags=[]), ())
    else:
        assert (event.value, event.unseen) == (old(id=1), ("note", "tags"))


def test_a_computed_field_can_be_added():
    old = model(id=int)

    class Order(old):
        @computed_field
        def twice(self) -> int:
            return self.id * 2

    assert across(old, Order, old(id=1)).value.twice == 2
    assert across(Order, old, Order(id=1)).unseen == ("twice",)


@pytest.mark.parametrize(
    ("old", "new", "value"), [(str, int, "5"), (int, bool, 1), (int, datetime, 5)]
)
def test_another_versions_value_is_not_converted(old, new, value):
    with pytest.raises(DecodeError, match="n: expected"):
        across(writer := model(n=old), model(n=new), writer(n=value), "NONE")


def test_a_property_that_was_left_out_has_its_writers_default():
    old = msgspec.defstruct("A", [("n", int, 1)], omit_defaults=True)
    new = msgspec.defstruct("A", [("n", int, 2)])
    assert across(old, new, old(), "NONE").value.n == 1


def test_a_new_branch_is_not_read_as_an_old_one():
    closed = ConfigDict(extra="forbid")
    cat, dog = model("Cat", closed, name=str), model("Dog", closed, name=str, tricks=int)
    hen = model("Hen", closed, name=str, eggs=int)
    old, new = model(pet=cat | dog), model(pet=cat | dog | hen)
    assert across(new, old, new(pet=cat(name="a")), "NONE").value.pet == cat(name="a")
    with pytest.raises(DecodeError, match="no branch"):
        across(new, old, new(pet=hen(name="a", eggs=1)), "NONE")


def test_an_upgrade_gives_an_instance():
    old, registry = model("Line", code=str), Registry("memory://")
    data = serdes(old, registry)[0](old(code="pen"))
    for upgrade in (lambda _: LINE, lambda value: {"sku": value["code"], "price": "19.90"}):
        assert (
            serdes(Line, registry, upgrades={JsonSchema.from_type(old): upgrade})[1](data) == LINE
        )


def refuse(value):
    raise ValueError(value)


def crash(value):
    raise KeyError(value)


@dataclass
class Ledger:
    entries: dict[str, list[Point]]


@pytest.mark.parametrize(
    ("cls", "body", "path"),
    [
        (model(by=dict[str, list[int]]), b'{"by": {"secret": [1, "secret"]}}', "by[][1]"),
        (model(n=Annotated[str, pydantic.AfterValidator(refuse)]), b'{"n": "secret"}', "n"),
        (model(n=Annotated[str, pydantic.AfterValidator(crash)]), b'{"n": "secret"}', ""),
        (model(config=ConfigDict(extra="forbid")), b'{"secret": 1}', "[]"),
        (model(pay=Card | Cash), b'{"pay": {"kind": "secret"}}', "pay.kind"),
        (Line, b'{"sku": "secret"}', "price"),
        (Line, b'{"sku": "secret', ""),
        (Ledger, b'{"entries": {"secret": [{"x": "secret"}]}}', "entries[][0].x"),
    ],
)
def test_an_error_has_the_path_and_no_payload(cls, body, path):
    serialize, deserialize = serdes(cls, fallback=json.loads)
    prefix = b"\0" + serialize.registry.register("events", *serialize.schemas).to_bytes(4)
    for data in (prefix + body, body):
        with pytest.raises(DecodeError) as caught:
            deserialize(data)
        assert caught.value.path == path
        assert "secret" not in "".join(traceback.format_exception(caught.value))


def test_the_limit_on_depth_holds_both_ways():
    cls = model(n=Any)
    serialize, deserialize = serdes(cls, fallback=json.loads)
    body = b'{"n":' + b"[" * 120 + b"]" * 120 + b"}"
    for data in (serialize(cls(n=1))[:5] + body, body):
        with pytest.raises(DecodeError, match=r"limits\.depth"):
            deserialize(data)
    with pytest.raises(EncodeError, match=r"limits\.depth"):
        serialize(cls.model_validate_json(body))


@pytest.mark.parametrize("amount", ["1e2000", "1E-2_000", "9" * 1001, r"1e\u0039999"])
def test_the_limit_on_a_decimals_digits(amount):
    deserialize = serdes(model(amounts=list[Decimal], id=str), fallback=json.loads)[1]
    assert deserialize(b'{"amounts": ["1e900"], "id": "1e2000"}').amounts == [Decimal("1e900")]
    with pytest.raises(DecodeError, match=r"limits\.decimal_digits"):
        deserialize(b'{"amounts": ["%s"], "id": ""}' % amount.encode())


def test_use_latest_takes_a_naive_time():
    registry, old = Registry("memory://"), model(at=datetime)
    registry.register("events", JsonSchema.from_type(model(at=datetime, note=(str, ""))))
    serialize = Serializer(registry, JsonSchema.from_type(old), subject="events", use_latest=True)
    assert serialize(old(at=datetime(2024, 5, 17)))[5:] == b'{"at":"2024-05-17T00:00:00"}'
