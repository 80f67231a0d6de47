"""Instances in and out of Avro."""

import asyncio
import gc
import json
import sys
from dataclasses import InitVar, dataclass, field, make_dataclass
from decimal import Decimal
from enum import Enum, StrEnum
from functools import cached_property
from typing import Literal
from uuid import UUID

import attrs
import msgspec
import pydantic
import pytest

from tests.serdes.formats.avro.helpers import array, enum
from tests.serdes.support import PAID, REFUND, record
from tests.serdes.typed.support import carried
from wiretag import (
    AsyncDeserializer,
    AsyncSerializer,
    Avro,
    DecodeError,
    Deserializer,
    EncodeError,
    Registry,
    SchemaError,
    Serializer,
)
from wiretag.typed import Name


def _dataclass(**options):
    return lambda name, body: dataclass(type(name, (), body), **options)


def _struct(**options):
    return lambda name, body: type(msgspec.Struct)(name, (msgspec.Struct,), body, **options)


def _attrs(name, body):
    hook = {"__attrs_post_init__": body["__post_init__"]} if "__post_init__" in body else {}
    return attrs.frozen(type(name, (), body | hook))


def _model(name, body):
    if hook := body.pop("__post_init__", None):
        body["check"] = pydantic.model_validator(mode="after")(lambda self: hook(self) or self)
    return type(name, (pydantic.BaseModel,), body | {"__module__": __name__})


KINDS = {
    "dataclass": _dataclass(),
    "frozen keyword-only dataclass": _dataclass(frozen=True, kw_only=True),
    "dataclass with slots": _dataclass(frozen=True, slots=True),
    "Struct": _struct(),
    "frozen keyword-only Struct": _struct(frozen=True, kw_only=True),
    "attrs": _attrs,
    "pydantic": _model,
}


@pytest.fixture(params=KINDS)
def define(request):
    def define(name, body=(), **hints):
        return KINDS[request.param](name, {"__annotations__": hints, **dict(body)})

    return define


def test_nested_instances_write_the_bytes_of_their_dicts(define):
    item = define("Item", sku=str)
    order = define("Order", {"note": None}, id=int, items=list[item], note=str | None)
    value, registry = order(id=1, items=[item(sku="a")]), Registry("memory://")
    plain = {"id": 1, "items": [{"sku": "a"}]}
    for schema in order, Avro.from_type(order):
        serialize = Serializer(registry, schema)
        assert serialize(value) == serialize(plain) == serialize(value)
        assert Deserializer(registry, schema, into=order)(serialize(value)) == value
    assert Deserializer(registry, into=order).read(serialize(value)).value == value
    assert Deserializer(registry, order)(None) is None


def test_versions_of_a_class_read_each_other(define):
    old, new = define("R", a=int), define("R", {"b": 5}, a=float, b=int)
    assert carried(old(a=1), reader=new) == new(a=1.0, b=5)
    assert carried(define("R", b=int, a=int)(a=1, b=2), reader=old) == old(a=1)


def test_the_class_chooses_the_branch_both_ways(define):
    paid, cancelled = define("Paid", id=int), define("Cancelled", id=int)
    change = define("Change", to=list[paid | cancelled | None])
    value = change(to=[cancelled(id=1), paid(id=1), None])
    assert [type(each) for each in carried(value).to] == [cancelled, paid, type(None)]
    assert carried(value, reader=Avro.from_type(change))["to"][0].branch == "Cancelled"
    for cls in paid, cancelled:
        assert type(carried(cls(id=1), [paid, cancelled])) is cls
        assert (
            type(carried(cls(id=1), Avro.from_type(paid | cancelled), into=[paid, cancelled]))
            is cls
        )


def test_enums_with_a_symbol_in_common_stay_apart():
    colour, size = Enum("Colour", "RED OTHER"), StrEnum("Size", {"OTHER": "OTHER"})
    cls = make_dataclass("R", [("x", list[colour | size])])
    value = cls([size.OTHER, colour.OTHER, colour.RED])
    assert all(a is b for a, b in zip(carried(value).x, value.x, strict=True))
    schema = Avro.from_type(cls)
    assert carried(carried(value, reader=schema), schema, cls) == value


