"""Avro IDL gives the schemas that Java's compiler gives, and refuses what that refuses."""

import json
from datetime import date
from decimal import Decimal

import pytest

from wiretag import Avro, Deserializer, Registry, SchemaError, Serializer

PROTOCOL = r"""
/** The shop's protocol. */
@namespace("shop") @version(3)
protocol Shop {
  import idl "common/money.avdl";
  import schema "common/address.avsc";
  import schema "common/warehouse.avsc";
  import protocol "common/people.avpr";

  /** Dropped. */ /**
   * An order.
   *
   *   With a margin of stars.
   */
  @aliases(["Purchase", "old.Bought"]) @owner({"team": ["a", 1, 2.5, null, true]})
  record Order {
    /** For both. */ long id, /** Its own. */ @order("descending") parent = -0x1F;
    array<Line> lines = [];  // Line is defined later.
    money.Amount? total = null;
    string? coupon = "a\tb \"\u00e9\ud83d\ude00\101\\", note = null, remark;
    map<array<union { null, Status, geo.Address }>> history = {"a": [null]};
    @logicalType("timestamp-micros") long? @aliases(["at"]) @confluent.tags(["PII"]) placed;
    date day = 010; time_ms time = 5L; timestamp_ms sent; local_timestamp_ms seen; uuid token;
    decimal(9, 2) price; decimal(4)? weight; union { int, long } n;
    @logicalType("decimal") @precision(6) @scale(1) bytes tax;
    double a = 1e3, b = -.5f, c = NaN, d = -Infinity, e = 0x1.8p1, f = 2;
    @java-class("java.util.ArrayList") array<@avro.java.string("String") string> `array`;
    boolean `error` = true; int record = 0; /* plain */ bytes raw = "\u00ff";
    Order? previous = null; people.Person buyer; geo.Warehouse `from`;
  }
  /** Indented
        text
      keeps its shape. */
  record Line { Status status = "NEW"; other.Hash hash; }
  /** A status. */ @aliases(["State"]) enum Status { /** New. */ NEW, @a(1) PAID, `enum` } = NEW;
  @namespace("other") @logicalType("uuid") fixed Hash(16);
  error Refused { string reason; }
  record far.Away { Near near; }
  @namespace("far") record Near {}

  /** Messages mean nothing to an event. */
  Order place(Order order, int? tries = 3) throws Refused;
  @a("b") void ping() oneway;
}
"""
ADDRESS = {
    "type": "record",
    "name": "Address",
    "namespace": "geo",
    "fields": [{"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["HOME"]}}],
}
PERSON = {"type": "record", "name": "Person", "fields": [{"name": "boss", "type": ["Person"]}]}
FILES = {
    "shop.avdl": PROTOCOL,
    "common/money.avdl": """namespace money; import idl "currency.avdl";
        record Amount { decimal(12, 2) value; Currency currency = "EUR"; }""",
    "common/currency.avdl": 'namespace money; import idl "money.avdl"; enum Currency { EUR, GBP }',
    "common/address.avsc": json.dumps(ADDRESS),
    "common/warehouse.avsc": json.dumps(
        {"type": "record", "name": "geo.Warehouse", "fields": [{"name": "at", "type": ADDRESS}]}
    ),
    "common/people.avpr": json.dumps(
        {"protocol": "People", "namespace": "people", "types": [PERSON], "messages": {}}
    ),
    "events.avdl": """namespace shop; schema union { Paid, Cancelled };
        record Paid { Cancelled? undone; } record Cancelled { string why = ""; }""",
    "list.avdl": "schema array<map<date?>>;",
    "bare.avdl": "record Bare { a.B b; } record a.B { int n; }\x1a and so on",
}
FAULTS = {
    "record A {\n int a }": "line 2: expected ';', found '}'",
    "record A {\n Nope a; }": "line 2: unknown type 'Nope'",
    'record A { B b; }\nrecord B {\n int a = "x"; }': "line 3: .*B.a: the default 'x' is not",
    "record A { int a;\n long a; }": "line 2: A has the field a twice",
    "record A { E e; }\nenum E { X, X }": "line 2: E has the symbol X twice",
    "\nenum E { X } = Y;": "line 2: the default of E",
    "record A { int a; }\nrecord A { long a; }": "line 2: A is defined in another way in .*line 1",
    "record A {\n union { int, int } a; }": "line 2: A.a: the union has int twice",
    "record A {\n decimal(2, 3) a; }": "line 2: a decimal's precision",
    "record A {\n array<int>? a; }": r"line 2: \? cannot follow array",
    'record A {\n @aliases(["b"]) int a; }': "line 2: a field's @aliases go after its type",
    "record A {\n @x(1) A a; }": "line 2: a reference to a type takes no annotation",
    "record A {\n int @default(1) a; }": "line 2: @default cannot be set",
    'record A {\n @logicalType("x") date a; }': "line 2: @logicalType cannot be set",
    'record A {\n int @order("up") a; }': "line 2: @order takes",
    "record A {\n long a = 9223372036854775808; }": "line 2: this number does not fit",
    "record A {\n string a = 'x'; }": "line 2: cannot read",
    'record A {\n string a = "x; }': "line 2: this string has no end",
    "record A { E e = X; }": "line 1: expected a JSON value",
    "record A {\n/* open }": "line 2: this comment has no end",
    "record A {\n": "line 2: expected a type, found the end of the file",
    "\nrecord date {}": "line 2: date is a built-in type",
    '\nimport idl "none.avdl";': "line 2: cannot find 'none.avdl'",
    "protocol P {}\nrecord A {}": "line 2: expected the end of the file",
}


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in files]


def test_java_gives_the_same_schemas_and_refuses_the_same_files(avro_java, tmp_path):
    good = [each for each in save(tmp_path, FILES) if each.suffix == ".avdl"]
    bad = save(tmp_path, {f"bad{n}.avdl": text for n, text in enumerate(FAULTS)})
    compiled = dict(zip(good + bad, avro_java.compile_idl(good + bad), strict=True))
    for path in good:
        assert isinstance(compiled[path], dict), compiled[path]
        assert {each[1:] for each in Avro.load_parts(path)} | {""} == {*compiled[path], ""}
        for name, text in compiled[path].items():
            assert Avro.load(path, name or None).content() == Avro(text).content()
    assert [path.read_text() for path in bad if not isinstance(compiled[path], str)] == []


@pytest.mark.parametrize("text", FAULTS)
def test_an_error_has_the_file_and_the_line(text, tmp_path):
    files = {"main.avdl": 'import idl "bad.avdl"; record Main {}', "bad.avdl": text}
    for path in save(tmp_path, files):
        with pytest.raises(SchemaError, match=f"bad.avdl: {FAULTS[text]}"):
            Avro.load(path)


def test_versions_in_idl_and_in_json_share_a_stream(tmp_path):
    old = "namespace shop; record Order { decimal(5, 2) total; date day = 1; }"
    new = {"type": "record", "name": "shop.Order", "fields": [{"name": "n", "type": "int"}]}
    total = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    new["fields"].append({"name": "total", "type": total})
    registry = Registry("memory://")
    data = Serializer(registry, Avro(new))({"n": 1, "total": Decimal("19.99")})
    read = Deserializer(registry, Avro.load(*save(tmp_path, {"order.avdl": old})))
    assert read(data) == {"total": Decimal("19.99"), "day": date(1970, 1, 2)}


def test_the_type_is_named_unless_the_file_settles_it(tmp_path):
    shop, money, currency, *_ = save(tmp_path, FILES)
    assert (Avro.load(money).name, Avro.load(currency).name) == ("money.Amount", "money.Currency")
    assert Avro.load(tmp_path / "events.avdl").type_named("shop.Paid")
    assert Avro.load(tmp_path / "common/people.avpr").name == "people.Person"
    assert Avro.load(shop, "Order") == Avro.load(shop, type="shop.Order")
    assert Avro.load(shop, "Address") == Avro(ADDRESS)
    with pytest.raises(SchemaError, match=r"shop.avdl:NAME. It has shop.Order, shop.Line"):
        Avro.load(shop)
    with pytest.raises(SchemaError, match="no type named 'Ordre'"):
        Avro.load(shop, "Ordre")
    with pytest.raises(SchemaError, match="several types named 'A'"):
        Avro.load(*save(tmp_path, {"two.avdl": "record x.A {} record y.A {}"}), "A")
    with pytest.raises(SchemaError, match="is one schema"):
        Avro.load(tmp_path / "common/address.avsc", "Kind")


def test_imports_are_found_beside_the_file_and_then_in_import_paths(tmp_path):
    main = 'import idl "a.avdl"; import idl "classpath:/b.avdl"; record Main { A a; B b; }'
    files = {"main.avdl": main, "a.avdl": "fixed A(1);"}
    path, *_ = save(tmp_path, files | {"lib/a.avdl": "fixed A(2);", "lib/b.avdl": "fixed B(3);"})
    fields = json.loads(Avro.load(path, import_paths=tmp_path / "lib").text)["fields"]
    assert [each["type"]["size"] for each in fields] == [1, 3]


@pytest.mark.parametrize(
    "text", ["{", '{"type": "record"}', '{"type": "record", "name": "A", "fields": [1]}']
)
def test_a_broken_json_import_is_named(text, tmp_path):
    files = {"main.avdl": 'import schema "a.avsc"; record Main {}', "a.avsc": text}
    with pytest.raises(SchemaError, match=r"a\.avsc: "):
        Avro.load(save(tmp_path, files)[0])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_saved_on_another_system_is_the_same_schema(encoding, newline, tmp_path):
    path, *_ = save(tmp_path, FILES)
    clean = Avro.load(path, "Order")
    path.write_text(PROTOCOL, encoding=encoding, newline=newline)
    assert Avro.load(path, "Order") == clean


def test_other_encodings_and_endless_nesting_are_refused(tmp_path):
    (path := tmp_path / "a.avdl").write_bytes(b"record A {}\n// caf\xe9")
    with pytest.raises(SchemaError, match="line 2: not UTF-8"):
        Avro.load(path)
    path.write_text("schema " + "array<" * 50_000)
    with pytest.raises(SchemaError, match="nested too deeply"):
        Avro.load(path)


def load_field(tmp_path, field):
    money = '@logicalType("decimal") @precision(6) @scale(2) fixed Money(4);'
    (path := tmp_path / "r.avdl").write_text(f"{money}\nrecord R {{ {field}; }}")
    return Avro.load(path)


@pytest.mark.parametrize("typed", ["0", '"0"', '"0.00"', "19.99", '"-1.5"', "0.48"])
@pytest.mark.parametrize(
    "kind", ["decimal(6,2)", "decimal(6,2)?", "Money", '@logicalType("big-decimal") bytes']
)
def test_a_number_as_a_decimals_default_is_refused_with_what_to_write(tmp_path, kind, typed):
    with pytest.raises(SchemaError, match=r'line 2: R\.p: .*write "') as caught:
        load_field(tmp_path, f"{kind} p = {typed}")
    schema = load_field(tmp_path, f"{kind} p = {str(caught.value).rpartition('write ')[2]}")
    registry = Registry("memory://")
    read = Deserializer(registry, schema)(Serializer(registry, schema)({}))
    assert read == {"p": Decimal(typed.strip('"'))}


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ('array<decimal(6,2)> p = ["1"]', r'write "\\u0064"'),
        ('union { decimal(6,2), string } p = "1"', r'write "\\u0064"'),
        ("decimal(6,2) p = 0.001", "does not fit"),
        ('long @logicalType("timestamp-micros") t', "before the field's type"),
        ('@logicalType("date") union { null, int } t', "no effect on a union"),
        ('@aliases(["old"]) union { null, int } t = null', "just before its name"),
        ('@logicalType("timestamp-milis") long t', "did you mean 'timestamp-millis'"),
    ],
)
def test_a_slip_that_would_give_wrong_values_is_refused(tmp_path, field, message):
    with pytest.raises(SchemaError, match=message):
        load_field(tmp_path, field)


def test_json_may_have_such_a_default_and_idl_a_logical_type_of_its_own(tmp_path):
    schema = load_field(tmp_path, r'decimal(6,2) p = "\u0030"; @logicalType("time-nanos") long t')
    assert json.loads(schema.text)["fields"][0]["default"] == "0"
    assert Avro(schema.text) == schema
