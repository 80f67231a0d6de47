"""A format that has only the methods that `Schema` requires, and one line in the formats' table."""

import json
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import wiretag
from wiretag import (
    DecodeError,
    Deserializer,
    EncodeError,
    IncompatibleSchema,
    Registry,
    Schema,
    SchemaError,
    Serializer,
    check,
)
from wiretag.cli import schema_names
from wiretag.serdes.codec.nodes import Converted, FunctionWriter, Rest
from wiretag.serdes.formats.catalog import FORMATS, Format, Naming, load_schema
from wiretag.serdes.mismatches import TYPE_CHANGED, Mismatch
from wiretag.serdes.schema import Resolution
from wiretag.serdes.values.value_type import RecordField, RecordType, ScalarType, ValueType
from wiretag.testing import assert_forwards, samples

TYPES = {
    "int": (int, lambda text: int(float(text))),
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "date": (date, date.fromisoformat),
}


class Pipes(Schema):
    """A body is its columns' values, with `|` between. Any may be empty, for None."""

    schema_type = "JSON"
    content_type = "text/x-pipes"
    registry_can_judge = False

    def __init__(self, title, **columns):
        self.name, self.columns, self.imports = title, columns, {}
        self.text = json.dumps(
            {"title": title, "contentMediaType": self.content_type, "x-pipes": [*columns.items()]}
        )

    @classmethod
    def load(cls, path):
        return cls.from_registry(Path(path).read_text(), {})

    @classmethod
    def from_registry(cls, text, imports):
        document = json.loads(text)
        return cls(document["title"], **dict(document["x-pipes"]))

    def content(self):
        return self.text

    def build_value_type(self):
        fields = (
            RecordField(name, ValueType.of(ScalarType(TYPES[kind][0])), optional=True)
            for name, kind in self.columns.items()
        )
        return ValueType.of(RecordType(self.name).define(fields))

    def writer(self):
        return FunctionWriter(self._write, self.columns)

    def resolve(self, writer):
        return Resolution(
            Converted(Rest(), partial(self._read, writer)),
            unseen=tuple(name for name in writer.columns if name not in self.columns),
            defaulted=tuple(name for name in self.columns if name not in writer.columns),
        )

    def mismatches(self, writer, between=()):
        for name, kind in self.columns.items():
            if writer.columns.get(name, kind) != kind:
                yield Mismatch(TYPE_CHANGED, name, f"{writer.columns[name]} is read as {kind}")

    def _write(self, value):
        for name in value.keys() - self.columns.keys():
            raise EncodeError("there is no such column", name)
        cells = ("" if value.get(name) is None else str(value[name]) for name in self.columns)
        return "|".join(cells).encode()

    def _read(self, writer, body):
        cells = dict(zip(writer.columns, body.decode().split("|"), strict=True))
        return {
            name: TYPES[kind][1](cells[name]) if cells.get(name) else None
            for name, kind in self.columns.items()
        }


V1 = Pipes("Payment", id="int", amount="decimal")
V2 = Pipes("Payment", id="int", day="date", amount="decimal")
OLD = {"id": 7, "amount": Decimal("1.50")}
NEW = OLD | {"day": date(2026, 1, 2)}


@dataclass
class Payment:
    id: int | None
    amount: Decimal | None


@pytest.fixture(autouse=True)
def _in_the_table(monkeypatch):
    monkeypatch.setitem(sys.modules, "wiretag.serdes.formats.pipes", SimpleNamespace(Pipes=Pipes))
    entry = Format("pipes", "", "JSON", (".pipes",), ("text/x-pipes",))
    monkeypatch.setitem(FORMATS, "Pipes", entry)
    yield
    vars(wiretag).pop("Pipes", None)


@pytest.fixture(params=["embedded", "served"])
def registries(request, tmp_path):
    """Two clients of one registry, so that the second must parse what the first stored."""
    url = f"sqlite:///{tmp_path}/schemas.db"
    if request.param == "served":
        url = request.getfixturevalue("served_registry").url
    with Registry(url) as first, Registry(url) as second:
        yield first, second


@pytest.fixture
def registry():
    with Registry("memory://", compatibility="NONE") as empty:
        yield empty


def test_it_is_found_by_its_name_and_by_its_suffix(tmp_path):
    (tmp_path / "payment.pipes").write_text(V1.text)
    assert wiretag.Pipes is Pipes
    assert load_schema(tmp_path / "payment.pipes") == V1


