import json
import pickle
import subprocess
import sys
from collections import Counter
from random import Random
from uuid import UUID

import jsonschema
import pytest

from tests.serdes.formats.stream import Stream
from tests.serdes.formats.thrift.helpers import struct
from wiretag import Registry, SchemaError, Serializer, Thrift, check
from wiretag.serdes.formats.catalog import load_schema

MONEY = """
namespace * money
include "units.thrift"
const i64 FREE = 0
struct Money { 1: i64 cents = FREE, 2: units.Unit unit = units.Unit.EUR }
"""
UNITS = "enum Unit { EUR = 0x10, SEK }"
ORDER = r"""#!/usr/bin/env thrift
/** Orders, with a "quote, a // and a # in a comment. */
namespace py shop_py (package = "x")
namespace java com.shop
include "common/money.thrift";
cpp_include "<vector>"

typedef i32 (js.type = "number") Count;
typedef Count Quantity (note)
typedef list<Item> Items
const Quantity DOZEN = +12;
const list<Quantity> SIZES = [1; DOZEN 3,]
const Item SAMPLE = {"sku": 'a\'b\n#c', "price": {"cents": 5}}

enum Status { NEW, PAID = -3 (old = "true"); HELD, OPEN = 0 } (closed = "no")

struct Order xsd_all {
  1: required uuid id = "f47ac10b-58cc-4372-a567-0e02b2c3d479" (a.b = "c", d),
  2: optional Items items = [SAMPLE];  // used before it is defined
  3: Status status = Status.HELD
  4: list<Quantity> cpp_type "deque" sizes = SIZES
  5: map<Status, bool> flags = {Status.NEW: true, -3: 0}
  6: set<string> (python.immutable = "") tags = {}
  7: double rate = 1, 8: double tiny = -.5e-3
  9: byte list = Status.PAID
  10: Order & parent xsd_optional
  /* A name may start like a keyword. */
  11: optional_note required_note
}
typedef string optional_note
struct Item { string sku, Quantity count = DOZEN, money.Money price }
exception Refused { 1: string why }

service Orders extends base.Service {
  oneway void ping(),
  list<Order> find(1: string text = "*", i32 most) throws (1: Refused refused) (idempotent);
}
"""
INCLUDES = {"common/money.thrift": MONEY, "common/units.thrift": UNITS}


def save(folder, files):
    """Returns the path of the first."""
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / next(iter(files))


def test_a_file_as_people_write_it():
    order = Thrift(ORDER, includes=INCLUDES)
    assert order.name == "com.shop.Order"
    assert Stream(order).carry({}) == {
        "id": UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479"),
        "items": [{"sku": "a'b\n#c", "count": 12, "price": {"cents": 5, "unit": "EUR"}}],
        "status": "HELD",
        "sizes": [1, 12, 3],
        "flags": {"NEW": True, "PAID": False},
        "tags": set(),
        "rate": 1.0,
        "tiny": -0.0005,
        "list": -3,
        "parent": None,
        "required_note": None,
    }


