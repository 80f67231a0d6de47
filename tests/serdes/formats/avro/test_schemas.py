import json
from random import Random

import pytest

from tests.serdes.formats.avro.helpers import (
    DATE,
    MICROS,
    MILLIS,
    UUID_TEXT,
    Stream,
    array,
    decimal,
    enum,
    field,
    fixed,
    record,
)
from wiretag import Avro, Deserializer, SchemaError, check

MONEY = record("shop.Money", cents="long")


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("{", "not valid JSON"),
        ('{"type": "int", "type": "long"}', "appears twice"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        (record(x="Missing"), "R.x: unknown type 'Missing'"),
        (record(x=["int", DATE]), "int twice"),
        (record(x=field("int", default="1")), "R.x: the default"),
        (record(x=field("R", default={})), "R.x: the default"),
        (record("my-name"), "not a valid name"),
    ],
)
def test_a_bad_schema_says_why(schema, message):
    with pytest.raises(SchemaError, match=message):
        Avro(schema)


def test_a_registrys_document_may_have_bad_names_and_defaults():
    schema = Avro.from_registry(json.dumps(record("a-b", x=field("int", default=None))), {})
    assert schema.resolve(schema).reader.decode(schema.writer().encode({"x": 1})) == {"x": 1}
    with pytest.raises(SchemaError, match="not a valid name"):
        schema.validate()


def test_a_selected_branch_samples_only_itself():
    union = Avro([record("A", a="int"), record("B", b="int")])
    assert {key for seed in range(20) for key in union.sample(Random(seed))} == {"a", "b"}
    branch, _ = union.select(b"\2")
    assert {key for seed in range(20) for key in branch.sample(Random(seed))} == {"b"}


def load(folder, files):
    """Loads the first."""
    for name, schema in files.items():
        data = schema if isinstance(schema, bytes) else json.dumps(schema).encode()
        (folder / name).write_bytes(data)
    return Avro.load(folder / next(iter(files)))


def test_a_diamond_of_files_is_read_from_the_registry(tmp_path):
    files = {
        "order.avsc": record("shop.Order", line="Line", tax="shop.Tax"),
        "line.avsc": record("shop.Line", price="Money"),
        "anything.AVSC": [record("shop.Tax", due="Money")],
        "shop.Money.avsc": MONEY,
        "unrelated.avsc": b"{",
    }
    stream = Stream(load(tmp_path, files))
    value = {"line": {"price": {"cents": 1}}, "tax": {"due": {"cents": 2}}}
    assert Deserializer(stream.registry)(stream.serialize(value)) == value
    assert set(stream.writer.imports) == {"shop.Line", "shop.Tax"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends_make_no_difference(tmp_path, encoding):
    schema = MONEY | {"doc": "é"}
    text = json.dumps(schema, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert load(tmp_path, {"money.avsc": text.encode(encoding)}) == Avro(schema)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"b.avsc": record("B", a=["null", "A"])}, "import each other"),
        ({"x.avsc": record("B"), "y.avsc": record("B")}, "x.avsc and y.avsc"),
        ({"b.avsc": b"{"}, "b.avsc: the schema is not valid JSON"),
        ({"b.avsc": b"\xff\xff"}, "b.avsc: the schema is not valid JSON"),
        ({}, "unknown type 'B'"),
    ],
)
def test_faults_among_files(tmp_path, files, message):
    with pytest.raises(SchemaError, match=message):
        load(tmp_path, {"a.avsc": record("A", b="B"), **files})


def test_the_file_named_after_a_type_wins(tmp_path):
    files = {"a.avsc": record("A", b="B"), "b.avsc": record("B"), "old.avsc": record("B", x="int")}
    assert Stream(load(tmp_path, files)).carry({"b": {}}) == {"b": {}}


def test_a_missing_file(tmp_path):
    with pytest.raises(SchemaError, match=r"no\.avsc: cannot read it"):
        Avro.load(tmp_path / "no.avsc")


def test_an_import_is_named_after_its_own_type():
    money = Avro(MONEY)
    several = Avro([record("Tax", due="shop.Money")], imports=[money])
    assert set(Avro(record(x="Tax"), imports=[several, money]).imports) == {"Tax", "shop.Money"}


def test_imports_must_agree_on_a_type():
    other = record("shop.Money", euros="double")
    for imports in (MONEY, other), (record("A", x=MONEY), record("B", x=other)):
        with pytest.raises(SchemaError, match=r"shop\.Money"):
            Avro(record(x="shop.Money"), imports=map(Avro, imports))


@pytest.mark.parametrize(
    ("rule", "path", "writer", "reader"),
    [
        ("type-changed", "x", "string", "int"),
        ("type-changed", "x[]", array(DATE), array(MILLIS)),
        ("type-changed", "x", "string", decimal(9, 2)),
        ("name-changed", "x", record("A"), record("B")),
        ("size-changed", "x", fixed(1), fixed(2)),
        ("number-narrowed", "x", "long", "int"),
        ("number-narrowed", "x", decimal(5, 2), decimal(4, 2)),
        ("scale-changed", "x", decimal(5, 2), decimal(6, 3)),
        ("unit-changed", "x", MILLIS, MICROS),
        ("branch-missing", "x", ["null", "int", "string"], ["null", "int"]),
        ("symbol-missing", "x", enum("A", "B"), enum("A")),
        ("default-missing", "x.a", record("In"), record("In", a="int")),
        (
            "rename-unseen",
            "x.a",
            record("In", b=field("int", aliases=["a"])),
            record("In", a=field("int", default=0)),
        ),
        ("may-not-fit", "x", "long", "double"),
        ("may-not-fit", "x", "string", UUID_TEXT),
    ],
)
def test_each_compatibility_rule(rule, path, writer, reader):
    report = check(Avro(record(x=reader)), Avro(record(x=writer)), level="BACKWARD")
    assert [(each.rule.id, each.path) for each in report.findings] == [(rule, path)]
    assert report.compatible == (rule == "may-not-fit")
