"""Bytes, as the standards and other libraries have them."""

import math
import tracemalloc
from datetime import UTC, datetime, timedelta, timezone
from random import Random

import asn1crypto.core as crypto
import pytest
from pyasn1.codec.der import decoder, encoder
from pyasn1.type import char, namedtype, univ, useful

from tests.serdes.formats.asn1.helpers import ENCODINGS, module, one_field, sequence
from tests.serdes.formats.stream import Stream
from wiretag import Asn1, DecodeError, EncodeError, limits

every_encoding = pytest.mark.parametrize("encoding", ENCODINGS)
NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)


# Each was worked out from X.690, X.691 or X.696. DER's are the contents of the one component.
@pytest.mark.parametrize(
    ("kind", "value", "der", "uper", "oer"),
    [
        ("INTEGER", -129, "ff7f", "02ff7f", "02ff7f"),
        ("INTEGER (0..MAX)", 200, "00c8", "01c8", "01c8"),
        ("INTEGER (1..MAX)", 1, "01", "0100", "0101"),
        ("INTEGER (1..2 | 9..10)", 9, "09", "80", "09"),
        ("INTEGER (0<..<8)", 7, "07", "c0", "07"),
        ("INTEGER (5)", 5, "05", "00", "05"),
        ("INTEGER (-1..255)", -1, "ff", "0000", "ffff"),
        ("INTEGER (0..7, ...)", 8, "08", "808400", "0108"),
        ("BOOLEAN", True, "ff", "80", "ff"),
        ("NULL", True, "", "00", ""),
        ("ENUMERATED { a(300), b(-1) }", "a", "012c", "80", "82012c"),
        ("ENUMERATED { a, b(5), ..., c }", "c", "01", "80", "01"),
        ("REAL", 0.15625, "80fb05", "0380fb05", "0380fb05"),
        ("REAL", -0.0, "43", "0143", "0143"),
        ("OBJECT IDENTIFIER", "2.999.3", "883703", "03883703", "03883703"),
        ("BIT STRING", "101", "05a0", "03a0", "0205a0"),
        ("BIT STRING { a(0), d(3) } (SIZE (4))", "1000", "0780", "80", "80"),
        ("OCTET STRING (SIZE (2))", b"ab", "6162", "6162", "6162"),
        ("UTF8String (SIZE (2))", "éa", "c3a961", "03c3a961", "03c3a961"),
        ("IA5String (SIZE (1..2))", "A", "41", "41", "0141"),
        ("NumericString (SIZE (2))", "07", "3037", "18", "3037"),
        ('IA5String (FROM ("a".."d") ^ SIZE (1, ...))', "dd", "6464", "8178", "026464"),
        ("BMPString", "é", "00e9", "0100e9", "0200e9"),
        ("SET OF BOOLEAN", [False, True], "0101000101ff", "0240", "010200ff"),
        ("CHOICE { a [1] NULL, b [0] NULL }", {"b": True}, "8000", "00", "80"),
        ("CHOICE { a NULL, ..., b BOOLEAN }", {"b": True}, "8101ff", "800180", "8101ff"),
    ],
)
def test_known_bytes(kind, value, der, uper, oer):
    for encoding, expected in zip(ENCODINGS, (der, uper, oer), strict=True):
        stream = one_field(kind, encoding=encoding)
        body = stream.write({"x": value})
        assert (body[4:] if encoding == "der" else body).hex() == expected
        assert repr(stream.read(body)) == repr({"x": value})


def test_automatic_tags_count_the_whole_root_before_any_addition():
    stream = Stream(sequence("a NULL, ..., b NULL, ..., c NULL"))
    assert stream.write(dict.fromkeys("abc", True)).hex() == "3006800082008100"


