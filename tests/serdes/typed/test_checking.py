"""`check` between classes sees what their schemas cannot say."""

from copy import deepcopy
from dataclasses import make_dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from random import Random
from typing import Annotated, Literal
from uuid import UUID

import attrs
import msgspec
import pytest
from attrs import validators
from pydantic import (
    AfterValidator,
    Field,
    FiniteFloat,
    conbytes,
    condecimal,
    confloat,
    conint,
    conlist,
    constr,
    create_model,
)

from tests.serdes.typed.support import carried
from wiretag import Avro, DecodeError, check
from wiretag.typed import Aliases, Int32

# Every example must be valid in these too.
OTHERS = {
    "state": (Literal["in-transit", "paid"], ...),
    "sku": (constr(pattern=r"^SKU-\d{4}$"), ...),
    "counts": (conlist(conint(ge=5000, le=5001), min_length=2), ...),
}


def order(hint):
    return create_model("Order", x=(hint, ...), **OTHERS)


def line(hint):
    return create_model("Line", n=(hint, ...))


def assert_shown(finding, writer, reader):
    written = finding.example.written
    assert isinstance(carried(written, Avro.from_type(writer), writer), writer)
    with pytest.raises(DecodeError) as caught:
        carried(written, Avro.from_type(writer), reader)
    assert caught.value.located == finding.example.error


def since(hint, start):
    return Annotated[hint, Field(ge=start)]


def only_even(number):
    if number % 2:
        raise ValueError("it is odd")
    return number


NEW_YEAR = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("narrow", "wide", "rule", "path"),
    [
        (Literal["a-b"], Literal["a-b", "on-hold"], "literal-missing", "x"),
        (Literal[1, 2] | None, Literal[1, 2, 3] | None, "literal-missing", "x"),
        (Literal["a-b"], str, "literal-missing", "x"),
        (Literal[1, 2], conint(ge=1, le=3), "literal-missing", "x"),
        (conint(le=100), conint(le=1000), "bound-exceeded", "x"),
        (conint(gt=0), conint(ge=0), "bound-exceeded", "x"),
        (conint(multiple_of=10), conint(multiple_of=5), "bound-exceeded", "x"),
        (conint(le=0) | conint(ge=2), int, "bound-exceeded", "x"),
        (Annotated[int | None, Field(lt=9)], int | None, "bound-exceeded", "x"),
        (confloat(lt=1), confloat(le=1), "bound-exceeded", "x"),
        (confloat(le=1), confloat(lt=1.000001), "bound-exceeded", "x"),
        (FiniteFloat, float, "bound-exceeded", "x"),
        (condecimal(le=Decimal("9.5")), condecimal(le=Decimal("9.51")), "bound-exceeded", "x"),
        (condecimal(max_digits=20), condecimal(max_digits=21), "bound-exceeded", "x"),
        (since(date, date(2020, 1, 2)), since(date, date(2020, 1, 1)), "bound-exceeded", "x"),
        (since(datetime, NEW_YEAR), datetime, "bound-exceeded", "x"),
        (constr(max_length=50), constr(max_length=255), "bound-exceeded", "x"),
        (constr(min_length=1), str, "bound-exceeded", "x"),
        (constr(pattern="^[A-Z]{3}$"), constr(pattern="^[A-Z]{3,4}$"), "bound-exceeded", "x"),
        (conbytes(max_length=16), bytes, "bound-exceeded", "x"),
        (conlist(int, max_length=10), list[int], "bound-exceeded", "x"),
        (tuple[int, int], list[int], "bound-exceeded", "x"),
        (list[conint(ge=0)], list[int], "bound-exceeded", "x[]"),
        (dict[UUID, int], dict[str, int], "bound-exceeded", "x"),
        (dict[Enum("K", "A"), int], dict[Enum("K", "A B"), int], "literal-missing", "x"),
        (dict[str, line(conint(le=5))], dict[str, line(int)], "bound-exceeded", "x[].n"),
        (line(conint(le=5)) | str | None, line(int) | str | None, "bound-exceeded", "x.n"),
        (Annotated[int, AfterValidator(only_even)], int, "class-refuses", "x"),
    ],
)
def test_what_only_the_wider_class_takes_breaks_the_narrower(narrow, wide, rule, path):
    narrow, wide = order(narrow), order(wide)
    for new, old, first in (wide, narrow, "consumers"), (narrow, wide, "producers"):
        report = check(new, old)
        [finding] = [each for each in report.findings if each.rule.breaking]
        assert (finding.rule.id, finding.path) == (rule, path)
        assert report.deploy_order == f"{first} first"
        assert_shown(finding, wide, narrow)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (conint(gt=0), conint(ge=1)),
        (Literal[1, 2], conint(ge=1, le=2)),
        (Literal["a-b", "c"], Literal["c", "a-b"]),
        (constr(pattern=r"^\d{4}$"), constr(pattern=r"^\d{4}$", max_length=4)),
        (Int32, Annotated[Int32, Field(lt=2**31)]),
    ],
)
def test_another_spelling_of_the_same_values_breaks_nothing(one, other):
    assert check(order(one), order(other)).findings == ()