def test_a_look_alike_of_another_class_is_refused():
    paid, cancelled, other = (make_dataclass(name, [("id", int)]) for name in ("Paid", "Off", "X"))
    change = make_dataclass("Change", [("to", paid | cancelled)])
    for schema, value in (
        (paid, other(1)),
        ([paid, cancelled], other(1)),
        (change, change(other(1))),
    ):
        with pytest.raises(EncodeError, match=r"expected Paid.*, got X"):
            carried(value, schema)


def test_a_subclass_is_written_as_its_base_unless_that_would_drop_a_field():
    base = make_dataclass("Paid", [("id", int)])
    alike = make_dataclass("Alike", [], bases=(base,))
    more = make_dataclass("More", [("tip", int)], bases=(base,))
    assert carried(alike(1), [base, REFUND]) == base(1)
    assert carried(more(1, 2)) == more(1, 2)
    with pytest.raises(EncodeError, match="tip: the schema has no such field"):
        carried(more(1, 2), base)


@pytest.mark.parametrize("alias", ["n2", pydantic.AliasChoices("n2"), pydantic.AliasPath("a", 0)])
@pytest.mark.parametrize("config", [{}, {"validate_by_alias": False, "validate_by_name": True}])
def test_no_alias_makes_pydantic_pass_over_a_value(alias, config):
    field = pydantic.Field(0, validation_alias=alias)
    model = pydantic.create_model("R", __config__=config, n=(int, field))
    if isinstance(alias, pydantic.AliasPath) and not config:
        with pytest.raises(SchemaError, match=r"R\.n: with an AliasPath"):
            carried({"n": 1}, model)
    else:
        assert carried({"n": 1}, model).n == 1


def test_pydantics_extras_are_not_dropped():
    model = pydantic.create_model("R", __config__={"extra": "allow"}, id=int)
    with pytest.raises(EncodeError, match="tip: the schema has no such field"):
        carried(model(id=1, tip=2))


def test_a_list_of_classes_goes_with_a_list_of_schemas():
    @dataclass
    class Paid:
        id: int

    @dataclass
    class Repayment:
        id: int
        reason: str

    options = {"writer": [PAID, REFUND], "into": [Repayment, Paid]}
    assert carried(Paid(1), **options) == Paid(1)
    assert carried(("Refund", Repayment(1, "late")), **options) == Repayment(1, "late")
    with pytest.raises(SchemaError, match="a class for each schema"):
        Deserializer(Registry("memory://"), [PAID, REFUND], into=Paid)


def test_checks_run_and_their_text_stays_out_of_the_error(define):
    def check(self):
        if self.card != "fine":
            raise ValueError(f"bad card {self.card}")

    item = define("Item", {"__post_init__": check}, card=str)
    order = define("Order", items=list[item])
    assert carried({"items": [{"card": "fine"}]}, order).items == [item(card="fine")]
    with pytest.raises(DecodeError, match="Item refused it") as caught:
        carried({"items": [{"card": "fine"}, {"card": "4111"}]}, order)
    assert caught.value.path == "items[1]"
    assert caught.value.schema_id is not None
    assert "bad card" not in str(caught.value)
    assert "bad card 4111" in str(caught.value.original)


def test_pydantic_names_the_field():
    with pytest.raises(DecodeError) as caught:
        carried({"n": -1}, pydantic.create_model("R", n=pydantic.PositiveInt))
    assert caught.value.path == "n"


def test_a_wrong_attribute_is_an_encode_error_with_its_path():
    item = make_dataclass("Item", [("count", int), ("tags", set[str])])
    order = make_dataclass("Order", [("items", list[item])])
    for bad, path in (item(1.5, set()), "count"), (item(1, {2}), "tags[0]"), ("text", ""):
        with pytest.raises(EncodeError) as caught:
            carried(order([item(1, set()), bad]))
        assert caught.value.path == f"items[1].{path}".rstrip(".")


