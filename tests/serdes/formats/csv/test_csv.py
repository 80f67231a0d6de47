import csv
import io
import json
import pickle
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from random import Random
from typing import Annotated

import pydantic
import pytest

from tests.serdes.formats.stream import Stream
from wiretag import (
    Csv,
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    Registry,
    SchemaError,
    Serializer,
    check,
)

TEXT, INT, NUMBER, BOOL = ({"type": each} for each in ("string", "integer", "number", "boolean"))
MAYBE_TEXT = {"type": ["string", "null"]}


def row(required=(), **columns):
    return Csv({"title": "R", "type": "object", "properties": columns, "required": [*required]})


def test_the_stored_document_and_its_id_never_change():
    schema = Csv({"title": "A", "properties": {"b": INT, "a": TEXT}})
    assert json.loads(schema.text) == {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A",
        "contentMediaType": "text/csv",
        "x-csv": {
            "columns": ["b", "a"],
            "schema": '{"title":"A","properties":{"b":{"type":"integer"},"a":{"type":"string"}}}',
        },
    }
    assert Registry("memory://").register("s", schema) == 651277344


def test_the_order_of_columns_is_in_its_identity_however_a_registry_prints_it():
    schema = row(b=INT, a=INT)
    assert schema != row(a=INT, b=INT)
    assert schema.layout() != row(a=INT, b=INT).layout()
    reprinted = Csv.from_registry(json.dumps(json.loads(schema.text), sort_keys=True, indent=1), {})
    assert reprinted == schema == pickle.loads(pickle.dumps(schema)) == Csv(schema)
    assert reprinted.columns == ("b", "a")


def test_a_json_schema_of_csv_text_is_still_a_json_schema(tmp_path):
    url, schema = f"sqlite:///{tmp_path}/r.db", JsonSchema(TEXT | {"contentMediaType": "text/csv"})
    data = Serializer(Registry(url), schema, subject="s")("a,b")
    assert Deserializer(Registry(url))(data) == "a,b"


def test_a_file_loads_however_it_was_saved(tmp_path):
    text = json.dumps({"title": "R", "properties": {"é": INT, "a": TEXT}}, indent=2)
    for encoding in "utf-8-sig", "utf-16":
        (path := tmp_path / "r.json").write_text(text, encoding, newline="\r\n")
        assert Csv.load(path) == Csv(text)


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        (INT, "an object, with its columns"),
        ({"properties": {}}, "an object, with its columns"),
        ({"properties": {"a": {"type": "array"}}}, "column 'a' needs one `type`"),
        ({"properties": {"a": {"type": ["integer", "string"]}}}, "column 'a'"),
        ({"properties": {"a": {}}}, "column 'a'"),
        ({"properties": {"a": INT}, "oneOf": [{}]}, "`oneOf`"),
        ({"properties": {"a": INT}, "additionalProperties": INT}, "`additionalProperties`"),
        ({"properties": {"a": INT}, "required": ["b"]}, "only its own properties"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "other.json"),
        ({"properties": {"a": {"type": "text"}}}, "type"),
    ],
)
def test_what_is_not_flat_is_refused_by_name(schema, problem):
    with pytest.raises(SchemaError, match=problem):
        Csv(schema)


@pytest.mark.parametrize(
    ("value", "body"),
    [
        ({"a": None, "b": ""}, b',""'),
        ({"a": "", "b": None}, b'"",'),
        ({"a": "007", "b": " x "}, b"007, x "),
        ({"a": 'say "hi"', "b": "1,5"}, b'"say ""hi""","1,5"'),
        ({"a": "one\r\ntwo\r", "b": "\n"}, b'"one\r\ntwo\r","\n"'),
        ({"a": '"', "b": "é\0"}, '"""",é\0'.encode()),
    ],
)
def test_text_and_null(value, body):
    stream = Stream(row(a=MAYBE_TEXT, b=MAYBE_TEXT))
    assert stream.write(value) == body
    assert stream.read(body) == stream.read(body + b"\r\n") == stream.read(body + b"\n") == value


def test_an_empty_cell_is_what_its_column_allows():
    schema = row(
        "a", a=TEXT, b=TEXT, c=INT, d={"type": ["integer", "null"]}, e=INT | {"default": 5}
    )
    assert Stream(schema).read(b",,,,") == {"a": "", "d": None, "e": 5}
    assert Stream(schema).read(b'"","","","",""') == {"a": "", "b": "", "d": None, "e": 5}
    with pytest.raises(DecodeError, match="a: "):
        Stream(row("a", a=INT)).read(b"")


