import json
import pickle

import pytest
import xmlschema

from tests.serdes.formats.stream import Stream
from tests.serdes.formats.xml.helpers import complex_type, element, elements, restriction, xsd
from wiretag import Deserializer, Registry, SchemaError, Serializer, UnknownType, Xml
from wiretag.testing import samples

XS = 'xmlns:xs="http://www.w3.org/2001/XMLSchema"'
ORDER = f"""<?xml version="1.0"?>
<xs:schema {XS} xmlns="urn:shop" xmlns:m="urn:money" targetNamespace="urn:shop"
    elementFormDefault="qualified">
  <xs:include schemaLocation="parts/base.xsd"/>
  <xs:import namespace="urn:money" schemaLocation="https://example.invalid/money.xsd"/>
  <xs:element name="Order"><xs:complexType><xs:complexContent><xs:extension base="Event">
    <xs:sequence>
      <xs:element name="total" type="m:Money"/>
      <xs:element ref="payment" maxOccurs="2"/>
    </xs:sequence>
    <xs:attribute ref="m:audited"/>
  </xs:extension></xs:complexContent></xs:complexType></xs:element>
  <xs:element name="payment" type="xs:string" abstract="true"/>
  <xs:element name="card" substitutionGroup="payment"/>
  <xs:element name="café" type="xs:token" substitutionGroup="payment"/>
</xs:schema>"""
BASE = f"""<xs:schema {XS}>
  <xs:complexType name="Event">
    <xs:group ref="Head"/><xs:attributeGroup ref="Trace"/>
  </xs:complexType>
  <xs:group name="Head"><xs:sequence><xs:element name="id" type="Id"/></xs:sequence></xs:group>
  <xs:attributeGroup name="Trace"><xs:attribute name="trace" type="Id"/></xs:attributeGroup>
  <xs:simpleType name="Id">
    <xs:restriction base="xs:string"><xs:pattern value="[A-Z]{{2}}\\d+"/></xs:restriction>
  </xs:simpleType>
</xs:schema>"""
MONEY = f"""<xs:schema {XS} targetNamespace="urn:money">
  <xs:attribute name="audited" type="xs:boolean"/>
  <xs:complexType name="Money"><xs:simpleContent><xs:extension base="xs:decimal">
    <xs:attribute name="currency" type="xs:string" use="required"/>
  </xs:extension></xs:simpleContent></xs:complexType>
</xs:schema>"""
INCLUDES = {"parts/base.xsd": BASE, "https://example.invalid/money.xsd": MONEY}


def saved(folder, encoding="utf-8", newline="\n"):
    (folder / "parts").mkdir()
    (folder / "far").mkdir()
    declared = f' encoding="{encoding.removesuffix("-sig")}"?>'
    for name, text in {"order.xsd": ORDER, "parts/base.xsd": BASE, "far/money.xsd": MONEY}.items():
        (folder / name).write_text(text.replace("?>", declared), encoding, newline=newline)
    return folder / "order.xsd"


def test_the_stored_document_and_its_id_never_change():
    schema = Xml(ORDER, includes=INCLUDES)
    assert json.loads(schema.text) == {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "urn:shop.Order",
        "contentMediaType": "application/xml",
        "x-xsd": {
            "element": "{urn:shop}Order",
            "files": [
                {"xsd": ORDER, "includes": [1, 2]},
                {"xsd": BASE, "includes": []},
                {"xsd": MONEY, "includes": []},
            ],
        },
    }
    assert Registry("memory://").register("s", schema) == 915405824


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("iso-8859-1", "\r")]
)
def test_files_load_however_they_were_saved(tmp_path, encoding, newline):
    schema = Xml.load(saved(tmp_path, encoding, newline), include_dirs=tmp_path / "far")
    assert schema == Xml(ORDER, includes=INCLUDES) == pickle.loads(pickle.dumps(schema))


def test_spacing_and_comments_make_no_new_version():
    respaced = ORDER.replace("\n  <xs:el", "<!-- a note --><xs:el").replace('"Order"', "'Order' ")
    assert Xml(respaced, includes=INCLUDES) == Xml(ORDER, includes=INCLUDES)
    changed = INCLUDES | {"parts/base.xsd": BASE.replace("{2}", "{3}")}
    assert Xml(ORDER, includes=changed) != Xml(ORDER, includes=INCLUDES)


def test_xmlschema_takes_its_samples_and_a_registrys_copy_needs_no_file(tmp_path):
    path, url = saved(tmp_path), f"sqlite:///{tmp_path}/r.db"
    schema = Xml.load(path, include_dirs=tmp_path / "far")
    path.write_text(ORDER.replace("https://example.invalid", "far"), "utf-8")
    theirs, values = xmlschema.XMLSchema(path, allow="local"), samples(schema, 20)
    messages = list(map(Serializer(Registry(url), schema), values))
    for each in tmp_path.rglob("*.xsd"):
        each.unlink()
    for message in messages:
        theirs.validate(message[5:].decode())
    assert list(map(Deserializer(Registry(url)), messages)) == values
    assert {name for value in values for each in value["payment"] for name in each} == {
        "card",
        "café",
    }