def test_an_instance_that_contains_itself_is_refused():
    @dataclass
    class Node:
        next: "Node | None"
        others: "tuple[Node, int] | None" = None

    node = Node(None)
    for links in (node, None), (None, (node, 1)):
        node.next, node.others = links
        with pytest.raises(EncodeError, match=r"limits\.depth"):
            carried(node)


def test_a_dataclass_that_does_more_than_assign_is_really_called():
    @dataclass
    class OwnInit:
        n: int

        def __init__(self, n):
            self.n = n + 1

    @dataclass
    class OwnSetter:
        n: int

        def __setattr__(self, name, value):
            super().__setattr__(name, value + 1)

    @dataclass
    class WithInitVar:
        n: int
        step: InitVar[int] = 1

        def __post_init__(self, step):
            self.n += step

    class Property(make_dataclass("Base", [("n", int)])):
        n = property(lambda self: self._n, lambda self, n: setattr(self, "_n", n + 1))

    for cls in OwnInit, OwnSetter, WithInitVar, Property:
        assert carried({"n": 1}, cls).n == 2


def test_other_attributes_are_no_part_of_the_event_but_a_computed_field_is():
    @dataclass
    class Order:
        id: int
        serial: int = field(init=False)

        def __post_init__(self):
            self.serial, self.extra = 0, "x"

        @cached_property
        def label(self):
            return f"#{self.id}"

    value = Order(1)
    value.serial = 7
    assert value.label == "#1"
    assert vars(carried(value)) == {"id": 1, "serial": 7, "extra": "x"}


def test_each_instance_has_its_own_default():
    cls = make_dataclass("R", [("tags", list[str], field(default_factory=list))])
    registry = Registry("memory://")
    data, deserialize = Serializer(registry, record("R"))({}), Deserializer(registry, cls)
    assert deserialize(data).tags is not deserialize(data).tags


def test_equal_sets_give_equal_bytes():
    cls = make_dataclass("R", [("x", set[int])])
    assert list({8, 0}) != list({0, 8})
    assert carried(cls({8, 0}), reader=Avro.from_type(cls)) == {"x": [0, 8]}


Stage = Enum("Stage", {"NEW": "new"})


@pytest.mark.parametrize(
    ("kind", "hint", "value", "plain", "bad"),
    [
        ("string", UUID, UUID(int=7), str(UUID(int=7)), "secret"),
        ("string", Decimal, Decimal("1.50"), "1.50", "secret"),
        ("string", Stage, Stage.NEW, "new", "secret"),
        ("string", Literal["a-b"], "a-b", "a-b", "secret"),
        ("long", float, 2.0, 2, 2**53 + 1),
        (array("long"), tuple[int, int], (1, 2), [1, 2], [1, 2, 3]),
    ],
)
def test_into_a_type_that_holds_only_some_of_the_values(kind, hint, value, plain, bad):
    schema, cls = record("R", x=kind), make_dataclass("R", [("x", hint)])
    assert carried(cls(value), schema) == {"x": plain}
    assert repr(carried({"x": plain}, schema, into=cls)) == repr(cls(value))
    with pytest.raises(DecodeError) as caught:
        carried({"x": bad}, schema, into=cls)
    assert caught.value.path == "x"
    assert str(bad) not in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "hint", "problem"),
    [
        ("string", int, "x: the schema can give str, and the class takes only int"),
        ("double", int, "x: the schema can give float"),
        (["null", "long"], int, "x: the schema can give None"),
        (array("long"), list[str], r"x\[\]: the schema can give int"),
        (enum("new", "old"), Stage, "x: the schema can give the symbol old"),
        (
            json.loads(PAID.text),
            make_dataclass("P", [("idd", int, 0)]),
            r"x\.idd: the schema has no",
        ),
        (json.loads(PAID.text), make_dataclass("P", [("k", InitVar[int])]), "x: P cannot be made"),
        (
            [json.loads(s.text) for s in (PAID, REFUND)],
            make_dataclass("Paid", []),
            "x: no class is named shop.Refund",
        ),
        ("long", "Nowhere", "x: its annotation cannot be resolved"),
    ],
)
def test_a_class_that_does_not_fit_is_refused_at_once(kind, hint, problem):
    with pytest.raises(SchemaError, match=rf"R does not fit Avro shop\.R: {problem}"):
        Deserializer(
            Registry("memory://"), record("R", x=kind), into=make_dataclass("R", [("x", hint)])
        )