def test_a_default_is_written_out_and_none_is_not_the_default():
    stream = Stream(row(a=MAYBE_TEXT | {"default": "x"}, b=BOOL | {"default": False}))
    assert stream.write({}) == b"x,false"
    assert stream.carry({"a": None}) == {"a": None, "b": False}


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        (INT, "9007199254740993", 2**53 + 1),
        (INT, "+007", 7),
        (INT, "1e23", 10**23),
        (NUMBER, "-.5", -0.5),
        (NUMBER, "1E+3", 1000.0),
        (NUMBER, "18446744073709551617", 2**64 + 1),
        (BOOL, "True", True),
        (BOOL, "FALSE", False),
        (BOOL, "t", True),
    ],
)
def test_other_writers_spellings(kind, cell, value):
    read = Stream(row(x=kind)).read(cell.encode())["x"]
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        *(
            (f"{c},a".encode(), "n: the cell is not a number")
            for c in ("1_0", " 1", "nan", "-", "٣")
        ),
        (b'"1,5",a', "n: the cell is not a number"),
        (b"1e999,a", "n: the number is past"),
        (b"9" * 500_000 + b",a", "n: the integer is over"),
        (b"1.5,a", "n: "),
        (b"1", "s: the row ends before"),
        (b"1\na", "s: the row ends before"),
        (b"1,a,", "more than 2 cells"),
        (b"1,a\r\n2,b", "more than one row"),
        (b'1,"a', "s: the cell's quote is not closed"),
        (b'1,"a"b', "s: the cell has text after"),
        (b'1,a"b', "s: the cell has a quote"),
        (b"1,\xff", "s: text is not valid UTF-8"),
        (b"1,abcd", "s: "),
    ],
    ids=lambda each: repr(each)[:20],
)
def test_a_bad_row_is_a_decode_error(body, problem):
    with pytest.raises(DecodeError, match=problem):
        Stream(row(n=INT, s=TEXT | {"maxLength": 3})).read(body)


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ({"count": 19.99}, "count: "),
        ({"count": True}, "count: "),
        ({"price": "1.5"}, "price: "),
        ({"price": float("nan")}, "price: "),
        ({"email": None}, "email: "),
        ({"email": "\ud800"}, "email: "),
        ({"emial": ""}, "did you mean 'email'"),
    ],
)
def test_a_wrong_value_is_an_encode_error(value, problem):
    with pytest.raises(EncodeError, match=problem):
        Stream(row(count=INT, price=NUMBER, email=TEXT)).write(value)


def test_pythons_csv_reads_ours_and_the_reverse():
    stream, random = Stream(row("tnfb", t=TEXT, n=INT, f=NUMBER, b=BOOL)), Random(0)
    for _ in range(300):
        text = "".join(random.choices('a,"\r\n é\t', k=random.randrange(5)))
        number = random.random() * 10.0 ** random.randrange(-30, 30)
        value = {"t": text, "n": random.getrandbits(70) - 2**69, "f": number, "b": len(text) > 1}
        [cells] = csv.reader(io.StringIO(stream.write(value).decode(), newline=""), strict=True)
        assert [cells[0], int(cells[1]), float(cells[2]), cells[3] == "true"] == [*value.values()]
        for quoting in csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC:
            csv.writer(file := io.StringIO(), quoting=quoting).writerow(value.values())
            assert stream.read(file.getvalue().encode()) == value


OLD = row(id=INT, note=MAYBE_TEXT, price=NUMBER)
NEW = row(price=NUMBER, currency=TEXT | {"default": "EUR"}, id=INT)


def test_columns_are_added_removed_and_moved():
    event = Stream(OLD, NEW).event({"id": 1, "note": "n", "price": 2.5})
    assert event.value == {"id": 1, "price": 2.5, "currency": "EUR"}
    assert (event.unseen, event.defaulted) == (("note",), ("currency",))
    assert check(NEW, OLD).findings == ()


def test_forward_keeps_unseen_cells_and_the_digits_of_the_others():
    stream = Stream(OLD, NEW)
    for note in b'""', b"", b'"a,b"':
        event = stream.deserialize.read(stream.prefix + b"1," + note + b",0.10000000000000000001")
        event.value["id"] = 2
        assert stream.relay.forward(event)[5:] == b"2," + note + b",0.10000000000000000001"


def test_a_row_keeps_its_digits_in_another_version():
    registry, total = Registry("memory://"), Decimal("12345678901234567.80")
    moved = row(price=NUMBER, note=MAYBE_TEXT, id=INT)
    registry.register("out", moved)
    value, expected = {"id": 1, "price": total}, b"12345678901234567.80,,1"
    assert Serializer(registry, OLD, subject="out", use_latest=True)(value)[5:] == expected
    event = Deserializer(registry, OLD).read(Serializer(registry, OLD)(value))
    relay = Serializer(registry, OLD, subject="out", auto_register=False)
    assert relay.forward(event)[5:] == expected


