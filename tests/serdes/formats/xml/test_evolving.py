from decimal import Decimal

import pytest

from tests.serdes.formats.stream import Stream
from tests.serdes.formats.xml.helpers import (
    attributes,
    complex_type,
    element,
    elements,
    one_field,
    restriction,
)
from wiretag import DecodeError, Deserializer, EncodeError, check

A, B = element("a", "int"), element("b", "int")
MAYBE_A, MANY_A = element("a", "int", 0), element("a", "int", 0, 9)
NILLABLE_A = element("a", "int", 0, more='nillable="true"')
REQUIRED_A_OF_1 = element("a", "int", more='default="1"')
MANY_A_OR_B = f'<choice minOccurs="0" maxOccurs="9">{A}{B}</choice>'
DEFAULTED = '<attribute name="a" type="int" default="%d"/>'


def found(writer, reader):
    return check(reader, writer, level="BACKWARD").findings


def forwarded(stream, value, **changes):
    event = stream.event(value)
    event.value.update(changes)
    return Deserializer(stream.registry)(stream.relay.forward(event))


def test_an_old_reader_passes_over_a_new_element_and_forwards_it_in_its_place():
    stream = Stream(elements(A + element("new", "decimal", 0, 9) + B), elements(A + B))
    event = stream.event({"a": 1, "new": [Decimal("1.50")], "b": 2})
    assert (event.value, event.unseen) == ({"a": 1, "b": 2}, ("new",))
    event.value["b"] = 3
    assert stream.relay.forward(event)[5:] == b"<R><a>1</a><new>1.50</new><b>3</b></R>"


@pytest.mark.parametrize(
    ("written", "read", "value", "result"),
    [
        ("long", "int", 5, 5),
        ("int", "decimal", 5, Decimal(5)),
        ("decimal", "int", Decimal("5.0"), 5),
        ("long", "double", 2**53, 2.0**53),
        ("decimal", "double", Decimal("0.1"), 0.1),
        ("double", "decimal", 0.1, Decimal("0.1")),
        ("hexBinary", "base64Binary", b"\xff", b"\xff"),
        (restriction("string", ("enumeration", "a")), "string", "a", "a"),
    ],
)
def test_another_type_gives_the_same_value_and_forwards_it(written, read, value, result):
    stream = one_field(written, read)
    assert repr(stream.carry({"x": value})["x"]) == repr(result)
    assert forwarded(stream, {"x": value}) == {"x": value}


@pytest.mark.parametrize(
    ("written", "read", "value"),
    [
        ("long", "int", 2**32 + 5),
        ("long", "double", 2**53 + 1),
        ("decimal", "int", Decimal("5.5")),
        ("decimal", "double", Decimal("0.10000000000000000001")),
        ("double", "float", 1e300),
        ("double", "decimal", float("inf")),
        ("decimal", restriction("decimal", ("totalDigits", 3)), Decimal("12345.67")),
        ("string", "int", "007"),
        ("string", "token", " a"),
        ("dateTime", "date", None),
    ],
)
def test_or_else_an_error(written, read, value):
    stream = one_field(written, read)
    value = {"x": value} if value else found(stream.writer, stream.reader)[0].example.written
    with pytest.raises(DecodeError, match="x: "):
        stream.carry(value)
    assert found(stream.writer, stream.reader)


def test_an_element_can_come_to_be_repeated():
    once, many = (
        Stream(elements(MAYBE_A), elements(MANY_A)),
        Stream(elements(MANY_A), elements(MAYBE_A)),
    )
    assert [once.carry({"a": each})["a"] for each in (None, 1)] == [[], [1]]
    assert [many.carry({"a": each})["a"] for each in ([], [1])] == [None, 1]
    with pytest.raises(DecodeError, match="a: it is repeated"):
        many.carry({"a": [1, 2]})
    assert [forwarded(once, {"a": 1}, a=each)["a"] for each in ([], [2], [2, 3])] == [
        None,
        2,
        [2, 3],
    ]
    assert [forwarded(many, {"a": [1]}, a=each)["a"] for each in (None, 2)] == [[], [2]]


