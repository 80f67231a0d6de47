"""What the schema settles, and XML alone cannot."""

import math
import pickle
from dataclasses import dataclass, make_dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from random import Random

import pydantic
import pytest

from tests.serdes.formats.stream import Stream
from tests.serdes.formats.xml.helpers import (
    NIL,
    attributes,
    complex_type,
    element,
    elements,
    one_field,
    oracle,
    restriction,
    xsd,
)
from wiretag import DecodeError, Deserializer, EncodeError, Xml, limits

CET = timezone(timedelta(hours=1))
INTS = '<simpleType><list itemType="int"/></simpleType>'
WORDS = '<simpleType><list itemType="string"/></simpleType>'
COLOR = restriction("token", ("enumeration", "red"), ("enumeration", "dark blue"))
UNION = '<simpleType><union memberTypes="int date"/></simpleType>'


def read(kind, text):
    return one_field(kind).read(f"<R><x>{text}</x></R>".encode())["x"]


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        ("string", "007", "007"),
        ("string", "", ""),
        ("string", ' a\r\n\t<&]]>"é😀 ', ' a&#13;\n\t&lt;&amp;]]&gt;"é😀 '),
        ("long", 2**53 + 1, "9007199254740993"),
        ("integer", -(10**30), str(-(10**30))),
        ("decimal", Decimal("0.100000000000000000010"), "0.100000000000000000010"),
        ("decimal", Decimal("1E-7"), "0.0000001"),
        ("double", 1e300, "1e+300"),
        ("double", -math.inf, "-INF"),
        ("float", 0.1, "0.1"),
        ("boolean", False, "false"),
        ("hexBinary", b"\xff\0", "FF00"),
        ("base64Binary", b"\xff\0", "/wA="),
        ("date", date(33, 1, 2), "0033-01-02"),
        ("time", time(1, 2, 3, 4, CET), "01:02:03.000004+01:00"),
        ("dateTime", datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), "2026-01-02T03:04:05Z"),
        ("dateTime", datetime(2026, 1, 2), "2026-01-02T00:00:00"),
        ("duration", "P1M", "P1M"),
        ("gYear", "2026", "2026"),
        (INTS, [1, -2], "1 -2"),
        (INTS, [], ""),
        (COLOR, "dark blue", "dark blue"),
        (UNION, "007", "007"),
        (restriction("int", ("pattern", r"\d{3}")), 7, "007"),
        (restriction("decimal", ("pattern", r"\d+\.\d{2}")), Decimal("5.00"), "5.00"),
        (restriction("boolean", ("pattern", "0|1")), True, "1"),
    ],
)
def test_a_value_is_exact_and_valid(kind, value, text):
    stream = one_field(kind)
    body = stream.write({"x": value})
    assert body == f"<R><x>{text}</x></R>".encode()
    assert repr(stream.read(body)["x"]) == repr(value)
    oracle(stream.writer).validate(body.decode())


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("int", "\n +007 ", 7),
        ("boolean", " 1", True),
        ("decimal", ".50", Decimal("0.50")),
        ("token", " a \n\t b\u00a0", "a b\u00a0"),
        ("normalizedString", " a\tb", " a b"),
        ("string", "a<!-- b --><![CDATA[<!DOCTYPE c>]]><?d?>&#x65;", "a<!DOCTYPE c>e"),
        ("base64Binary", "/w\n A=", b"\xff\0"),
        ("dateTime", "2026-12-31T24:00:00", datetime(2027, 1, 1)),
        (COLOR, " dark\n blue", "dark blue"),
    ],
)
def test_other_spellings(kind, text, value):
    assert repr(read(kind, text)) == repr(value)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("date", "2026-01-02-05:00"),
        ("date", "2026-01-02Z"),
        ("dateTime", "2026-01-02T03:04:05.000000001Z"),
    ],
)
def test_what_pythons_classes_lack_is_kept(kind, text):
    value = pickle.loads(pickle.dumps(read(kind, text)))
    assert one_field(kind).write({"x": value}) == f"<R><x>{text}</x></R>".encode()


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *(("int", each) for each in ("", "1_0", "1.0", "٣", "2147483648", "1\u00a0", "<b>1</b>")),
        *(("decimal", each) for each in ("1e3", "NaN", "9" * 500_000)),
        *(("double", each) for each in ("inf", "1e999", "1_0")),
        ("float", "1e300"),
        ("boolean", "True"),
        ("base64Binary", "/w!A="),
        ("hexBinary", "FF 00"),
        ("date", "20260102"),
        ("date", "12026-01-02"),
        ("time", "01:02:03.0000001"),
        ("dateTime", "2026-01-02"),
        ("duration", "soon"),
        (COLOR, "green"),
        (UNION, "x"),
        (restriction("int", ("pattern", r"\d{3}")), "7"),
        (restriction("string", ("pattern", r"\p{Lu}+")), "Aa"),
        (restriction("date", ("maxExclusive", "2026-01-02")), "2026-01-02"),
    ],
    ids=lambda each: each[:30],
)
def test_other_text_is_a_decode_error(kind, text):
    with pytest.raises(DecodeError) as caught:
        read(kind, text)
    assert caught.value.path == "x"