@pytest.mark.parametrize(
    "saved", [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_file_loads_with_its_includes_however_it_is_saved(tmp_path, saved):
    files = {name: saved(text) for name, text in ({"order.thrift": ORDER} | INCLUDES).items()}
    assert load_schema(save(tmp_path, files)).text == Thrift(ORDER, includes=INCLUDES).text


def test_an_include_is_found_beside_its_file_before_the_include_dirs(tmp_path):
    files = {"app/order.thrift": ORDER, "units.thrift": "enum Unit {}"} | INCLUDES
    path = save(tmp_path, files)
    assert Thrift.load(path, include_dirs=tmp_path) == Thrift(ORDER, includes=INCLUDES)
    with pytest.raises(SchemaError, match=r"order.thrift: line 5: cannot find .*money.thrift"):
        Thrift.load(path)


def test_an_error_names_the_included_file_and_its_line(tmp_path):
    for units, reason in [
        ("\nenum {", "unexpected '{'"),
        ("\nenum Unit { A, A }", "Unit has A twice"),
    ]:
        path = save(tmp_path, {"order.thrift": ORDER} | INCLUDES | {"common/units.thrift": units})
        with pytest.raises(SchemaError, match=f"order.thrift: units.thrift: line 2: {reason}"):
            Thrift.load(path)


def test_files_may_include_each_other(tmp_path):
    files = {
        "a.thrift": 'include "b.thrift" struct A { 1: b.B b }',
        "b.thrift": 'include "a.thrift" struct B { 1: a.A a }',
    }
    value = {"b": {"a": {"b": None}}}
    assert Stream(Thrift.load(save(tmp_path, files))).carry(value) == value


def test_two_included_files_may_have_one_name_but_not_one_type():
    idl = 'include "a/t.thrift"\ninclude "b/t.thrift" struct R { 1: t.A a, 2: t.B b }'
    includes = {"a/t.thrift": "typedef i8 A", "b/t.thrift": "typedef bool B"}
    assert Stream(Thrift(idl, includes=includes)).carry({"b": True}) == {"a": None, "b": True}
    with pytest.raises(SchemaError, match="line 2: two included files named t define A"):
        Thrift(idl, includes=includes | {"b/t.thrift": "typedef bool A"})


def test_two_versions_of_an_included_file_coexist():
    old = Thrift(ORDER, includes=INCLUDES)
    new = Thrift(ORDER, includes=INCLUDES | {"common/units.thrift": "enum Unit { EUR = 1 }"})
    assert old != new
    findings = check(new, old, level="BACKWARD").findings
    assert {(each.rule.id, each.path) for each in findings} >= {
        ("symbol-renumbered", "items[].price.unit")
    }


DOUBLING = f"typedef string T0 const T0 C0 = '{'a' * 999}'" + "".join(
    f"typedef list<T{n}> T{n + 1} const T{n + 1} C{n + 1} = [C{n}, C{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no struct"),
        ("struct A {} struct B {}", "choose one of A, B with struct="),
        ("struct A {\n1: i32 }", "line 2: unexpected '}'"),
        ("struct A {\n1: i32 a", "line 2: unexpected end of the file"),
        ("struct A {}\n/* open", "line 2: a comment is not closed"),
        ("struct A {\n1: string a = 'open\n}", "line 2: a string is not closed"),
        ("struct A {\n1: string a = “a” }", "line 2: unexpected '“'"),
        (b"struct A {}\n# caf\xe9", "line 2: not UTF-8"),
        ("struct A {}".encode("utf-16"), "line 1: not UTF-8"),
        ("struct A {\n1: int a }", "line 2: unknown type int"),
        ("struct A {}\nenum A {}", "line 2: A is defined twice"),
        ("struct A { 1: i8 a\n1: i8 b }", "line 2: another field has the id or the name of b"),
        ("struct A { 1: i8 a\n2: i8 a }", "line 2: another field has the id or the name of a"),
        ("struct A { 32768: i8 a }", "does not fit an i16"),
        ("enum E { A = 2147483647, B } struct A { 1: E e }", "B does not fit an i32"),
        ("typedef list<T> T struct A { 1: T a }", "the typedef T needs itself"),
        ("struct A {\n1: i8 a = 128 }", "line 2: the default of a is not a valid i8"),
        ("struct A { 1: i8 a = [] }", "the wrong kind of value"),
        ("struct A { 1: bool a = 2 }", "expected a bool"),
        ("struct A { 1: i8 a = MISSING }", "MISSING is neither a constant nor"),
        ("struct A { 1: A a = {'b': 1} }", "A has no field b"),
        ("struct A { 1: A a = {} }", "the default of a needs itself"),
        ("const i8 C = C struct A { 1: i8 a = C }", "the default of a needs itself"),
        ('include "/etc/hostname" struct A {}', "cannot find the included file"),
        (None, "expected the text of a Thrift file, got NoneType"),
        (f"struct A {{ 1: i8 a = {'9' * 5000} }}", "the number is too long"),
        (f"struct A {{ 1: double a = {'9' * 399} }}", "not a valid double"),
        (f"struct A {{ 1: {'list<' * 5000}i8{'>' * 5000} a }}", "nested too deeply"),
        (DOUBLING + "struct A { 1: T40 a = C40 }", "schema_bytes"),
        ("struct A {}" + " " * 2**20, "schema_bytes"),
    ],
    ids=lambda given: repr(given)[:40],
)
def test_a_bad_schema_says_why(text, message):
    with pytest.raises(SchemaError, match=message):
        Thrift(text)


