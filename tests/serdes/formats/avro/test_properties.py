"""Random schemas, values and evolutions, against fastavro and Avro's Java library."""

import io
import json
import re
import struct
from collections import Counter
from decimal import Decimal
from random import Random
from uuid import UUID

import fastavro
import pytest

from tests.serdes.formats.avro.generate import Generator, unlabelled
from tests.serdes.formats.avro.helpers import Stream, long
from wiretag import Avro, DecodeError, SchemaError, check
from wiretag.serdes.formats.avro import Duration


@pytest.fixture(scope="module")
def cases():
    """Each is a stream, and values for it."""
    generators = [Generator(seed) for seed in range(300)]
    roots = [each.schema() for each in generators]
    return [
        (Stream(each.text(root)), [each.value(root) for _ in range(5)])
        for each, root in zip(generators, roots, strict=True)
    ]


def evolutions(count, **options):
    for seed in range(count):
        generator = Generator(seed, **options)
        old = generator.schema()
        stream = Stream(generator.text(old), generator.text(generator.evolved(old)))
        yield stream, [stream.write(generator.value(old)) for _ in range(4)]


def shown(value):
    """Equal only for the same types, signs and scales; NaN equals itself."""
    return repr(unlabelled(value))


def numbers(value):
    """For evolved reads, where a union may take an int as any wider number, in any key order."""
    if isinstance(value, dict):
        return {key: numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [numbers(item) for item in value]
    return "not a number" if value != value else value


def signed_bytes(number):
    return number.to_bytes(max(number, ~number).bit_length() // 8 + 1, signed=True)


def write_decimal(value, schema):
    sign, digits, exponent = value.as_tuple()
    data = signed_bytes(int(Decimal((sign, digits, 0))))
    return data if "precision" in schema else long(len(data)) + data + long(-exponent)


def read_big_decimal(data, *schemas):
    data = io.BytesIO(data)
    unscaled = int.from_bytes(fastavro.schemaless_reader(data, "bytes"), signed=True)
    return Decimal(f"{unscaled}e{-fastavro.schemaless_reader(data, 'int')}")


@pytest.fixture
def _fastavro_completed(monkeypatch):
    """It lacks three logical types, and gives decimals such as -128 a needless byte."""
    for name, write in {
        "bytes-decimal": write_decimal,
        "bytes-big-decimal": write_decimal,
        "fixed-uuid": lambda value, _: value.bytes,
        "fixed-duration": lambda value, _: struct.pack("<3I", *value),
    }.items():
        monkeypatch.setitem(fastavro.write.LOGICAL_WRITERS, name, write)
    for name, read in {
        "bytes-big-decimal": read_big_decimal,
        "fixed-uuid": lambda data, *_: UUID(bytes=data),
        "fixed-duration": lambda data, *_: Duration(*struct.unpack("<3I", data)),
    }.items():
        monkeypatch.setitem(fastavro.read.LOGICAL_READERS, name, read)


def parsed(schema):
    return fastavro.parse_schema(json.loads(schema.text))


def test_values_come_back_exactly(cases):
    for stream, values in cases:
        for value in values:
            assert shown(stream.carry(value)) == shown(value), stream.writer.text


def test_what_was_read_can_be_written_again(cases):
    for stream, values in cases:
        for value in map(stream.carry, values):
            assert repr(stream.carry(value)) == repr(value), stream.writer.text


@pytest.mark.usefixtures("_fastavro_completed")
def test_bytes_and_reads_equal_fastavros(cases):
    for stream, values in cases:
        schema = parsed(stream.writer)
        for value in values:
            fastavro.schemaless_writer(theirs := io.BytesIO(), schema, value)
            assert stream.write(value) == theirs.getvalue(), stream.writer.text
            read = fastavro.schemaless_reader(io.BytesIO(theirs.getvalue()), schema)
            assert numbers(stream.read(theirs.getvalue())) == numbers(read)


def compare(stream, body, theirs):
    """`theirs` is another library's reading of `body`, or None if it failed."""
    try:
        ours = stream.read(body)
    except DecodeError as error:
        if "cannot hold this number exactly" in error.reason:
            return "they round"
        reason = error.reason
    else:
        assert numbers(ours) == numbers(theirs), (stream.writer.text, stream.reader.text)
        return "same"
    assert theirs is None, (reason, stream.writer.text, stream.reader.text)
    assert not check(stream.reader, stream.writer, level="BACKWARD").compatible
    return "both fail"


@pytest.mark.usefixtures("_fastavro_completed")
@pytest.mark.skipif(
    fastavro.__version_info__ < (1, 15), reason="this fastavro gives a default of bytes as text"
)
def test_evolved_reads_equal_fastavros():
    outcomes = Counter()
    for stream, bodies in evolutions(300, plain_defaults=True):
        schemas = parsed(stream.writer), parsed(stream.reader)
        for body in bodies:
            try:
                theirs = fastavro.schemaless_reader(io.BytesIO(body), *schemas)
            except (fastavro.read.SchemaResolutionError, UnicodeDecodeError):
                theirs = None
            outcomes[compare(stream, body, theirs)] += 1
    assert outcomes["same"] > 700
    assert outcomes["both fail"] > 30


def test_java_reads_our_bytes(cases, avro_java):
    asked = [
        (stream.writer.text, stream.writer.text, stream.write(value))
        for stream, values in cases
        for value in values[:2]
    ]
    for (text, _, body), datum in zip(asked, avro_java.rewrite(asked), strict=True):
        assert (datum.error, datum.body) == (None, body), text


def test_we_read_javas_bytes(cases, avro_java):
    streams = [stream for stream, _ in cases]
    made = avro_java.random_each([each.writer.text for each in streams], 2, 1)
    for stream, data in zip(streams, made, strict=True):
        for datum in data:
            value = stream.read(datum.body)
            assert repr(stream.carry(value)) == repr(value)
    same = [
        stream.write(stream.read(datum.body)) == datum.body
        for stream, data in zip(streams, made, strict=True)
        for datum in data
    ]
    # The rest have a scalar that an earlier branch of its union also holds.
    assert sum(same) > 0.9 * len(same)


def test_a_schema_is_the_same_however_it_is_spelled(cases, avro_java):
    schemas = [stream.writer for stream, _ in cases]
    assert list(map(Avro, avro_java.reprint([each.text for each in schemas]))) == schemas
    assert len(set(schemas)) == len({each.canonical_form for each in schemas})


def java_is_wrong(stream, body, datum):
    if datum.error:
        # It sizes the writer's items by the reader's type, and renames fields but not defaults.
        return "Collection claims" in datum.error or "Invalid default" in datum.error
    try:
        stream.read(body)
    except DecodeError as error:
        # Where a branch is gone, it takes a record for one of another name, or text for a decimal.
        return bool(re.match(r"the writer's (\S+\.T\d+|string) cannot be read as \[", error.reason))
    return False


def test_evolved_reads_equal_javas(avro_java):
    pairs = [(stream, body) for stream, bodies in evolutions(200) for body in bodies[:3]]
    data = avro_java.rewrite([(each.writer.text, each.reader.text, body) for each, body in pairs])
    outcomes = Counter()
    for (stream, body), datum in zip(pairs, data, strict=True):
        if java_is_wrong(stream, body, datum):
            outcomes["left out"] += 1
            continue
        as_written = stream.reader.resolve(stream.reader).reader
        theirs = None if datum.error else as_written.decode(datum.body)
        outcomes[compare(stream, body, theirs)] += 1
    assert outcomes["left out"] < 15
    assert outcomes["same"] > 400
    assert outcomes["both fail"] > 10


def test_samples_are_written_and_read_back(cases):
    for seed, (stream, _) in enumerate(cases):
        value = stream.writer.sample(Random(seed))
        assert stream.carry(value) == value == stream.writer.sample(Random(seed))


@pytest.mark.parametrize("parse_float", [float, Decimal])
def test_the_json_form_gives_the_same_bytes(cases, parse_float):
    for stream, values in cases:
        for value in [*values, stream.carry(values[0])]:
            text = json.dumps(stream.writer.to_json(value), allow_nan=False)
            back = stream.writer.from_json(json.loads(text, parse_float=parse_float))
            assert stream.write(back) == stream.write(value), (stream.writer.text, text)


def test_a_cut_message_is_refused(cases):
    for stream, values in cases:
        body = stream.write(values[0])
        for length in range(0, len(body), len(body) // 20 + 1):
            with pytest.raises(DecodeError):
                stream.read(body[:length])


def test_a_damaged_message_is_a_value_or_a_decode_error():
    random, outcomes = Random(0), Counter()
    for stream, bodies in evolutions(150):
        for body in bodies * 20:
            at = random.randint(0, len(body))
            noise = random.choice([random.randbytes(1), b"\xff" * 9, long(-(2**63)), long(2**40)])
            try:
                stream.read(body[:at] + noise + body[at + random.randrange(3) :])
                outcomes["read"] += 1
            except DecodeError as error:
                outcomes[type(error.original).__name__] += 1
    assert outcomes.keys() == {"read", "NoneType", "UnicodeDecodeError"}


JUNK = [None, True, -1, 0, 2**70, 1.5, "", "a.", "int", "record", "shop.T0", "\ud800", [], [[]], {}]


def damage(document, random):
    containers = [document]
    for each in containers:
        parts = each.values() if isinstance(each, dict) else each
        containers += [part for part in parts if part and isinstance(part, dict | list)]
    target = random.choice(containers)
    key = random.choice(list(target) if isinstance(target, dict) else range(len(target)))
    if random.random() < 0.2:
        del target[key]
    else:
        target[key] = json.loads(json.dumps(random.choice(random.choice([JUNK, containers]))))
    return json.dumps(document)


@pytest.mark.parametrize("parse", [Avro, lambda text: Avro.from_registry(text, {})])
def test_a_damaged_schema_is_a_schema_or_a_schema_error(cases, parse):
    random, outcomes = Random(0), Counter()
    for stream, _ in cases * 4:
        try:
            schema = parse(damage(json.loads(stream.writer.text), random))
            check(schema, stream.writer)
            schema.resolve(stream.writer), stream.writer.resolve(schema), schema.fingerprint
            schema.writer().encode(schema.sample(random))
            outcomes["usable"] += 1
        except SchemaError:
            outcomes["refused"] += 1
    assert min(outcomes["usable"], outcomes["refused"]) > 50
