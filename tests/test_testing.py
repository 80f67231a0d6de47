"""wiretag.testing, as a user's own suite uses it."""

import enum
import ipaddress
import json
import re
import subprocess
import sys
from dataclasses import dataclass, make_dataclass, replace
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest

from tests.serdes import versions
from tests.serdes.formats.protobuf.helpers import generated, proto
from tests.serdes.support import PAID, REFUND, record
from tests.test_evolving import FORMATS
from wiretag import Avro, JsonSchema, Registry, SchemaError, Serializer, check
from wiretag.testing import assert_compatible, assert_forwards, samples

V1, V2 = record("Order", id="int"), record("Order", id="int", note=("string", ""))
FORMAT_1 = {
    "format": 1,
    "versions": [
        {
            "schemaType": "AVRO",
            "schema": '{"type":"record","name":"Bill","fields":[{"name":"p","type":"shop.Paid"}]}',
            "imports": {"shop.Paid": {"schemaType": "AVRO", "schema": PAID.text, "imports": {}}},
        }
    ],
}


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    def record_version(current):
        with monkeypatch.context() as patch:
            patch.setenv("WIRETAG_RECORD", "1")
            assert_compatible(current, tmp_path / "history")
        return tmp_path / "history"

    monkeypatch.delenv("WIRETAG_RECORD", raising=False)
    return record_version


def test_a_new_version_must_be_recorded(recorded):
    history = recorded([V1, PAID])
    assert_compatible([V1, PAID], history)
    with pytest.raises(AssertionError, match=r"compatible, but .*shop\.Order\.json lacks it"):
        assert_compatible([V2, PAID], history)
    recorded(V2)
    assert_compatible(V2, history)
    assert_compatible(V1, history)


def test_a_break_is_explained_and_never_recorded(recorded):
    history = recorded(V1)
    recorded(V2)
    before = (history / "shop.Order.json").read_text()
    with pytest.raises(AssertionError) as caught:
        recorded(record("Order", id="long"))
    assert "number-narrowed at id hurts old readers, against version 1, version 2" in str(
        caught.value
    )
    assert 'written  {"id": 2147483648}' in str(caught.value)
    assert (history / "shop.Order.json").read_text() == before


def test_a_history_in_format_1_opens(tmp_path):
    bill = Avro(FORMAT_1["versions"][0]["schema"], imports=[PAID])
    (tmp_path / "Bill.json").write_text(json.dumps(FORMAT_1), encoding="utf-8-sig")
    assert_compatible(bill, tmp_path)
    for text in json.dumps(FORMAT_1 | {"format": 2}), "<<<<<<< HEAD":
        (tmp_path / "Bill.json").write_text(text)
        with pytest.raises(SchemaError, match=r"Bill\.json"):
            assert_compatible(bill, tmp_path)


def test_samples_vary_and_repeat():
    values = samples([PAID, REFUND], 50)
    assert values == samples([PAID, REFUND], 50) != samples([PAID, REFUND], 50, seed=1)
    assert {tuple(value) for value in values} == {("id",), ("id", "reason")}


@pytest.mark.parametrize("make", FORMATS)
def test_each_format_has_samples_and_a_history(make, recorded):
    schema = make("optional")
    serialize = Serializer(Registry("memory://"), schema)
    assert len(set(map(serialize, samples(schema, 20)))) > 2
    assert_compatible(schema, recorded(schema))
    with pytest.raises(AssertionError, match="written"):
        recorded(make("wide"))


def test_samples_of_a_class_have_its_literals():
    @dataclass
    class Line:
        kind: Literal["in-stock", "sold-out"] | None

    @dataclass
    class Order:
        version: Literal[1, 2]
        lines: dict[str, list[Line]]

    orders = samples(Order, 30)
    assert {each.version for each in orders} == {1, 2}
    lines = [line for each in orders for some in each.lines.values() for line in some]
    assert {each.kind for each in lines} == {"in-stock", "sold-out", None}


def test_samples_meet_the_bounds_of_many_fields_at_once():
    bounded = {f"n{n}": (float, pydantic.Field(gt=0, le=200)) for n in range(10)}
    assert len(samples(pydantic.create_model("Order", **bounded), 5)) == 5


def test_samples_meet_patterns_lengths_and_narrow_bounds():
    class Order(pydantic.BaseModel):
        sku: str = pydantic.Field(pattern=r"^SKU-\d{4}$")
        codes: list[pydantic.constr(min_length=20)] = pydantic.Field(min_length=5)
        year: int = pydantic.Field(ge=10**15, le=10**15 + 99, multiple_of=7)

    orders = samples(Order, 30)
    assert len({each.sku for each in orders}) > 20
    assert len({each.year for each in orders}) > 5


