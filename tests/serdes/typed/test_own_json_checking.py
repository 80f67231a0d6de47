"""`check`, `samples` and the other test helpers, for `JsonSchema.from_type`."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, AwareDatetime, Field

from tests.serdes.typed.json_models import (
    MODELS,
    OTHERS,
    Card,
    Cash,
    Line,
    Localised,
    Order,
    model,
    serdes,
)
from wiretag import IncompatibleSchema, JsonSchema, Registry, check
from wiretag.testing import assert_compatible, assert_forwards, samples

of = JsonSchema.from_type


def rules(new, old):
    return {each.rule.id for each in check(of(new), of(old)).findings if each.rule.breaking}


@pytest.mark.parametrize("cls", [type(each) for each in MODELS + OTHERS])
def test_samples_are_instances_that_can_be_sent(cls):
    serialize, deserialize = serdes(cls)
    values = samples(of(cls), 20)
    assert {type(deserialize(serialize(each))) for each in values} == {cls}
    assert len(set(map(serialize, values))) > 1
    assert check(of(cls), of(cls)).findings == ()


def test_samples_of_several_types():
    assert set(map(type, samples([of(Card), of(Cash)], 20))) == {Card, Cash}


def test_check_compares_constraints_and_tries_validators():
    def even(number):
        assert number % 2 == 0
        return number

    old = model(n=int, price=Decimal)
    assert rules(model(n=int, price=Decimal, note=(str, "")), old) == set()
    assert rules(model(n=int, price=Decimal, note=str), old) == {"required-missing"}
    assert rules(model(n=(int, Field(gt=0)), price=Decimal), old) == {"constraint-added"}
    assert rules(model(n=int, price=(Decimal, Field(gt=0))), old) == {"class-refuses"}
    assert rules(model(n=Annotated[int, AfterValidator(even)], price=Decimal), old) == {
        "class-refuses"
    }
    assert rules(Localised, Localised) == {"own-output-refused"}


def test_a_refusal_names_the_class_for_the_command(tmp_path):
    registry = Registry(f"sqlite:///{tmp_path}/schemas.db")
    registry.register("lines", of(model("Line", sku=str, count=(int, 1), price=Decimal)))
    with pytest.raises(IncompatibleSchema, match=r"json_models:Line\+json"):
        registry.register("lines", of(Line))
    registry.close()


def test_a_history(tmp_path, monkeypatch):
    monkeypatch.setenv("WIRETAG_RECORD", "1")
    assert_compatible(of(model(n=int)), tmp_path)
    assert_compatible(of(model(n=int, note=(str, ""))), tmp_path)
    monkeypatch.delenv("WIRETAG_RECORD")
    assert_compatible(of(model(n=int, note=(str, ""))), tmp_path)
    with pytest.raises(AssertionError, match="type-changed"):
        assert_compatible(of(model(n=str)), tmp_path)


def test_assert_forwards():
    def keeps(event):
        event.value.lines = [event.replace(line, count=2) for line in event.value.lines]

    def rebuilds(event):
        event.value.lines = [line.model_copy(update={"count": 2}) for line in event.value.lines]

    values = samples(of(Order), 10)
    assert_forwards(keeps, of(Order), values, into=Order)
    with pytest.raises(AssertionError, match=r"event\.replace"):
        assert_forwards(rebuilds, of(Order), values, into=Order)


def test_assert_forwards_takes_a_naive_time():
    cls = model(at=datetime)
    seen = []
    assert_forwards(seen.append, of(cls), [value := cls(at=datetime(2024, 5, 17))], into=cls)
    assert [event.value for event in seen] == [value]


def test_examples_get_samples_past_a_validator():
    def known(code):
        assert code == "EUR"
        return code

    cls = model(currency=Annotated[str, AfterValidator(known), Field(examples=["EUR"])])
    assert {each.currency for each in samples(of(cls), 5)} == {"EUR"}


def text_with(part, **field):
    def has_part(text):
        assert part in text
        return text

    return Annotated[str, AfterValidator(has_part), Field(**field)]


def order_with(code, note=str):
    line = model("Line", code=code, other=code)
    return model(customer=model("Customer", first=line, lines=list[line]), note=note)


both_formats = pytest.mark.parametrize("schema", [of, lambda cls: cls], ids=["json", "avro"])


@both_formats
@pytest.mark.parametrize("code", [text_with("@"), text_with("NO93", examples=["NO9386"])])
def test_a_nested_validator_does_not_stop_the_trial(schema, code):
    new, old = order_with(code, text_with("never")), order_with(code)
    report = check(schema(new), schema(old), level="BACKWARD")
    assert [(each.rule.id, each.path) for each in report.findings] == [("class-refuses", "note")]


@both_formats
def test_check_says_where_it_could_not_try_the_classes(schema):
    new, old = (model(customer=model("Customer", iban=text_with("NO93"))) for _ in range(2))
    [finding] = check(schema(new), schema(old), level="BACKWARD").findings
    assert (finding.rule.id, finding.path) == ("class-untried", "customer.iban")
    assert "examples=" in finding.rule.fix


@both_formats
def test_examples_are_used_at_any_depth(schema):
    orders = samples(schema(order_with(text_with("NO93", examples=["NO9386"]))), 20)
    assert {each.customer.first.code for each in orders} == {"NO9386"}
    assert {line.other for each in orders for line in each.customer.lines} == {"NO9386"}


def decimal(**limits):
    return Annotated[Decimal, Field(**limits)]


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (decimal(max_digits=12, decimal_places=2), decimal(max_digits=14, decimal_places=4)),
        (decimal(max_digits=21, decimal_places=2), decimal(max_digits=22, decimal_places=2)),
        (decimal(max_digits=20), decimal(max_digits=21)),
        (decimal(decimal_places=18), Decimal),
        (decimal(ge=0), decimal(ge=-5)),
        (decimal(gt=0), decimal(ge=0)),
        (decimal(le=10**6), decimal(lt=10**6 + 1)),
        (AwareDatetime, datetime),
    ],
)
def test_check_tries_the_extremes_that_a_schema_does_not_show(narrow, wide):
    def found(new, old):
        schemas = (of(model(part=model("Part", value=each | None))) for each in (new, old))
        return [(each.rule.id, each.path) for each in check(*schemas, level="BACKWARD").findings]

    assert found(narrow, wide) == [("class-refuses", "part.value")]
    assert found(wide, narrow) == []