@pytest.mark.parametrize(
    ("kind", "value", "problem"),
    [
        ("int", 19.99, "expected an int"),
        ("int", True, "expected an int"),
        ("int", None, "required"),
        ("unsignedByte", 256, "at most 255"),
        ("boolean", "false", "expected a bool"),
        ("double", "1.5", "expected a float"),
        ("double", 2**53 + 1, "exactly"),
        ("float", 1e300, "too large"),
        ("decimal", 0.1, "expected a Decimal"),
        ("decimal", Decimal("NaN"), "finite"),
        ("decimal", Decimal("1e999999"), "decimal_digits"),
        ("date", datetime(2026, 1, 2), "expected a date"),
        *(("string", each, "XML cannot hold") for each in ("\0", "\x1b", "\ud800", "\uffff")),
        ("token", "a  b", "two in a row"),
        ("normalizedString", "a\n", "line end"),
        ("NCName", "a b", "xs:NCName"),
        (INTS, "123", "expected a list"),
        (WORDS, ["a b"], "one word"),
        (WORDS, [""], "one word"),
        (COLOR, "green", "not a symbol"),
        (restriction("decimal", ("fractionDigits", 2)), Decimal("1.005"), "2 digits after"),
        (restriction("decimal", ("totalDigits", 3)), 1000, "at most 3 digits"),
        (restriction("string", ("maxLength", 2)), "abc", "at most 2"),
        (restriction("int", ("pattern", r"\d{3}")), 1000, "pattern"),
    ],
)
def test_a_value_that_would_change_is_an_encode_error(kind, value, problem):
    with pytest.raises(EncodeError, match=rf"x(\[0\])?: .*{problem}"):
        one_field(kind).write({"x": value})


def test_an_attribute_keeps_its_whitespace():
    value = {"a": " one\ttwo\r\n\"<&' "}
    assert Stream(attributes(a="string")).carry(value) == value


def test_a_misspelt_key():
    with pytest.raises(EncodeError, match="did you mean 'email'"):
        Stream(attributes(email="string")).write({"emial": ""})


PATCH = elements(element("a", "string", 0, more='nillable="true"') + element("b", "string", 0))


@pytest.mark.parametrize(
    ("value", "inside"), [({"a": ""}, "<a/>"), ({"a": None}, f"<a {NIL}/>"), ({}, "")]
)
def test_empty_nil_and_absent_stay_apart(value, inside):
    stream = Stream(PATCH)
    assert stream.read(f"<R>{inside}</R>".encode()) == stream.carry(value) == value | {"b": None}
    oracle(PATCH).validate(stream.write(value).decode())