def test_der_sorts_sets():
    text = module("R ::= SET { a [1] SET OF INTEGER, b [0] BOOLEAN }", "IMPLICIT TAGS")
    stream = Stream(Asn1(text))
    assert stream.write({"a": [2, 1], "b": True}).hex() == "310b8001ffa106020101020102"
    assert stream.read(bytes.fromhex("3105a1008001ff")) == {"a": [], "b": True}


@every_encoding
@pytest.mark.parametrize("size", [127, 128, 16_383, 16_384, 65_536, 100_000])
def test_long_values(encoding, size):
    for kind, item in ("OCTET STRING", b"\xa5"), ("IA5String", "x"), ("BIT STRING", "1"):
        assert one_field(kind, encoding=encoding).carry({"x": item * size}) == {"x": item * size}


def test_upers_fragments():
    body = one_field("OCTET STRING", encoding="uper").write({"x": b"a" * (5 * 2**14 + 1)})
    assert body == b"\xc4" + b"a" * 2**16 + b"\xc1" + b"a" * 2**14 + b"\x01a"
    many = {"x": [True, False, False] * 6_000}
    assert one_field("SEQUENCE OF BOOLEAN", encoding="uper").carry(many) == many


@every_encoding
def test_reals_and_times(encoding):
    for number in 0.1, -5e-324, 1.7976931348623157e308, math.inf, math.nan, 0.0:
        assert repr(one_field("REAL", encoding=encoding).carry({"x": number})["x"]) == repr(number)
    moment = NOON.replace(microsecond=120_000).astimezone(timezone(timedelta(hours=5)))
    assert one_field("GeneralizedTime", encoding=encoding).carry({"x": moment}) == {"x": moment}
    assert one_field("UTCTime", encoding=encoding).carry({"x": moment}) == {"x": NOON}


class Order(univ.Sequence):
    componentType = namedtype.NamedTypes(
        namedtype.NamedType("id", univ.Integer()),
        namedtype.OptionalNamedType("note", char.UTF8String()),
        namedtype.DefaultedNamedType("gift", univ.Boolean(False)),
        namedtype.NamedType("kind", univ.ObjectIdentifier()),
        namedtype.NamedType("sizes", univ.SetOf(componentType=univ.Integer())),
        namedtype.NamedType("flags", univ.BitString()),
        namedtype.NamedType("at", useful.GeneralizedTime()),
    )


class Sizes(crypto.SetOf):
    _child_spec = crypto.Integer


class CryptoOrder(crypto.Sequence):
    _fields = [  # noqa: RUF012
        ("id", crypto.Integer),
        ("note", crypto.UTF8String, {"optional": True}),
        ("gift", crypto.Boolean, {"default": False}),
        ("kind", crypto.ObjectIdentifier),
        ("sizes", Sizes),
        ("flags", crypto.BitString),
        ("at", crypto.GeneralizedTime),
    ]


def test_pyasn1_and_asn1crypto_read_ours_and_the_reverse():
    components = """id INTEGER, note UTF8String OPTIONAL, gift BOOLEAN DEFAULT FALSE,
        kind OBJECT IDENTIFIER, sizes SET OF INTEGER, flags BIT STRING (SIZE (1..20)),
        at GeneralizedTime"""
    stream, random = Stream(sequence(components, tags="")), Random(0)
    for _ in range(50):
        value = stream.writer.sample(random)
        value["at"] = NOON + timedelta(seconds=random.randrange(10**8))
        body, native = stream.write(value), value | {"flags": tuple(map(int, value["flags"]))}
        assert dict(CryptoOrder.load(body, strict=True).native) == native
        assert (
            stream.read(CryptoOrder({k: v for k, v in native.items() if v is not None}).dump())
            == value
        )
        theirs, rest = decoder.decode(body, asn1Spec=Order())
        assert (int(theirs["id"]), theirs["at"].asDateTime, rest) == (value["id"], value["at"], b"")
        assert encoder.encode(theirs) == body


