import json
import pickle
from datetime import UTC, datetime

import pytest

from tests.serdes.formats.asn1.helpers import ENCODINGS, module, one_field, sequence
from tests.serdes.formats.stream import Stream
from wiretag import Asn1, Registry, SchemaError

ORDER = """Shop { iso(1) 2 } DEFINITIONS AUTOMATIC TAGS ::= BEGIN
  IMPORTS Money, maxLines FROM Common { 1 3 } Unused FROM Elsewhere;
  Order ::= SEQUENCE {  -- é -- id INTEGER,
    lines SEQUENCE (SIZE (1..maxLines)) OF Money,  /* a /* nested */ comment */
    ... }
END
"""
COMMON = module("maxLines INTEGER ::= 3 Money ::= INTEGER (0..999)", name="Common")


@pytest.mark.parametrize(
    ("encoding", "schema_id"), [("der", 230869989), ("uper", 731569399), ("oer", 711645055)]
)
def test_the_stored_document_and_its_id_never_change(encoding, schema_id):
    schema = Asn1(ORDER + COMMON, encoding=encoding)
    assert json.loads(schema.text) == {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Shop.Order",
        "contentMediaType": f"application/x-asn1-{encoding}",
        "x-asn1": {"type": "Shop.Order", "files": [ORDER + COMMON]},
    }
    assert Registry("memory://").register("s", schema) == schema_id


def test_an_imported_module_is_found_by_its_name_and_stored(tmp_path):
    (far := tmp_path / "far").mkdir()
    (path := tmp_path / "order.asn").write_text(ORDER, "utf-8-sig", newline="\r\n")
    (tmp_path / "other.asn").write_text("-- Common DEFINITIONS\n" + module(""))
    with pytest.raises(SchemaError, match=r"order\.asn: line 4: Money is from the module Common"):
        Asn1.load(path)
    (far / "v7.ASN1").write_text(COMMON)
    schema = Asn1.load(path, encoding="uper", include_dirs=far)
    assert json.loads(schema.text)["x-asn1"]["files"] == [ORDER, COMMON]
    (far / "v8.asn").write_text(COMMON)
    with pytest.raises(SchemaError, match=r"both .*v7.* and .*v8.* define the module Common"):
        Asn1.load(path, include_dirs=far)
    assert (
        Stream(pickle.loads(pickle.dumps(schema))).write({"id": 0, "lines": [1]}).hex()
        == "00800008"
    )


def test_spacing_and_comments_make_no_new_version():
    assert sequence("a NULL") == sequence("a\n\tNULL -- a flag\n") != sequence("b NULL")
    assert sequence('a IA5String DEFAULT "x --y"') != sequence('a IA5String DEFAULT "x  --y"')


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("component", "default"),
    [
        ('UTF8String DEFAULT "007"', "007"),
        ('IA5String DEFAULT "a -- ""b"""', 'a -- "b"'),
        ("Flag DEFAULT FALSE", False),
        ("INTEGER { few(2) } DEFAULT few", 2),
        ("INTEGER DEFAULT limit", -5),
        ("REAL DEFAULT 1.5e1", 15.0),
        ("ENUMERATED { a, b } DEFAULT b", "b"),
        ("OCTET STRING DEFAULT '0AF'H", b"\x0a\xf0"),
        ("BIT STRING DEFAULT '010'B", "010"),
        ("BIT STRING { a(0), c(2) } DEFAULT { c }", "001"),
        ("OBJECT IDENTIFIER DEFAULT { arc 7 }", "1.2.840.7"),
        ('GeneralizedTime DEFAULT "20260102030405Z"', datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)),
        ("SEQUENCE OF INTEGER DEFAULT { 1, 2 }", [1, 2]),
        ("SEQUENCE { a INTEGER, b Flag DEFAULT TRUE } DEFAULT { a 1 }", {"a": 1, "b": True}),
        ("CHOICE { a INTEGER, b NULL } DEFAULT a : 1", {"a": 1}),
    ],
)
def test_a_default_is_filled_in_and_left_out_also_as_an_addition(encoding, component, default):
    others = """Flag ::= BOOLEAN  limit INTEGER ::= -5
        arc OBJECT IDENTIFIER ::= { iso member-body us(840) }"""
    new, old = (sequence(each, others, encoding) for each in (f"..., x {component}", "..."))
    assert Stream(new).write({"x": default}) == Stream(new).write({}) == Stream(old).write({})
    for stream in Stream(new), Stream(old, new):
        first, second = (stream.carry({})["x"] for _ in range(2))
        assert repr(first) == repr(default)
        assert first is not second or not isinstance(first, list | dict)