@pytest.mark.parametrize("inside", ["<a/>", f"<a {NIL}/>", ""])
def test_also_through_a_class_that_forwards(inside):
    stream = Stream(PATCH)
    cls = make_dataclass("R", [("a", str | None, None), ("b", str | None, None)])
    data = stream.prefix + f"<R>{inside}</R>".encode()
    event = Deserializer(stream.registry, PATCH, into=cls).read(data)
    event.value.b = "edited"
    assert stream.deserialize(stream.relay.forward(event)) == stream.deserialize(data) | {
        "b": "edited"
    }


def test_defaults():
    content = element("e", "string", 0, more='default="E"') + element("f", "int", more='fixed="5"')
    attribute = '<attribute name="a" type="date" default="2026-01-02"/>'
    stream, day = (
        Stream(complex_type(f"<sequence>{content}</sequence>{attribute}")),
        date(2026, 1, 2),
    )
    assert stream.carry({}) == stream.read(b"<R><e/><f/></R>") == {"e": "E", "f": 5, "a": day}
    assert (
        stream.carry({"e": None})
        == stream.read(b"<R><f>5</f></R>")
        == {"e": None, "f": 5, "a": day}
    )
    for value in {"e": ""}, {"f": 6}, {"a": None}:
        with pytest.raises(EncodeError, match=f"{next(iter(value))}: "):
            stream.write(value)


def test_text_beside_attributes_and_names_that_collide():
    money = """<complexType><simpleContent><extension base="decimal">
        <attribute name="value" type="string"/></extension></simpleContent></complexType>"""
    stream = Stream(
        complex_type(f'<all>{element("id", money)}</all><attribute name="id" type="int"/>')
    )
    value = {"id": {"value": Decimal("1.50"), "@value": "EUR"}, "@id": 7}
    assert stream.write(value) == b'<R id="7"><id value="EUR">1.50</id></R>'
    assert stream.carry(value) == value


A, B, C = (element(name, "int") for name in "abc")


def test_a_repeated_choice_keeps_the_order_of_its_elements():
    stream = Stream(elements(f'<choice maxOccurs="unbounded">{A}{B}</choice>{C}'))
    value = {"choice": [{"b": 1}, {"a": 2}, {"a": 3}, {"b": 4}], "c": 5}
    assert stream.write(value) == b"<R><b>1</b><a>2</a><a>3</a><b>4</b><c>5</c></R>"
    assert stream.carry(value) == value


def test_items_of_a_repeated_sequence_that_would_merge_are_refused():
    loose = element("a", "int", 0) + element("b", "int", 0)
    stream = Stream(elements(f'<sequence maxOccurs="9">{loose}</sequence>'))
    apart = {"sequence": [{"a": None, "b": 1}, {"a": 2, "b": 3}, {"a": None, "b": 4}]}
    assert stream.carry(apart) == apart
    for items in [{"a": 1}, {"b": 2}], [{"a": 1}, {}]:
        with pytest.raises(EncodeError, match=r"sequence\[1\]: it "):
            stream.write({"sequence": items})


def test_a_choice_takes_one_branch():
    stream = Stream(complex_type(f"<choice>{A}<sequence>{B}{C}</sequence></choice>"))
    assert stream.carry({"b": 1, "c": 2}) == {"a": None, "b": 1, "c": 2}
    for value, problem in [
        ({}, "one of a, b, c must be set"),
        ({"a": 1, "b": 2, "c": 3}, "b: it cannot be set together with a"),
        ({"b": 1}, "c: the field is required"),
    ]:
        with pytest.raises(EncodeError, match=problem):
            stream.write(value)
        body = "".join(f"<{name}>{n}</{name}>" for name, n in value.items())
        with pytest.raises(DecodeError, match=problem):
            stream.read(f"<R>{body}</R>".encode())