@every_encoding
@pytest.mark.parametrize(
    ("kind", "value", "problem"),
    [
        ("INTEGER", 19.99, "expected an int"),
        ("INTEGER", True, "expected an int"),
        ("INTEGER", "5", "expected an int"),
        ("INTEGER", None, "required"),
        pytest.param("INTEGER", 1 << 4_000, "decimal_digits", id="long"),
        ("INTEGER (0..7)", 8, "at most 7"),
        ("INTEGER (1..2 | 9..10)", 5, "within"),
        ("INTEGER DEFAULT 5", None, "expected an int"),
        ("BOOLEAN", "false", "expected a bool"),
        ("NULL", False, "one of True"),
        ("REAL", 2**53 + 1, "exactly"),
        ("OCTET STRING", "abc", "expected bytes"),
        ("BIT STRING", "012", "0 and 1"),
        ("OBJECT IDENTIFIER", "1.40", "an OID"),
        ("PrintableString", "a@b", "PrintableString"),
        ("BMPString", "😀", "FFFF"),
        ("UTF8String", "\ud800", "not a valid UTF8String"),
        ("UTF8String (SIZE (1..2))", "", "at least 1"),
        ('IA5String ("a" | "b")', "c", "one of a, b"),
        ("ENUMERATED { a, ... }", 1, "a symbol"),
        ("SEQUENCE OF IA5String", "abc", "expected a list"),
        ("GeneralizedTime", datetime(2026, 1, 2), "naive"),
        ("UTCTime", NOON.replace(year=2050), "1950 to 2049"),
        ("CHOICE { a NULL, b NULL }", {}, "one of a, b must be set"),
        ("CHOICE { a NULL, b NULL }", {"a": True, "b": True}, "together"),
        ("SEQUENCE { ..., [[ a NULL, b NULL ]] }", {"b": True}, "required"),
        ("SEQUENCE { email NULL OPTIONAL }", {"emial": True}, "did you mean 'email'"),
    ],
)
def test_a_wrong_value_is_an_encode_error(encoding, kind, value, problem):
    with pytest.raises(EncodeError, match=rf"x[.\w]*: .*{problem}"):
        one_field(kind, encoding=encoding).write({"x": value})


@pytest.mark.parametrize(
    ("encoding", "kind", "body", "problem"),
    [
        ("der", "BOOLEAN", "3003800107", "not a valid BOOLEAN"),
        ("der", "INTEGER", "300480020001", "overlong"),
        ("der", "INTEGER", "30028000", "no bytes"),
        ("der", "INTEGER", "308103800101", "overlong"),
        ("der", "INTEGER", "30808001010000", "indefinite"),
        ("der", "INTEGER", "3006800101800101", "tag that"),
        ("der", "INTEGER", "3000", "required"),
        ("der", "INTEGER (0..7)", "3003800108", "at most 7"),
        ("der", "INTEGER, ...", "3006800101810101", "tag that"),
        ("der", "ENUMERATED { a, ... }", "3003800101", "not a symbol"),
        ("der", "SEQUENCE OF INTEGER", "3005a003010100", "tag that"),
        ("der", "OCTET STRING", "300680847fffffff", "cut short"),
        ("der", "GeneralizedTime", "3010800e" + b"20260102120000".hex(), "zone"),
        ("der", "REAL", "300c800a80000100000000000001", "exactly"),
        ("der", "BIT STRING { a(0) } (SIZE (999999999))", "3003800100", "decoded_bytes"),
        ("uper", "BIT STRING { a(0) } (SIZE (999999999))", "00", "decoded_bytes"),
        ("uper", "INTEGER (0..5)", "e0", "at most 5"),
        ("uper", "BOOLEAN", "81", "padding"),
        ("uper", "ENUMERATED { a, b, c }", "c0", "not a symbol"),
        ("uper", "CHOICE { a NULL, ... }", "800100", "not an alternative"),
        ("uper", "NULL, ...", "80808000", "addition that its writer's schema lacks"),
        ("uper", "NumericString", "01f0", "alphabet"),
        ("uper", "SEQUENCE OF NULL", "c4" * 100, "zero_width_items"),
        ("uper", 'IA5String (FROM ("a"))', "c4" * 100, "zero_width_items"),
        ("oer", "SEQUENCE OF NULL", "06010000000000", "decoded_bytes"),
        ("oer", "SEQUENCE OF NULL", "03200000", "zero_width_items"),
        ("oer", "OCTET STRING", "847fffffff", "cut short"),
        ("oer", "OCTET STRING", "ff" * 128, "cut short"),
        ("oer", "INTEGER", "8307a120" + "01" * 500_000, "decimal_digits"),
        ("oer", "CHOICE { a NULL, ... }", "8100", "not an alternative"),
        ("oer", "NULL OPTIONAL", "40", "marks a field"),
    ],
    ids=lambda each: each[:24],
)
def test_a_bad_body_is_a_decode_error_at_once(encoding, kind, body, problem, monkeypatch):
    monkeypatch.setattr(limits, "zero_width_items", 100_000)
    stream, body = one_field(kind, encoding=encoding), bytes.fromhex(body)
    tracemalloc.start()
    try:
        with pytest.raises(DecodeError, match=problem):
            stream.read(body)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