def test_samples_of_types_that_chance_would_not_hit():
    # pydantic's own needs email-validator.
    email = type("EmailStr", (), {"__module__": "pydantic.networks"})

    @dataclass
    class Visit:
        sender: Annotated[email, pydantic.Field(min_length=30)]
        others: dict[email, pydantic.HttpUrl]
        address: pydantic.IPvAnyAddress
        network: ipaddress.IPv6Network
        rights: enum.Flag("Rights", "READ WRITE")

    visits = samples(Visit, 20)
    assert all(re.fullmatch(r"\w{18}@example\.com", each.sender) for each in visits)
    assert {key.partition("@")[2] for each in visits for key in each.others} == {"example.com"}
    assert {each.address.version for each in visits} == {4, 6}
    assert {each.rights.value for each in visits} == {0, 1, 2, 3}


@pytest.mark.parametrize("bound", [{"minLength": 40}, {"maxLength": 15}])
def test_a_json_schemas_email_meets_its_length_bounds(bound):
    schema = JsonSchema({"type": "string", "format": "email", **bound})
    assert all(each.endswith("@example.com") for each in samples(schema, 5))


def test_samples_meet_a_models_own_length_bounds():
    class Note(pydantic.BaseModel, str_min_length=30):
        lines: list[str] = pydantic.Field(min_length=2)
        code: str = pydantic.Field(min_length=1, max_length=3)

    assert len(samples(Note, 5)) == 5


@pytest.mark.parametrize("form", [lambda cls: cls, JsonSchema.from_type])
def test_samples_take_overrides(form):
    class Line(pydantic.BaseModel):
        sku: str

    class Order(pydantic.BaseModel):
        iban: Annotated[
            str, pydantic.AfterValidator(lambda text: {"NO93": text}.get(text) or int("x"))
        ]
        line: Line
        id: int
        note: str

    overrides = {"iban": "NO93", "line": Line(sku="a"), "id": lambda random: random.randrange(3)}
    orders = samples(form(Order), 20, overrides=overrides)
    assert {(each.iban, each.line.sku) for each in orders} == {("NO93", "a")}
    assert {each.id for each in orders} == {0, 1, 2}
    assert len({each.note for each in orders}) > 5
    with pytest.raises(SchemaError, match="refuses an override: iban"):
        samples(form(Order), overrides={"iban": "x"})
    with pytest.raises(SchemaError, match="'ibam', and the fields are iban, id"):
        samples(form(Order), overrides={"ibam": "NO93"})


def test_an_override_applies_to_the_types_that_have_the_field():
    values = samples([PAID, REFUND], 20, overrides={"reason": "late"})
    assert {each.get("reason") for each in values} == {None, "late"}


def order_of(hint, **more):
    return pydantic.create_model("Order", x=(hint, ...), **more)


def test_a_history_remembers_what_a_class_took(recorded):
    price = pydantic.condecimal(le=Decimal("9.50"))
    history = recorded(order_of(Literal["in-transit"], price=(price, ...)))
    assert_compatible(order_of(Literal["in-transit"], price=(price, ...)), history)
    with pytest.raises(AssertionError) as caught:
        recorded(order_of(Literal["in-transit", "on-hold"], price=(Decimal, ...)))
    assert "literal-missing at x hurts old readers, against version 1" in str(caught.value)
    assert "price: the reader's class takes only values of at most 9.50" in str(caught.value)
    assert 'written  {"x": "on-hold"' in str(caught.value)


def test_an_accepted_break_is_not_held_against_later_versions(recorded, monkeypatch):
    narrow, wide = (order_of(pydantic.conint(le=most)) for most in (100, 1000))
    history = recorded(narrow)
    with monkeypatch.context() as patch:
        patch.setenv("WIRETAG_RECORD", "producers-first")
        with pytest.raises(AssertionError, match="run once with WIRETAG_RECORD=consumers-first"):
            assert_compatible(wide, history)
        patch.setenv("WIRETAG_RECORD", "consumers-first")
        assert_compatible(wide, history)
    assert_compatible(wide, history)
    recorded(order_of(pydantic.conint(le=1000), note=(str, "")))
    for other in narrow, order_of(int):
        with pytest.raises(AssertionError, match="bound-exceeded"):
            assert_compatible(other, history)


def test_a_history_that_has_only_the_schema_asks_for_the_constraints(recorded):
    bounded = order_of(pydantic.conint(le=100))
    history = recorded(Avro.from_type(bounded))
    assert_compatible(order_of(int), history)
    with pytest.raises(AssertionError, match="compatible, but"):
        assert_compatible(bounded, history)
    assert_compatible(bounded, recorded(bounded))


def test_a_class_that_refuses_every_sample_names_the_field():
    checked = Annotated[str, pydantic.AfterValidator(lambda sku: sku[sku.index("SKU") :])]
    model = pydantic.create_model("Order", sku=(checked, ...))
    with pytest.raises(SchemaError, match="passed the class's validators: sku"):
        samples(model)


def test_the_fixture_gives_each_test_an_empty_registry(tmp_path):
    (tmp_path / "test_own.py").write_text(
        "import pytest, wiretag\n"
        "pytest_plugins = ['wiretag.testing']\n"
        "@pytest.mark.parametrize('kind', ['int', 'string'])\n"
        "def test(registry, kind):\n"
        "    registry.register('a', wiretag.Avro(kind))\n"
    )
    run = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)
    assert b"2 passed" in run.stdout