def test_check_shows_a_break():
    [finding] = check(row(a=TEXT, n=INT), row(n=NUMBER, a=TEXT), level="BACKWARD").findings
    assert (finding.rule.id, finding.path) == ("number-narrowed", "n")
    with pytest.raises(DecodeError):
        Stream(row(n=NUMBER, a=TEXT), row(a=TEXT, n=INT)).carry(finding.example.written)


def test_classes():
    @dataclass
    class Payment:
        day: date
        total: Decimal
        note: str | None = None

    class Model(pydantic.BaseModel):
        day: date
        total: Decimal
        note: str | None = None

    declared = row(day=TEXT | {"format": "date"}, total=NUMBER, note=MAYBE_TEXT)
    registry, fields = (
        Registry("memory://"),
        {"day": date(2026, 1, 2), "total": Decimal("0.10000000000000000001")},
    )
    data = Serializer(registry, declared)(Payment(**fields))
    assert data[5:] == b"2026-01-02,0.10000000000000000001,"
    for cls in Payment, Model:
        read = Deserializer(registry, declared, into=cls)(data)
        assert read == cls(**fields)


@dataclass
class Line:
    sku: str
    count: int = 1


class LineModel(pydantic.BaseModel):
    sku: str
    count: int = 1


@pytest.mark.parametrize("cls", [Line, LineModel])
def test_a_flat_class_gives_the_columns(cls):
    registry, schema = Registry("memory://"), Csv(JsonSchema.from_type(cls))
    data = Serializer(registry, schema)(cls(sku="pen"))
    assert (data[5:], Deserializer(registry, schema, into=cls)(data)) == (b"pen,1", cls(sku="pen"))


def test_any_bytes_are_a_row_as_pythons_csv_splits_it_or_an_error():
    stream, random, rows = Stream(row("ab", a=TEXT, b=TEXT)), Random(0), 0
    for _ in range(5_000):
        body = bytes(random.choices(b'a,,""\r\n\xff', k=random.randrange(8)))
        try:
            value = stream.read(body)
        except DecodeError:
            continue
        assert [[*value.values()]] == list(csv.reader(io.StringIO(body.decode(), newline="")))
        rows += 1
    assert rows > 100


@pytest.mark.parametrize("text", ["19.90", "100.00", "0.10", "1E+2", "7", "0.10000000000000000001"])
def test_a_decimal_keeps_its_scale_from_a_dict_a_class_and_json(text):
    @dataclass
    class R:
        price: Decimal

    schema, price = row(price=NUMBER), Decimal(text)
    serialize = Serializer(Registry("memory://"), schema)
    for value in {"price": price}, R(price), schema.from_json({"price": price}):
        assert serialize(value)[5:] == text.encode()


def test_a_pydantic_decimal_is_refused_with_a_remedy_that_works():
    with pytest.raises(SchemaError, match=r"'price'.*WithJsonSchema"):
        Csv(JsonSchema.from_type(pydantic.create_model("R", price=(Decimal, ...))))

    class R(pydantic.BaseModel):
        price: Annotated[Decimal, pydantic.WithJsonSchema({"type": "number"})]

    registry, schema = Registry("memory://"), Csv(JsonSchema.from_type(R))
    message = Serializer(registry, schema)(R(price=Decimal("19.90")))
    assert message[5:] == b"19.90"
    assert str(Deserializer(registry, schema, into=R)(message).price) == "19.90"


def test_a_byte_order_mark_is_not_part_of_a_cell_unless_it_is_quoted():
    registry = Registry("memory://")
    message = Serializer(registry, row(a=TEXT, b=INT))({"a": "\ufeffx", "b": 1})
    assert message[5:] == '"\ufeffx",1'.encode()
    read = Deserializer(registry)
    assert read(message) == {"a": "\ufeffx", "b": 1}
    for body in "x,1", '"x",1':
        assert read(message[:5] + body.encode("utf-8-sig")) == {"a": "x", "b": 1}


@pytest.mark.parametrize(
    ("body", "hint"), [(b"x;1", "semicolons"), (b'"x";1', "semicolons"), (b"x\t1", "tabs")]
)
def test_another_delimiter_is_named(body, hint):
    registry = Registry("memory://")
    message = Serializer(registry, row(a=TEXT, b=INT))({"a": "x", "b": 1})
    with pytest.raises(DecodeError, match=f"the row has {hint}, and only a comma"):
        Deserializer(registry)(message[:5] + body)