@every_encoding
def test_a_cut_or_lengthened_body_is_refused(encoding):
    stream = Stream(sequence("a UTF8String, b INTEGER, ..., c SEQUENCE OF BOOLEAN", "", encoding))
    body = stream.write({"a": "text", "b": 300, "c": [True, True]})
    for damaged in [*(body[:size] for size in range(len(body))), body + b"\0"]:
        with pytest.raises(DecodeError):
            stream.read(damaged)


@every_encoding
def test_depth_is_limited(encoding, monkeypatch):
    tree, value = "R ::= CHOICE { leaf NULL, node SEQUENCE OF R }", {"leaf": True}
    for _ in range(20):
        value = {"node": [value]}
    stream = Stream(Asn1(module(tree), encoding=encoding))
    body = stream.write(value)
    assert stream.read(body) == value
    monkeypatch.setattr(limits, "depth", 40)
    with pytest.raises(DecodeError, match=r"limits\.depth"):
        stream.read(body)
    with pytest.raises(EncodeError, match=r"limits\.depth"):
        stream.write(value)


def test_any_is_one_element_as_it_stands():
    stream = Stream(sequence("kind OBJECT IDENTIFIER, x ANY DEFINED BY kind OPTIONAL", tags=""))
    value = {"kind": "1.2", "x": b"\x1f\x81\x00\x01a"}
    assert stream.carry(value) == value
    with pytest.raises(EncodeError, match="x: it must be one DER element"):
        stream.write(value | {"x": b"\x05\x00\x05\x00"})


@every_encoding
@pytest.mark.parametrize("components", ["next R OPTIONAL", "..., [[ next R ]]"])
def test_a_value_as_deep_as_the_limit_is_read_and_forwarded(encoding, components):
    old, new = (
        sequence(f"..., {components}{more}".replace("..., ...", "..."), "", encoding)
        for more in ("", ", n NULL")
    )
    stream, value = Stream(new, old), None
    for _ in range(limits.depth):
        value = {"next": value, "n": True}
    assert stream.relay.forward(stream.event(value)) == stream.serialize(value)


def test_a_real_in_base_ten_is_not_rounded():
    def read(text):
        return one_field("REAL", encoding="oer").read(bytes([len(text) + 1, 3]) + text)["x"]

    assert list(map(read, [b"1.E-1", b" -0,10000000000000001", b"1500.E+0"])) == [0.1, -0.1, 1500]
    for text in b"9007199254740993.E+0", b"1.E-999", b"1.E999":
        with pytest.raises(DecodeError, match="cannot hold this REAL"):
            read(text)