def test_a_bad_choice_says_what_there_is():
    with pytest.raises(SchemaError, match="no struct 'Status'; the file has Order, Item, Refused"):
        Thrift(ORDER, "Status", includes=INCLUDES)
    with pytest.raises(SchemaError, match="compact or binary, not 'json'"):
        Thrift("struct A {}", protocol="json")


def test_a_schema_with_no_values_has_no_sample():
    with pytest.raises(SchemaError, match="no value fits"):
        struct("1: required R r").sample(Random(0))


def test_samples_of_a_wide_recursive_struct_are_small():
    schema = struct(" ".join(f"list<R> f{n}" for n in range(30)))
    assert len(schema.writer().encode(schema.sample(Random(0)))) < 100_000


def damaged(text, random):
    for _ in range(random.randint(1, 2)):
        start, other = random.randrange(len(text)), random.randrange(len(text))
        patch = random.choice(["", text[other : other + 6], random.choice("{}[]<>\"'0-.\\\0")])
        text = text[:start] + patch + text[start + random.randrange(6) :]
    return text


def test_a_damaged_schema_is_refused_or_works():
    random, tally, whole = Random(0), Counter(), Thrift(ORDER, includes=INCLUDES)
    for turn in range(600):
        try:
            if turn % 2:
                schema = Thrift(damaged(ORDER, random), includes=INCLUDES)
            else:
                schema = Thrift.from_registry(damaged(whole.text, random), {})
        except SchemaError:
            tally["refused"] += 1
            continue
        sample = schema.sample(random)
        assert schema.resolve(schema).reader.decode(schema.writer().encode(sample)) == sample
        for finding in check(whole, schema, level="BACKWARD").findings:
            assert finding.example is None or schema.writer().encode(finding.example.written)
        tally["works"] += len(schema.digest) > 0
    assert min(tally["works"], tally["refused"]) > 50


def test_the_stored_form_and_its_id_never_change():
    idl = 'namespace * shop\ninclude "a/id.thrift"\nstruct Order { 1: id.Id id } // A note.'
    schema = Thrift(idl, includes={"a/id.thrift": "typedef i64 Id"})
    document = json.loads(schema.text)
    assert document == {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "shop.Order",
        "contentMediaType": "application/vnd.apache.thrift.compact",
        "x-thrift": {
            "struct": "Order",
            "files": [{"idl": idl, "includes": [1]}, {"idl": "typedef i64 Id", "includes": []}],
        },
    }
    jsonschema.Draft7Validator.check_schema(document)
    assert Registry("memory://").register("s", schema) == 487921436


def test_spacing_is_no_change_and_all_else_is():
    idl = "struct A { 1: string a = 'x y' /* the  note */ } struct B { 1: A a }"
    schema = Thrift(idl)
    assert schema == Thrift(
        idl.replace("{ ", "{\r\n\t").replace(": ", ":").replace("  ", "\n"), "B"
    )
    assert schema == Thrift.from_registry(
        json.dumps(json.loads(schema.text), indent=2, sort_keys=True), {}
    )
    edited = [Thrift(idl.replace(*change)) for change in [("x y", "x  y"), ("note", "remark")]]
    assert len({schema, Thrift(idl, "A"), Thrift(idl, protocol="binary"), *edited}) == 5


def test_a_schema_survives_pickling_and_a_json_file(tmp_path):
    schema = Thrift(ORDER, "Item", "binary", includes=INCLUDES)
    for copy in (
        pickle.loads(pickle.dumps(schema)),
        load_schema(save(tmp_path, {"a.json": schema.text})),
    ):
        assert (copy, copy.name, copy.protocol) == (schema, "com.shop.Item", "binary")
        assert copy.content_type == "application/vnd.apache.thrift.binary"


def test_a_reader_needs_only_the_registry_and_this_formats_extra(tmp_path):
    url = f"sqlite:///{tmp_path}/schemas.db"
    with Registry(url) as registry:
        message = Serializer(registry, Thrift(ORDER, "money.Money", includes=INCLUDES))({})
    program = f"""
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
from wiretag import Deserializer, MissingExtra, Registry
try:
    print(Deserializer(Registry({url!r}))({message!r}))
except MissingExtra as error:
    print(error)
"""

    def run(*without):
        return subprocess.check_output([sys.executable, "-c", program, *without], text=True)

    assert run("jsonschema_rs", "msgspec", "thrift") == "{'cents': 0, 'unit': 'EUR'}\n"
    assert "wiretag[thrift]" in run("lark")