def test_a_list_in_one_element_is_not_a_repeated_element():
    ints = '<simpleType><list itemType="int"/></simpleType>'
    once, many = (elements(element("a", ints, 0, most) + B) for most in (1, 9))
    assert Stream(once, many).carry({"a": [], "b": 1})["a"] == [[]]
    assert Stream(many, once).carry({"a": [[1, 2]], "b": 1})["a"] == [1, 2]
    assert forwarded(Stream(many, once), {"a": [[]], "b": 1}, b=2) == {"a": [[]], "b": 2}


def test_nil_is_neither_lost_nor_made_up():
    plain, nillable = elements(MAYBE_A + B), elements(NILLABLE_A + B)
    assert forwarded(Stream(nillable, plain), {"b": 1}, b=2) == {"b": 2}
    with pytest.raises(DecodeError, match="a: it is nil"):
        Stream(nillable, plain).carry({"a": None, "b": 1})
    assert Stream(plain, nillable).carry({"b": 1}) == {"b": 1}
    assert forwarded(Stream(nillable, elements(B)), {"a": None, "b": 1}, b=2) == {"a": None, "b": 2}


@pytest.mark.parametrize("older", [MAYBE_A, ""])
def test_a_nil_that_a_handler_sets_goes_out_in_a_version_that_has_it(older):
    stream = Stream(elements(older + B), elements(NILLABLE_A + B))
    event = stream.event({"b": 1})
    event.value["a"] = None
    assert stream.deserialize(stream.relay.forward(event)) == {"a": None, "b": 1}


def test_a_default_is_the_writers_and_is_not_made_up_by_a_relay():
    assert Stream(complex_type(DEFAULTED % 5), complex_type(DEFAULTED % 7)).read(b"<R/>") == {
        "a": 5
    }
    [finding] = found(complex_type(DEFAULTED % 5), complex_type(DEFAULTED % 7))
    assert (finding.rule.id, finding.rule.breaking) == ("default-differs", False)
    stream = Stream(attributes(a="int"), complex_type(DEFAULTED % 7))
    assert stream.carry({}) == {"a": 7}
    assert forwarded(stream, {}) == {"a": None}
    assert forwarded(stream, {}, a=8) == {"a": 8}


def test_an_edit_cannot_join_an_unseen_branch():
    choice = '<choice minOccurs="0">%s</choice>'
    stream = Stream(elements(choice % (A + B)), elements(MAYBE_A))
    with pytest.raises(EncodeError, match="together with"):
        forwarded(stream, {"b": 1}, a=2)


@pytest.mark.parametrize(
    ("writer", "reader", "rule", "path"),
    [
        (elements(A + B), elements(A), "element-unseen", "b"),
        (elements(A + B), elements(B + A), "order-changed", ""),
        (elements(A), elements(A + B), "required-missing", "b"),
        (elements(MAYBE_A), elements(A), "required-missing", "a"),
        (elements(""), elements(REQUIRED_A_OF_1), "required-defaulted", "a"),
        (elements(NILLABLE_A), elements(MAYBE_A), "constraint-added", "a"),
        (elements(MANY_A), elements(element("a", "int", 0, 3)), "constraint-added", "a"),
        (elements(MANY_A), elements(MAYBE_A), "type-changed", "a"),
        (elements(A + B), complex_type(f"<choice>{A}{B}</choice>"), "constraint-added", ""),
        (complex_type(f"<choice>{A}{B}</choice>"), elements(A), "required-missing", "a"),
        (elements(MAYBE_A), attributes(a="int"), "name-changed", "a"),
        (elements(MANY_A), elements(MANY_A_OR_B), "name-changed", "choice"),
        (attributes(a="hexBinary"), attributes(a="base64Binary"), "type-changed", "a"),
        (attributes(a="long"), attributes(a="double"), "may-not-fit", "a"),
    ],
)  # fmt: skip
def test_check_names_the_rule_and_shows_an_event(writer, reader, rule, path):
    finding = found(writer, reader)[0]
    assert (finding.rule.id, finding.path) == (rule, path)
    assert finding.example.error or finding.example.read != finding.example.written


def test_a_name_that_becomes_an_id_is_a_warning():
    [finding] = found(attributes(a="NCName"), attributes(a="ID"))
    assert (finding.rule.id, finding.path) == ("may-not-fit", "a")
    assert not found(attributes(a="ID"), attributes(a="NCName"))


