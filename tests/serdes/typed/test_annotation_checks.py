"""What a class's schema would take, and the class would misread or could not read."""

from dataclasses import dataclass, make_dataclass
from datetime import UTC, date, datetime, time, timedelta
from enum import Flag, IntFlag
from ipaddress import IPv4Address, IPv4Interface, IPv6Address
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import pytest
from pydantic import HttpUrl
from typing_extensions import TypedDict

from tests.serdes.support import record
from tests.serdes.typed.support import carried
from tests.serdes.typed.test_more_annotations import VALUES, Rights
from wiretag import Avro, EncodeError, check


class Stop(NamedTuple):
    wait: timedelta


@dataclass
class Chain:
    at: datetime
    rest: "Chain | None" = None


def holding(hint):
    return make_dataclass("R", [("x", hint)])


@pytest.mark.parametrize(
    ("hint", "value", "path"),
    [
        *((hint, 30, "x") for hint in (datetime, date, time, timedelta, datetime | None)),
        (timedelta, 30.0, "x"),
        (timedelta, Rights.READ, "x"),
        (list[datetime], [1], "x[0]"),
        (set[date], {1}, "x[0]"),
        (dict[str, timedelta], {"a": 1}, "x[]"),
        (dict[int, timedelta], {1: 1}, "x[]"),
        (Stop | None, Stop(1), "x.wait"),
        (TypedDict("Span", {"wait": timedelta}), {"wait": 1}, "x.wait"),
        (Chain, Chain(datetime.now(UTC), Chain(1)), "x.rest.at"),
        (Rights, Flag("Other", "A").A, "x"),
        (Rights, IntFlag("Other", "A").A, "x"),
        (Rights, 8, "x"),
        (IPv4Address, IPv4Interface("192.0.2.1/24"), "x"),
        (IPv4Address, IPv6Address("::1"), "x"),
        (IPv4Address | None, "nope", "x"),
        (HttpUrl, "nope", "x"),
        (dict[int, str], {"x": "a"}, "x[]"),
        (dict[UUID, str], {"x": "a"}, "x[]"),
        (dict[IPv4Address, str], {"nope": "a"}, "x[]"),
    ],
)
def test_it_is_refused_in_an_instance_and_in_a_dict(hint, value, path):
    cls = holding(hint)
    for event, writer in (cls(value), cls), ({"x": value}, cls), (cls(value), Avro.from_type(cls)):
        with pytest.raises(EncodeError, match="expected") as caught:
            carried(event, writer)
        assert caught.value.path == path


@pytest.mark.parametrize(
    ("hint", "value", "read"),
    [
        (IPv4Address, "192.0.2.1", IPv4Address("192.0.2.1")),
        (Path, "a", Path("a")),
        (Rights, 1, Rights.READ),
        (dict[int, str], {"1": "a"}, {1: "a"}),
        (datetime | float, 1.5, 1.5),
    ],
)
def test_another_form_that_the_class_reads_is_taken(hint, value, read):
    assert carried(holding(hint)(value)).x == read


def test_a_schema_of_the_users_own_takes_counts():
    schema = record("R", x={"type": "long", "logicalType": "timestamp-millis"})
    for event in {"x": 1000}, holding(datetime)(1000):
        assert carried(event, schema) == {"x": datetime.fromtimestamp(1, UTC)}


@pytest.mark.parametrize(("hint", "value"), VALUES, ids=lambda each: str(each)[:30])
def test_a_dict_may_hold_the_classs_own_types(hint, value):
    assert carried({"x": value}, holding(hint)).x == value


@pytest.mark.parametrize(
    ("old", "new", "path"),
    [
        (int, timedelta, "x"),
        (list[timedelta | None], list[int | None], "x[]"),
        (Rights, Flag("Rights", "WRITE READ"), "x"),
    ],
)
def test_a_number_with_another_meaning_breaks_both_ways(old, new, path):
    report = check(holding(new), holding(old))
    assert {(each.rule.id, each.path) for each in report.findings} == {("meaning-changed", path)}
    assert (report.compatible, report.deploy_order) == (False, "none")


def test_a_flags_members_may_be_renamed_or_reordered():
    assert check(holding(Flag("Rights", {"WRITE": 2, "VIEW": 1})), holding(Rights)).findings == ()