def test_an_annotation_that_only_a_type_checker_knows_does_not_stop_writing():
    assert carried(make_dataclass("R", [("id", "Nowhere")])(1), PAID) == {"id": 1}


def test_what_the_class_lacks_is_unseen_only_if_the_writer_has_it():
    reader = record("Paid", id="long", tip=("long", 0), note=("string", ""))
    registry = Registry("memory://")
    data = Serializer(registry, record("Paid", id="long", tip="long"))({"id": 1, "tip": 2})
    event = Deserializer(registry, reader, into=make_dataclass("Paid", [("id", int)])).read(data)
    assert (event.unseen, event.defaulted) == (("tip",), ())


def test_a_class_that_is_no_kind_of_record_is_refused():
    with pytest.raises(SchemaError, match="got the class Decimal"):
        Serializer(Registry("memory://"), Decimal)


@Name("Order")
@dataclass
class InCents:
    cents: int


@dataclass
class Order:
    euros: Decimal
    currency: str = "EUR"


@pytest.mark.parametrize("result", [Order, dict])
def test_an_upgrade_takes_and_gives_instances(result):
    upgrades = {InCents: lambda old: result(euros=Decimal(old.cents) / 100)}
    assert carried(InCents(250), reader=Order, upgrades=upgrades) == Order(Decimal("2.5"))
    with pytest.raises(DecodeError, match="euros: its upgrade's result does not fit"):
        carried(InCents(250), reader=Order, upgrades={InCents: lambda old: result(euros="x")})


def test_a_fallbacks_result_becomes_an_instance():
    deserialize = Deserializer(Registry("memory://"), Order, fallback=json.loads)
    assert deserialize(b'{"euros": "2.50"}') == Order(Decimal("2.50"))
    for data in b'{"euros": true}', b"{}":
        with pytest.raises(DecodeError, match="euros: "):
            deserialize(data)


def test_the_async_classes():
    async def carry(registry):
        data = await AsyncSerializer(registry, [Order, PAID])(Order(Decimal(1)))
        return await AsyncDeserializer[Order](registry, Avro.from_type(Order), into=Order)(data)

    assert asyncio.run(carry(Registry("memory://"))) == Order(Decimal(1))


def test_good_and_failing_calls_leak_nothing(define):
    def check(self):
        assert self.tags

    cls = define("R", {"__post_init__": check}, id=int, tags=list[str])
    registry = Registry("memory://")
    serialize, deserialize = Serializer(registry, cls), Deserializer(registry, cls)
    good, bad = serialize({"id": 10**6, "tags": ["ab"]}), serialize({"id": 10**6, "tags": []})

    def blocks_after(rounds):
        for _ in range(rounds):
            serialize(deserialize(good))
            with pytest.raises(DecodeError):
                deserialize(bad)
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(50)
    assert blocks_after(1000) - before < 500


@pytest.mark.parametrize(
    "hint", [pydantic.Base64Bytes, pydantic.Base64Str | None, pydantic.Json[list[int]]]
)
def test_a_type_that_each_read_would_decode_again_is_refused(hint):
    with pytest.raises(SchemaError, match=r"R\.x: pydantic would decode the value twice"):
        Avro.from_type(pydantic.create_model("R", x=(hint, ...)))


def test_text_is_never_read_as_the_member_of_that_name():
    cls = make_dataclass("R", [("x", Enum("Size", {"LARGE": 3}) | str)])
    with pytest.raises(SchemaError, match="x: the text 'LARGE' would be taken for the member"):
        carried(cls("LARGE"))


def test_a_refusal_spells_out_the_literal():
    cls = make_dataclass("R", [("x", Literal[1, 2])])
    with pytest.raises(DecodeError, match=r"not a value of Literal\[1, 2\]"):
        carried({"x": 3}, Avro.from_type(cls), cls)