def test_components_of_and_tagging():
    others = "Head ::= SEQUENCE { a [APPLICATION 40] IMPLICIT NULL, ..., z NULL }"
    stream = Stream(sequence("COMPONENTS OF Head, b [1] BOOLEAN", others, tags=""))
    assert stream.write({"a": True, "b": True}).hex() == "30085f2800a1030101ff"


def test_the_type_is_chosen_by_name():
    text = module("A ::= SEQUENCE { c C } B ::= SET {} C ::= SEQUENCE {} Id ::= INTEGER")
    with pytest.raises(SchemaError, match=r"type=: A, B$"):
        Asn1(text)
    assert Asn1(text, "C") == Asn1(text, "M.C")
    with pytest.raises(SchemaError, match="SEQUENCE, SET or CHOICE, so INTEGER"):
        Asn1(text, "Id")
    with pytest.raises(SchemaError, match="der, uper, oer, not 'ber'"):
        Asn1(text, "A", "ber")


OBJECTS = """OP ::= CLASS { &id INTEGER UNIQUE, &Arg } WITH SYNTAX { ID &id ARG &Arg }
    get OP ::= { ID 1 ARG NULL }  Ops OP ::= { get, ... }  List { T } ::= SEQUENCE OF T
    Pair ::= SEQUENCE { a NULL OPTIONAL }  Loop ::= Loop"""


@pytest.mark.parametrize(
    ("components", "problem"),
    [
        ("a OP.&id ({Ops})", "line 2: OP.&id, of an information object class, is not supported"),
        ("a List { NULL }", "line 2: the parameterized type List is not supported"),
        ("a Pair (WITH COMPONENTS { a ABSENT })", "WITH COMPONENTS is not supported"),
        ('a IA5String (PATTERN "x")', "PATTERN is not supported"),
        ("a INTEGER (0..9 EXCEPT 5)", "EXCEPT is not supported"),
        ("a DATE", "DATE is not supported"),
        ("a Missing", "line 2: Missing is not defined"),
        ("a INTEGER (SIZE (1))", "INTEGER has no size"),
        ("a INTEGER (5..1)", "no value meets"),
        ("a BOOLEAN DEFAULT 1", "expected a value of BOOLEAN"),
        ("a NULL, a NULL", "two fields named a"),
        ("a [0] NULL OPTIONAL, b [0] NULL", "a and b have the same tag"),
        ("a ENUMERATED { x(1), y(1) }", "a number of its own"),
        ("a NULL b NULL", "line 2: expected }, found 'b'"),
        ("a NULL /* ", "comment is not closed"),
        ("a Loop", "nested too deeply"),
    ],
)
def test_a_fault_is_named(components, problem):
    assert sequence("a Pair", OBJECTS)
    with pytest.raises(SchemaError, match=problem):
        sequence(components, OBJECTS)


def test_what_an_encoding_lacks_is_named():
    with pytest.raises(SchemaError, match="ANY is not supported in UPER"):
        one_field("ANY", encoding="uper")


@pytest.mark.parametrize(
    "held", [None, {"type": "M.R", "files": []}, {"type": "M.R", "files": [5]}]
)
def test_a_damaged_document(held):
    with pytest.raises(SchemaError):
        Asn1.from_registry(
            json.dumps({"contentMediaType": "application/x-asn1-der", "x-asn1": held}), {}
        )


@pytest.mark.parametrize("text", ["", "\n-- a comment\n"])
def test_an_empty_file_is_called_empty(tmp_path, text):
    (tmp_path / "a.asn").write_text(text)
    with pytest.raises(SchemaError, match="it is empty; expected a module"):
        Asn1.load(tmp_path / "a.asn")


def test_a_default_has_the_defaults_of_a_type_that_leads_back_to_it():
    schema = sequence("s S OPTIONAL, n INTEGER DEFAULT 5", "S ::= SEQUENCE { r R DEFAULT {} }")
    assert Stream(schema).carry({"s": {}})["s"] == {"r": {"s": None, "n": 5}}


def test_choices_that_each_use_the_next_twice_are_refused_without_expanding_them():
    choices = " ".join(f"C{n} ::= CHOICE {{ a C{n + 1}, b C{n + 1} }}" for n in range(40))
    with pytest.raises(SchemaError, match="a and b have the same tag"):
        sequence("x C0", f"{choices} C40 ::= NULL", tags="")