def rebuild(event):
    event.value["items"] = [{"sku": each["sku"] + "!"} for each in event.value["items"]]


def replace_items(event):
    items = event.value["items"]
    items[:] = [event.replace(each, sku=each["sku"] + "!") for each in items]


@pytest.mark.parametrize("form", versions.NESTED)
def test_a_handler_meets_a_newer_producer_before_there_is_one(form):
    assert_forwards(replace_items, versions.version(form, 1), [versions.old_order()])
    with pytest.raises(AssertionError, match=r"adds a field.* items\[0\]: .*event\.replace"):
        assert_forwards(rebuild, versions.version(form, 1), [versions.old_order()])


def test_an_async_handler_of_classes_meets_it_in_samples():
    line = make_dataclass("Line", [("count", int)], frozen=True)
    cls = make_dataclass("Cart", [("lines", dict[str, line | None])])

    def handler(copy):
        async def handle(event):
            lines = event.value.lines
            lines |= {key: each and copy(event)(each, count=-1) for key, each in lines.items()}

        return handle

    assert_forwards(handler(lambda event: event.replace), cls)
    with pytest.raises(AssertionError, match="carry"):
        assert_forwards(handler(lambda event: replace), cls)


def test_a_copy_beside_its_original_is_told_from_a_new_item():
    line = make_dataclass("Line", [("sku", str), ("currency", str), ("count", int)])
    cls = make_dataclass("Cart", [("lines", list[line])])

    def adding(make):
        def handle(event):
            event.value.lines.append(make(event, event.value.lines[0]))

        assert_forwards(handle, cls, [cls([line("pen", "EUR", 2)])])

    adding(lambda event, old: event.replace(old, count=1))
    adding(lambda event, old: event.carry(None, replace(old, count=1)))
    adding(lambda event, old: line("fee", old.currency, old.count))
    adding(lambda event, old: line("pen", "EUR", 2))
    with pytest.raises(AssertionError, match=r"a new Line will get its default.*event\.replace"):
        adding(lambda event, old: replace(old, count=1))


def test_a_handler_of_generated_messages_meets_it_too():
    cls = generated(proto("repeated N all = 1; reserved 2 to 9; message N { int32 n = 1; }"))

    def handle(event):
        event.value.all[0].CopyFrom(cls.N(n=2))

    with pytest.raises(AssertionError, match="carry"):
        assert_forwards(handle, cls, [cls(all=[{"n": 1}])])


def test_a_change_after_an_accepted_break_is_told_of_the_registry(recorded, monkeypatch):
    history = recorded(V1)
    with monkeypatch.context() as patch:
        patch.setenv("WIRETAG_RECORD", "consumers-first")
        assert_compatible(record("Order", id="long"), history)
    with pytest.raises(AssertionError, match=r"(?s)is compatible.*registry .* will refuse it"):
        assert_compatible(record("Order", id="long", note=("string", "")), history)


def payment(pattern, masks):
    class Payment(pydantic.BaseModel):
        card: str = pydantic.Field(pattern=pattern)

        if masks:

            @pydantic.field_serializer("card")
            def mask(self, card):
                return "****" + card[-4:]

    return Payment


DIGITS, DIGITS_OR_MASK = r"^[0-9]{16}$", r"^([0-9]{12}|\*{4})[0-9]{4}$"


@pytest.mark.parametrize("level", ["FULL_TRANSITIVE", "BACKWARD", "FORWARD"])
def test_a_class_must_read_what_its_own_serializers_write(tmp_path, level):
    masking = payment(DIGITS, masks=True)
    with pytest.raises(AssertionError, match=r"(?s)own-output-refused at card.*\*{4}.*its own"):
        assert_compatible(masking, tmp_path, level=level)
    report = check(masking, payment(DIGITS, masks=False), level=level)
    assert (report.compatible, report.deploy_order) == (False, "none")


def test_and_so_must_its_earlier_versions(recorded):
    plain, masking = payment(DIGITS, masks=False), payment(DIGITS, masks=True)
    history = recorded(plain)
    with pytest.raises(AssertionError, match="class-refuses at card hurts old readers"):
        assert_compatible(masking, history)
    hurt = {each.hurts for each in check(masking, plain).findings if each.against == 0}
    assert hurt == {"old readers"}


def test_a_mask_that_the_pattern_takes_is_compatible(recorded):
    plain, masking = (payment(DIGITS_OR_MASK, masks) for masks in (False, True))
    assert check(masking, plain).findings == ()
    assert_compatible(masking, recorded(plain))


def test_so_does_a_handler_of_rows():
    def rebuild_row(event):
        event.value = {"id": 8, "sku": event.value["sku"]}

    assert_forwards(rebuild_row, versions.version("csv", 1), [versions.old_order("csv")])