def test_an_unseen_nil_is_not_lost_with_a_rebuilt_part():
    def version(inside):
        return elements(
            element("part", f"<complexType><sequence>{inside}</sequence></complexType>")
        )

    stream = Stream(version(NILLABLE_A + B), version(B))
    assert forwarded(stream, {"part": {"b": 1}}, part={"b": 2}) == {"part": {"b": 2}}
    with pytest.raises(EncodeError, match="part: this is a new object"):
        forwarded(stream, {"part": {"a": None, "b": 1}}, part={"b": 2})


def test_a_new_branch_of_a_repeated_choice_is_named_and_the_producer_is_not_blamed():
    new, old = (
        elements(f'<choice maxOccurs="unbounded">{A}{B}{more}</choice>')
        for more in (element("c", "int"), "")
    )
    with pytest.raises(DecodeError, match=r"choice\[1\]: it has the branch c, .* this consumer"):
        Stream(new, old).carry({"choice": [{"a": 1}, {"c": 2}]})


def test_a_first_attribute_changes_the_type_of_a_simple_element():
    stream = one_field(
        "string",
        '<complexType><simpleContent><extension base="string"><attribute name="n" type="int"/>'
        "</extension></simpleContent></complexType>",
    )
    assert [each.rule.id for each in found(stream.writer, stream.reader)] == ["type-changed"]


def test_an_unseen_element_that_was_absent_does_not_get_its_default_in_a_rebuilt_part():
    new, old = (
        elements(element("part", f"<complexType><sequence>{inside}</sequence></complexType>"))
        for inside in (element("a", "int", 0, more='default="1"') + B, B)
    )
    stream, part = Stream(new, old), {"a": 1, "b": 2}
    assert forwarded(stream, {"part": {"b": 1}}, part={"b": 2}) == {"part": part}
    with pytest.raises(EncodeError, match="part: this is a new object"):
        forwarded(stream, {"part": {"a": None, "b": 1}}, part={"b": 2})


def test_a_number_is_not_forwarded_as_a_symbol():
    new, old = (restriction("string", *(("enumeration", e) for e in of)) for of in ("abc", "ab"))
    with pytest.raises(EncodeError, match="x: "):
        forwarded(one_field(new, old), {"x": "a"}, x=1)


MAYBE_B = element("b", "int", 0)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (MAYBE_A + MAYBE_B, MANY_A_OR_B),
        (f'<sequence minOccurs="0" maxOccurs="9">{MAYBE_A}{MAYBE_B}</sequence>', MAYBE_A + MAYBE_B),
    ],
)
def test_an_element_that_moved_into_or_out_of_a_repeated_group_is_not_read_as_unset(written, read):
    stream = Stream(elements(written), elements(read))
    assert not any(stream.read(b"<R/>").values())
    with pytest.raises(DecodeError, match="the element b has moved"):
        stream.read(b"<R><b>1</b></R>")


@pytest.mark.parametrize(
    ("wildcard", "declared", "other", "clashing"),
    [
        ("<anyAttribute{}/>", DEFAULTED % 7, b'<R z="1"/>', b'<R a="1"/>'),
        (
            '<sequence><any minOccurs="0"{}/></sequence>',
            f"<sequence>{MAYBE_A}</sequence>",
            b"<R><z>1</z></R>",
            b"<R><a>1</a></R>",
        ),
    ],
)
def test_nor_is_what_the_writers_wildcard_holds(wildcard, declared, other, clashing):
    stream = Stream(complex_type(wildcard.format("")), complex_type(declared))
    assert stream.read(other) == Stream(stream.reader).read(b"<R/>")
    with pytest.raises(DecodeError, match="wildcard may hold what the reader declares: a"):
        stream.read(clashing)
    finding = found(stream.writer, stream.reader)[0]
    assert finding.rule.id == "may-not-fit"
    assert "wildcard" in finding.example.error
    foreign = complex_type(wildcard.format(' namespace="##other"'))
    assert [each.rule.id for each in found(foreign, stream.reader)] == ["element-unseen"]