def test_patterns_that_no_text_tells_apart_get_a_warning():
    report = check(order(constr(pattern="^[0-9]+$")), order(constr(pattern=r"^\d+$")))
    assert report.compatible
    assert {each.rule.id for each in report.findings} == {"pattern-changed"}


def test_a_length_too_great_to_show_is_still_a_break():
    [finding] = check(*(order(constr(max_length=n)) for n in (10**12, 10**11))).findings
    assert (finding.rule.id, finding.example) == ("bound-exceeded", None)


def test_bounds_are_followed_through_a_rename_and_a_promotion():
    old = create_model("Order", a=(conint(le=9), ...))
    new = create_model("Order", b=(Annotated[confloat(le=8), Aliases("a")], ...))
    [finding] = [f for f in check(new, old, level="BACKWARD").findings if f.rule.breaking]
    assert (finding.path, finding.example.written) == ("b", {"a": 9})


@pytest.mark.parametrize(
    ("hint", "narrow", "wide"),
    [
        (int, [validators.ge(0), validators.le(10**9)], validators.ge(0)),
        (str, validators.in_(["a"]), validators.in_(["a", "b"])),
        (str | None, *(validators.optional(validators.max_len(n)) for n in (90, 91))),
        (str, validators.matches_re("a{9}"), validators.matches_re("a{9,10}")),
    ],
)
def test_attrs_validators(hint, narrow, wide):
    old, new = (
        attrs.make_class("Order", {"x": attrs.field(validator=each)}) for each in (narrow, wide)
    )
    old.__annotations__ = new.__annotations__ = {"x": hint}
    [finding] = [each for each in check(new, old).findings if each.rule.breaking]
    assert finding.hurts == "old readers"
    assert_shown(finding, new, old)


@pytest.mark.parametrize("make", [make_dataclass, msgspec.defstruct])
def test_a_bound_that_a_class_only_declares_counts_but_has_no_example(make):
    old, new = (make("Order", [("x", Annotated[int, msgspec.Meta(le=n)])]) for n in (5, 6))
    [finding] = check(new, old).findings
    assert (finding.rule.id, finding.example) == ("bound-exceeded", None)


@pytest.mark.parametrize(("old", "new"), [(Int32, int), (Literal["a"], Literal["a", "b"])])
def test_the_example_of_a_break_in_the_schema_is_a_valid_instance(old, new):
    [finding] = check(order(new), order(old)).findings
    written = finding.example.written
    assert order(new)(**written).counts
    with pytest.raises(DecodeError):
        carried(written, Avro.from_type(order(new)), order(old))


def test_a_report_on_classes_can_be_copied():
    report = deepcopy(check(order(int), order(conint(le=5)), level="BACKWARD"))
    assert report.deploy_order == "consumers first"


def test_against_a_schema_it_says_what_it_cannot_know():
    report = check(order(int), Avro.from_type(order(int)))
    [finding] = report.findings
    assert (report.compatible, finding.rule.id) == (True, "constraints-unknown")
    assert "state, sku, counts" in finding.detail


def test_the_verdict_on_random_bounds_is_that_of_the_classes():
    random, numbers = Random(0), range(-40, 41)

    def bounded():
        low = {random.choice(["gt", "ge"]): random.randrange(-20, 5)}
        high = {random.choice(["lt", "le"]): random.randrange(12, 20)}
        return line(conint(**low, **high, multiple_of=random.choice([None, None, 2, 3, 6])))

    def taken(cls):
        return {n for n in numbers if cls.__pydantic_validator__.isinstance_python({"n": n})}

    for _ in range(150):
        new, old = bounded(), bounded()
        report = check(new, old, level="BACKWARD")
        assert [f.rule.id for f in report.findings] == ["bound-exceeded"] * bool(
            taken(old) - taken(new)
        )