def test_all_takes_any_order():
    assert Stream(complex_type(f"<all>{A}{B}</all>")).read(b"<R><b>2</b><a>1</a></R>") == {
        "a": 1,
        "b": 2,
    }


def test_wildcards_hold_what_the_schema_does_not_name():
    wild = '<any namespace="##other" processContents="lax" minOccurs="0" maxOccurs="unbounded"/>'
    stream = Stream(
        complex_type(f'<sequence>{A}{wild}</sequence><anyAttribute processContents="lax"/>')
    )
    value = {
        "a": 1,
        "any": ['<x:b xmlns:x="urn:x"><c>&lt;</c></x:b>'],
        "anyAttribute": [{"name": "{urn:y}k", "value": "v"}],
    }
    assert stream.carry(value | {"anyAttribute": []}) == value | {"anyAttribute": []}
    assert stream.carry(value | {"any": []}) == value | {"any": []}
    oracle(stream.writer).validate(stream.write(value).decode())
    for wrong in "<b/>", '<b xmlns="urn:x"/><a>2</a>', "</R>", '<!DOCTYPE b><b xmlns="urn:x"/>':
        with pytest.raises(EncodeError, match=r"any\[0\]: "):
            stream.write({"a": 1, "any": [wrong]})
    with pytest.raises(EncodeError, match=r"anyAttribute\[0\]\.name: "):
        stream.write({"a": 1, "anyAttribute": [{"name": 'k="1" l', "value": ""}]})


def test_prefixes_do_not_count_and_namespaces_do():
    body = f'<element name="R"><complexType><sequence>{A}</sequence></complexType></element>'
    stream = Stream(Xml(xsd(body, 'targetNamespace="urn:s" elementFormDefault="qualified"')))
    assert stream.write({"a": 1}) == b'<R xmlns="urn:s"><a>1</a></R>'
    assert stream.read(b'<p:R xmlns:p="urn:s"><q:a xmlns:q="urn:s">1</q:a></p:R>') == {"a": 1}
    for wrong in b"<R><a>1</a></R>", b'<p:R xmlns:p="urn:s"><a>1</a></p:R>':
        with pytest.raises(DecodeError):
            stream.read(wrong)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_document_is_read_in_the_encoding_that_it_declares(encoding):
    declaration = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>'
    text = f"{declaration}\r\n<R>\r\n <x>é</x></R>\n"
    assert one_field("string").read(text.encode(encoding)) == {"x": "é"}


XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("<R><b>2</b><a>1</a></R>", "a: the element is out of order"),
        ("<R><a>1</a><a>1</a><b>2</b></R>", "a: the element is out of order, or repeated"),
        ("<R><a>1</a><b>2</b><secret/></R>", "an element that its writer's schema lacks"),
        ('<R><a secret="">1</a><b>2</b></R>', "a: it has an attribute that"),
        ("<R><a>1</a>text<b>2</b></R>", "it has text"),
        (f"<R><a {NIL}/><b>2</b></R>", "a: it is nil, and not nillable"),
        (f'<R {XSI} xsi:type="Other"><a>1</a><b>2</b></R>', "xsi:type"),
        ("<R><a>1</a><b>2</b></R><R/>", "not well-formed"),
        ("<R><a>1</a><b>2</b>", "not well-formed"),
        ("<R><a>&secret;</a><b>2</b></R>", "not well-formed"),
        ("", "not well-formed"),
    ],
)
def test_a_document_must_be_what_its_writers_schema_says(body, problem):
    with pytest.raises(DecodeError, match=problem) as caught:
        Stream(elements(A + B)).read(body.encode())
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_dtd_is_refused_and_no_file_is_read(tmp_path, encoding):
    (secret := tmp_path / "secret.txt").write_text("<not well-formed, were it read")
    for declared in (
        f'[<!ENTITY e SYSTEM "{secret.as_uri()}">]',
        f'SYSTEM "{secret}"',
        '[<!ENTITY e "x">]',
        f'[<!ENTITY % p SYSTEM "{secret.as_uri()}"> %p;]',
    ):
        with pytest.raises(DecodeError, match="DTD"):
            one_field("string").read(
                f"<!-- --><!DOCTYPE R {declared}><R><x>&e;</x></R>".encode(encoding)
            )