def test_a_stored_location_is_never_opened(tmp_path):
    document = json.loads(Xml(ORDER, includes=INCLUDES).text)
    first = document["x-xsd"]["files"][0]
    (there := tmp_path / "money.xsd").write_text(MONEY)
    first["xsd"], first["includes"][1] = (
        ORDER.replace("https://example.invalid/money.xsd", str(there)),
        None,
    )
    with pytest.raises(SchemaError, match="m:Money is not defined"):
        Xml.from_registry(json.dumps(document), {})


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SchemaError, match=r"order\.xsd: line 8: .*m:Money.*fetched.*include_dirs="):
        Xml.load(saved(tmp_path))
    with pytest.raises(SchemaError, match=r"line 4: cannot find the file 'parts/base\.xsd'"):
        Xml(ORDER)


@pytest.mark.parametrize(
    "held", [None, {}, {"element": "R", "files": [{"xsd": xsd(""), "includes": [7]}]}]
)
def test_a_damaged_document(held):
    with pytest.raises(SchemaError, match="x-xsd"):
        Xml.from_registry(json.dumps({"contentMediaType": "application/xml", "x-xsd": held}), {})


def test_the_element_is_chosen_by_name_and_its_namespace_counts():
    def two(namespace):
        both = "".join(f'<element name="{each}"><complexType/></element>' for each in "AB")
        return xsd(both, f'targetNamespace="{namespace}"')

    with pytest.raises(SchemaError, match="element=: A, B"):
        Xml(two("urn:x"))
    for other in Xml(two("urn:x"), "B"), Xml(two("urn:y"), "A"):
        with pytest.raises(UnknownType):
            Stream(Xml(two("urn:x"), "A"), other).carry({})


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (element("a", '<complexType mixed="true"/>'), "mixed content is not supported"),
        (element("a", '<complexType abstract="true"/>'), "xsi:type, for the abstract type"),
        (element("a", "QName"), "the type QName is not supported"),
        (element("a", "anyType"), "the type anyType is not supported"),
        ('<element name="a"/>', "an xs:element with no type is not supported"),
        (
            element("a", '<complexType><assert test="1"/></complexType>'),
            "xs:assert is not supported",
        ),
        (element("a", '<complexType/><unique name="u"/>'), "xs:unique is not supported"),
        (element("a", restriction("int", ("assertion", ""))), "xs:assertion is not supported"),
        (element("a", "int") * 2, "two fields named a, which is not supported"),
        (element("a", "p:Missing"), "the prefix of p:Missing is not declared"),
        (element("a", "int", 2, 1), "cannot occur from 2 to 1"),
        (element("a", "int", more='default="x"'), "the default 'x' is not a valid"),
        (element("a", restriction("string", ("pattern", "["))), "xs:pattern '\\[' is not valid"),
        (element("a", restriction("int", ("length", 1))), "xs:length does not apply"),
        (element("a&gt;&lt;b", "int"), "cannot be the name of an element"),
    ],
)
def test_what_is_not_supported_is_named_with_its_line(content, problem):
    with pytest.raises(SchemaError, match=f"line 1: .*{problem}"):
        elements(content)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (xsd('<redefine schemaLocation="a.xsd"/>'), "xs:redefine is not supported"),
        (xsd('<element name="a" type="int"/>'), "a root element of a simple type"),
        (xsd(""), "no global element"),
        ("<!DOCTYPE schema>" + xsd(""), "DTD"),
        ("<a/>", "not an XSD"),
        ("order.xsd", "not well-formed"),
        (None, "got NoneType"),
    ],
)
def test_other_faults(text, problem):
    with pytest.raises(SchemaError, match=problem):
        Xml(text)


def test_only_what_the_element_uses_must_be_supported():
    assert complex_type("", '<complexType name="Prose" mixed="true"/>').name == "R"


@pytest.mark.parametrize("step", [0, 1])
def test_groups_that_never_end_are_refused(step, monkeypatch):
    monkeypatch.setattr("wiretag.serdes.formats.xml.linking._MOST_STEPS", 2_000)
    groups = "".join(
        f'<xs:group name="g{n}"><xs:sequence>'
        + f'<xs:group ref="g{n + step}"/>' * 2 * (n < 60)
        + "</xs:sequence></xs:group>"
        for n in range(61)
    )
    root = '<xs:element name="R"><xs:complexType><xs:group ref="g0"/></xs:complexType></xs:element>'
    with pytest.raises(SchemaError, match=r"nested too deeply|expands to over"):
        Xml(f"<xs:schema {XS}>{root}{groups}</xs:schema>")