def test_versions_are_registered_and_read_each_other(registries):
    producers, consumers = registries
    old, new = Serializer(producers, V1)(OLD), Serializer(producers, V2)(NEW)
    assert new[5:] == b"7|2026-01-02|1.50"
    event = Deserializer(consumers, V1).read(new)
    assert (event.value, event.writer, event.unseen) == (OLD, V2, ("day",))
    event = Deserializer(consumers, V2).read(old)
    assert (event.value, event.defaulted) == (OLD | {"day": None}, ("day",))
    assert Deserializer(consumers)(new) == NEW
    with pytest.raises(DecodeError):
        Deserializer(consumers, V1)(new + b"|")


def test_check_and_the_registry_refuse_a_breaking_version(registries):
    broken = Pipes("Payment", id="date", amount="decimal")
    assert check(V2, V1).compatible
    assert {(f.rule.id, f.path) for f in check(broken, V1).findings} == {("type-changed", "id")}
    registries[0].register("payments", V1)
    with pytest.raises(IncompatibleSchema, match="type-changed"):
        registries[1].register("payments", broken)


def test_the_order_of_columns_counts_as_layout():
    assert V1.layout() != Pipes("Payment", amount="decimal", id="int").layout()


def test_a_serializer_of_several_types_tells_their_dicts_apart(registry):
    serialize = Serializer(registry, [V1, Pipes("Refund", payment="int")])
    read = Deserializer(registry).read
    assert [read(serialize(each)).name for each in (OLD, {"payment": 7})] == ["Payment", "Refund"]


def relayed(registry, writer, reader, value, **changes):
    event = Deserializer(registry, reader).read(Serializer(registry, writer)(value))
    event.value.update(changes)
    return Deserializer(registry)(Serializer(registry, reader).forward(event))


def test_forward_writes_an_edit_when_the_reader_saw_everything(registry):
    assert relayed(registry, V1, V1, OLD, id=8) == OLD | {"id": 8}
    assert relayed(registry, V1, V2, OLD, day=NEW["day"]) == NEW


def test_forward_keeps_an_unseen_field_or_refuses(registry):
    assert relayed(registry, V2, V1, NEW) == NEW
    with pytest.raises(EncodeError, match="day: this format cannot forward an edited event"):
        relayed(registry, V2, V1, NEW, id=8)


def test_forward_refuses_an_edit_when_the_read_changed_a_value(registry):
    exact, rounded = (Pipes("Payment", id="int", amount=kind) for kind in ("float", "int"))
    assert relayed(registry, exact, rounded, {"id": 7, "amount": 2.0}, id=8)["amount"] == 2
    with pytest.raises(EncodeError, match="read it with the writer's schema"):
        relayed(registry, exact, rounded, {"id": 7, "amount": 2.5}, id=8)


def test_instances_are_written_read_and_forwarded_with_what_their_class_lacks(registry):
    serialize, deserialize = Serializer(registry, V2), Deserializer(registry, V2, into=Payment)
    assert deserialize(serialize(Payment(**OLD))) == Payment(**OLD)
    event = deserialize.read(serialize(NEW))
    event.value.id = 8
    assert event.unseen == ("day",)
    assert Deserializer(registry)(serialize.forward(event)) == NEW | {"id": 8}


def test_it_has_samples_and_a_json_form():
    assert V2.to_json(NEW) == {"id": 7, "amount": "1.50", "day": "2026-01-02"}
    values = samples(V2, 30)
    assert {type(each["day"]) for each in values} == {date, type(None)}
    assert [V2.from_json(json.loads(json.dumps(V2.to_json(each)))) for each in values] == values


def test_assert_forwards_says_that_it_cannot_try_this_format():
    with pytest.raises(SchemaError, match="cannot make up a newer version of Pipes Payment"):
        assert_forwards(lambda event: None, V1)


def test_the_commands_load_it_as_its_row_says(tmp_path, monkeypatch):
    (path := tmp_path / "payment.pipes").write_text(V1.text)
    assert schema_names.load(str(path), [tmp_path]) == V1
    naming = Naming("", "title", "folders", {"wide": {"width": "9"}})
    monkeypatch.setitem(FORMATS, "Pipes", FORMATS["Pipes"]._replace(naming=naming))
    monkeypatch.setattr(Pipes, "load", lambda path, **keywords: keywords)
    keywords = schema_names.load_as_given(f"{path}:Refund+wide", [tmp_path])
    assert keywords == {"title": "Refund", "folders": [tmp_path], "width": "9"}