@pytest.mark.parametrize(
    "body",
    [
        '<?xml version="1.0" encoding="utf-16"?><!DOCTYPE R><R><x/></R>'.encode("utf-16-le"),
        '<?xml version="1.0" encoding="cp037"?><!DOCTYPE R><R><x/></R>'.encode("cp037"),
        b'<?xml version="1.0" encoding="utf-7"?>+ADw-!DOCTYPE R><R><x/></R>',
        b'<?xml version="1.0"' + b" " * 200 + b'encoding="utf-7"?>+ADw-!DOCTYPE R><R><x/></R>',
        b'<?xml version="1.0" encoding="ascii"?><R><x>\xe9</x></R>',
    ],
    ids=range(5),
)
def test_nor_does_another_encoding_hide_one(body):
    with pytest.raises(DecodeError, match=r"encoding|does not start with an element"):
        one_field("string").read(body)


def test_depth_is_limited():
    inner = (
        '<xs:element xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns="" ref="R" minOccurs="0"/>'
    )
    tree = Stream(elements(inner))
    assert tree.read(b"<R>" * limits.depth + b"</R>" * limits.depth)
    with pytest.raises(DecodeError, match=r"limits\.depth"):
        tree.read(b"<R>" * 1_000 + b"</R>" * 1_000)
    endless = {}
    endless["R"] = endless
    with pytest.raises(EncodeError, match=r"limits\.depth"):
        tree.write(endless)


def test_classes():
    class Color(Enum):
        RED = "red"
        BLUE = "dark blue"

    @dataclass
    class Line:
        color: Color
        price: Decimal

    class Order(pydantic.BaseModel):
        at: datetime
        day: date
        lines: list[Line]
        note: str | None = None

    parts = element("color", COLOR) + element("price", "decimal")
    line = f"<complexType><all>{parts}</all></complexType>"
    times = element("at", "dateTime") + element("day", "date")
    stream = Stream(elements(times + element("lines", line, 0, 9) + element("note", "string", 0)))
    for zone in CET, None:
        at, lines = datetime(2026, 1, 2, tzinfo=zone), [Line(Color.BLUE, Decimal("1.50"))]
        order = Order(at=at, day=at.date(), lines=lines)
        assert (
            Deserializer(stream.registry, stream.writer, into=Order)(stream.serialize(order))
            == order
        )
    data = stream.prefix + b"<R><at>2026-01-02T03:04:05.000000001Z</at><day>2026-01-02Z</day></R>"
    event = Deserializer(stream.registry, stream.writer, into=Order).read(data)
    assert stream.relay.forward(event) == data


def test_nil_cannot_stand_for_required_attributes():
    kind = '<complexType><attribute name="k" type="int" use="required"/></complexType>'
    with pytest.raises(EncodeError, match="a: even as nil"):
        Stream(elements(element("a", kind, more='nillable="true"'))).write({"a": None})


def test_a_document_whose_tree_is_over_the_limit_is_neither_written_nor_read(monkeypatch):
    stream, value = Stream(elements(element("a", "string", 0, "unbounded"))), {"a": [""] * 10_000}
    body = stream.write(value)
    monkeypatch.setattr(limits, "decoded_bytes", 2**20)
    with pytest.raises(DecodeError, match=r"limits\.decoded_bytes"):
        stream.read(body)
    with pytest.raises(EncodeError, match=r"limits\.decoded_bytes"):
        stream.write(value)


