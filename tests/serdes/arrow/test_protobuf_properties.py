from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from random import Random

import pyarrow as pa
import pytest

from tests.fuzz.protobuf_arrow_targets import outcome
from tests.serdes.arrow.expected import assert_rows
from tests.serdes.formats.protobuf.generate import Generator, text_without_cycles
from tests.serdes.formats.protobuf.helpers import Stream, is_map, proto, schema, sized, varint
from tests.serdes.formats.protobuf.test_properties import damaged
from wiretag import DecodeError, Deserializer, Registry, SchemaError, Serializer, limits
from wiretag.serdes.arrow_reading import TableBuilder


@pytest.fixture
def plain_reads(monkeypatch):
    """The messages that the compiled path left to the plain read."""
    messages, append = [], TableBuilder.append

    def noting(self, rows, plan, message):
        messages.append(message)
        append(self, rows, plan, message)

    monkeypatch.setattr(TableBuilder, "append", noting)
    return messages


def enums_as_text(descriptor, record):
    """A column holds the digits of a number that has no symbol."""

    def item(field, value):
        if isinstance(value, list):
            return [item(field, each) for each in value]
        if is_map(field):
            return {key: item(field.message_type.fields[1], each) for key, each in value.items()}
        if isinstance(value, dict):
            return enums_as_text(field.message_type, value)
        return str(value) if field.enum_type and value is not None else value

    return {name: item(descriptor.fields_by_name[name], value) for name, value in record.items()}


def test_the_table_equals_the_dicts_over_random_evolutions(plain_reads):
    counts = Counter()
    for seed in range(50):
        generator, random, registry = Generator(seed), Random(seed), Registry("memory://")
        files = [generator.file()]
        for _ in range(2):
            files.append(generator.evolved(files[-1]))
        schemas = [schema(text_without_cycles(each)) for each in files]
        compiled, plain = (Deserializer(registry, schemas[seed % 3]) for _ in range(2))
        plain._table_builder()._columns.route = lambda plan: None
        whole = []
        for each in schemas:
            serialize = Serializer(registry, each, subject=each.digest.hex())
            whole += [serialize(each.sample(random)) for _ in range(4)]
        odd = [each[:6] + damaged(each[6:], random) for each in whole]
        odd += [each + each[6:] for each in whole]

        good = []
        for message in random.sample(whole + odd, len(whole + odd)):
            right = outcome(plain, [message])
            plain_reads.clear()
            assert outcome(compiled, [message]) == right, seed
            path = "refused" if right[0] else "plain" if plain_reads else "compiled"
            counts["whole" if message in whole else "odd", path] += 1
            good += [] if right[0] else [message]
        descriptor = schemas[seed % 3].descriptor
        values = [enums_as_text(descriptor, compiled(each)) for each in good]
        assert_rows(compiled.to_arrow(good), values)
    assert counts["whole", "compiled"] > 300, counts
    assert counts["whole", "plain"] < counts["whole", "compiled"] / 100, counts
    assert min(counts["odd", path] for path in ("refused", "plain", "compiled")) > 50, counts


def number(field, value):
    return varint(field << 3) + varint(value)