NODE = '<complexType><attribute name="id" type="ID" use="required"/></complexType>'
GRAPH = element("node", NODE, 2, 9) + element("first", "IDREF") + element("rest", "IDREFS", 0)


@pytest.mark.parametrize(
    ("ids", "first", "rest", "problem"),
    [
        ("aa", "a", "a", r"node\[1\].id: another element has this ID"),
        ("ab", "c", "a", "first: .* no element of the message has this ID"),
        ("ab", "a", "bc", r"rest\[1\]: .* no element"),
    ],
)
def test_what_breaks_the_rules_of_ids_is_read_but_not_written(ids, first, rest, problem):
    stream = Stream(elements(GRAPH))
    nodes = "".join(f'<node id="{each}"/>' for each in ids)
    body = f"<R>{nodes}<first>{first}</first><rest>{' '.join(rest)}</rest></R>"
    assert not oracle(stream.writer).is_valid(body)
    value = stream.read(body.encode())
    with pytest.raises(EncodeError, match=problem):
        stream.write(value)


def test_a_sample_keeps_to_them():
    stream = Stream(elements(GRAPH))
    oracle(stream.writer).validate(stream.write(stream.writer.sample(Random(0))).decode())


def test_a_reference_may_lead_into_a_wildcard():
    stream = Stream(elements(element("to", "IDREF") + '<any minOccurs="0" processContents="lax"/>'))
    value = {"to": "a", "any": '<b xml:id="a"/>'}
    assert stream.carry(value) == value
    with pytest.raises(EncodeError, match="to: it is an xs:IDREF"):
        stream.write({"to": "a"})


@pytest.mark.parametrize("symbol", ["a b", ""])
def test_a_list_cannot_hold_a_symbol_that_is_not_one_word(symbol):
    item = restriction("string", *(("enumeration", each) for each in ("a", "b", symbol)))
    with pytest.raises(EncodeError, match=r"x\[0\]: .*not a symbol"):
        one_field(f"<simpleType><list>{item}</list></simpleType>").write({"x": [symbol]})


def test_an_item_that_would_merge_into_the_inner_group_before_it_is_refused():
    inner = f'<sequence maxOccurs="2">{element("a", "int", 0)}{element("b", "int", 0)}</sequence>'
    stream = Stream(elements(f'<sequence maxOccurs="2">{inner}{element("c", "int", 0)}</sequence>'))
    full = {"sequence": [{"a": 1}, {"a": 2}]}
    assert len(stream.carry({"sequence": [full, full]})["sequence"]) == 2
    with pytest.raises(EncodeError, match=r"sequence\[1\]: it would be read as a part"):
        stream.write({"sequence": [full, {"sequence": [{"b": 3}]}]})


def test_attributes_and_namespaces_are_limited(monkeypatch):
    def declared(start, end):
        return " ".join(f'xmlns:p{number}="urn:p"' for number in range(start, end))

    stream = Stream(complex_type("<anyAttribute/>"))
    pairs = [{"name": f"a{number}", "value": "="} for number in range(1_001)]
    body = stream.write({"anyAttribute": pairs[1:]})
    assert stream.read(body) == {"anyAttribute": pairs[1:]}
    with pytest.raises(EncodeError, match="over 1000 attributes"):
        stream.write({"anyAttribute": pairs})
    with pytest.raises(DecodeError, match="over 1000 attributes"):
        stream.read(body.replace(b"<R", b"<R b = ''"))
    stream = Stream(elements('<any maxOccurs="unbounded"/>'))
    with pytest.raises(DecodeError, match="over 1000 namespaces"):
        stream.read(f"<R {declared(0, 600)}><a {declared(600, 1_200)}/></R>".encode())
    monkeypatch.setattr(limits, "decoded_bytes", 2**20)
    with pytest.raises(DecodeError, match=r"limits\.decoded_bytes"):
        stream.read(f"<R {declared(0, 100)}>{'<a/>' * 1_000}</R>".encode())