ENTRY = sized(1, b"k") + number(2, 1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(
    ("fields", "body", "row", "is_compiled"),
    [
        ("int32 a = 1; int32 b = 2;", number(2, 5) + number(1, 4), {"a": 4, "b": 5}, True),
        ("int32 a = 1; optional int32 b = 2;", number(9, 1), {"a": 0, "b": None}, True),
        ("int32 a = 1;", number(1, 4) + number(1, 5), {"a": 5}, False),
        ("repeated int32 a = 1;", number(1, 4) + sized(1, b"\5\6"), {"a": [4, 5, 6]}, True),
        (
            "oneof o { int32 a = 1; int32 b = 2; }",
            number(1, 4) + number(2, 0),
            {"a": None, "b": 0},
            False,
        ),
        (
            "map<string, int32> a = 1;",
            sized(1, b"") + sized(1, ENTRY),
            {"a": [("", 0), ("k", 1)]},
            True,
        ),
        (
            "map<string, int32> a = 1;",
            sized(1, ENTRY) + sized(1, ENTRY[:3]),
            {"a": [("k", 0)]},
            False,
        ),
        (
            "enum E { A = 0; } repeated E a = 1;",
            number(1, -(2**31)) + number(1, 0),
            {"a": ["-2147483648", "A"]},
            True,
        ),
        (
            "map<bool, google.protobuf.Timestamp> a = 1;",
            sized(1, b""),
            {"a": [(False, EPOCH)]},
            True,
        ),
        (
            "google.protobuf.Duration a = 1;",
            sized(1, number(1, -1) + number(2, -1000)),
            {"a": timedelta(0, -1, -1)},
            True,
        ),
        ("google.protobuf.BoolValue a = 1;", sized(1, b""), {"a": False}, True),
    ],
)
def test_what_other_writers_may_send(fields, body, row, is_compiled, classes, plain_reads):
    stream = Stream(proto(fields), classes=classes)
    assert pa.table(stream.deserialize.to_arrow([stream.prefix + body])).to_pylist() == [row]
    assert bool(plain_reads) != is_compiled


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("body", [b"\x8a\x80\x80\x80\x80\0\1a", b"\x0a\x81\x80\x80\x80\x80\0a"])
def test_a_padded_tag_or_length_is_left_to_the_plain_read(body, classes, plain_reads):
    stream = Stream(proto("string a = 1;"), classes=classes)
    with suppress(DecodeError):
        stream.deserialize.to_arrow([stream.prefix + body])
    assert plain_reads


@pytest.mark.parametrize(
    ("kind", "seconds", "nanos"),
    [("Timestamp", 0, -1), ("Timestamp", 0, 10**9), ("Timestamp", 10**12, 0), ("Duration", 1, -1)],
)
def test_a_time_out_of_range_is_refused(kind, seconds, nanos):
    stream = Stream(proto(f"google.protobuf.{kind} a = 1;"))
    body = sized(1, number(1, seconds) + number(2, nanos))
    with pytest.raises(DecodeError, match="outside the range"):
        stream.deserialize.to_arrow([stream.prefix + body])


@pytest.mark.parametrize("twice", [False, True], ids=["compiled", "plain"])
def test_truncated_timestamps_hold_every_year(twice, plain_reads):
    stream = Stream(proto("google.protobuf.Timestamp a = 1; google.protobuf.Duration b = 2;"))

    def table(*moments):
        fields = [sized(1, number(1, seconds) + number(2, nanos)) for seconds, nanos in moments]
        bodies = [stream.prefix + each * (1 + twice) for each in fields]
        return pa.table(stream.deserialize.to_arrow(bodies, truncate_timestamps=True))

    first, last = -62_135_596_800, 253_402_300_799
    found = table((first, 0), (-1, 999_999_999), (0, 1_999), (last, 999_999_999))
    assert found.schema.types == [pa.timestamp("us", "UTC"), pa.duration("ns")]
    assert found["a"].cast("int64").to_pylist() == [first * 10**6, -1, 1, last * 10**6 + 999_999]
    assert len(plain_reads) == 4 * twice
    for moment in (first - 1, 0), (last + 1, 0), (0, -1), (0, 10**9):
        with pytest.raises(DecodeError, match="outside the range"):
            table(moment)
    with pytest.raises(SchemaError, match=r"cannot hold a, .*truncate_timestamps=True"):
        stream.deserialize.to_arrow([stream.prefix + sized(1, number(1, 10**10))])


@pytest.mark.parametrize(("limit", "value"), [("depth", 1), ("decoded_bytes", 2000)])
def test_the_limits_hold(limit, value, monkeypatch):
    stream = Stream(proto("message P { int32 n = 1; } repeated P a = 1;"))
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(DecodeError, match=f"limits.{limit}"):
        stream.deserialize.to_arrow([stream.prefix + sized(1, b"") * 100])
