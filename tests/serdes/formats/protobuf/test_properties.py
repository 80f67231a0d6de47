"""Seeded tests over random files, with Google's runtime as the oracle."""

import base64
import json
import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from random import Random

import pytest
from google.protobuf import message as runtime

from tests.serdes.formats.protobuf.generate import Generator, text
from tests.serdes.formats.protobuf.helpers import (
    Stream,
    as_dict,
    generated,
    in_base64,
    is_map,
    schema,
)
from tests.serdes.formats.protobuf.oracle import Unreadable, expected
from wiretag import DecodeError, Protobuf, SchemaError, check


def files(count):
    for seed in range(count):
        generator = Generator(seed)
        yield seed, generator, generator.file()


def damaged(data, random):
    data = bytearray(data or b"\0")
    for _ in range(random.randint(1, 3)):
        place = random.randrange(len(data) + 1)
        data[place : place + random.randrange(3)] = random.randbytes(random.randrange(3))
    return bytes(data)


def test_we_and_the_runtime_read_each_other():
    for seed, generator, file in files(80):
        stream = Stream(text(file))
        for _ in range(5):
            value, other = (generator.value(stream.cls.DESCRIPTOR) for _ in range(2))
            ours, theirs = stream.write(value), stream.cls(**value).SerializeToString()
            assert as_dict(stream.cls.FromString(ours)) == value == stream.read(theirs), seed
            if "map<" in text(file):  # Entries have no fixed order.
                assert sorted(ours) == sorted(theirs), seed
            else:
                assert ours == theirs, seed
            both = ours + stream.write(other)
            assert stream.read(both) == as_dict(stream.cls.FromString(both)), seed


def test_samples_can_be_written_and_survive_json():
    for seed, _, file in files(60):
        for each in (schema(text(file)), Protobuf(generated(text(file)))):
            value = each.sample(Random(seed))
            assert each.resolve(each).reader.decode(each.writer().encode(value)) == value, seed
            printed = json.dumps(each.to_json(value), allow_nan=False)
            assert each.from_json(json.loads(printed, parse_float=Decimal)) == value, seed


def test_a_damaged_message_is_a_decode_error_or_what_the_runtime_reads():
    outcomes = Counter()
    for seed, generator, file in files(40):
        later = text(generator.evolved(file))
        stream = Stream(text(file))
        others = Stream(text(file), later), Stream(text(file), later, classes=True)
        for _ in range(40):
            body = damaged(stream.write(generator.value(stream.cls.DESCRIPTOR)), generator.random)
            for other in others:
                with suppress(DecodeError):
                    event = other.deserialize.read(other.prefix + body)
                    assert isinstance(event.unseen, tuple)
            try:
                value = stream.read(body)
            except DecodeError:
                outcomes["refused"] += 1
                continue
            with suppress(runtime.DecodeError):
                theirs = as_dict(stream.cls.FromString(body))
                assert value == theirs or "nan" in repr(value), seed
                outcomes["read"] += 1
    assert min(outcomes["refused"], outcomes["read"]) > 100, outcomes


def test_a_damaged_descriptor_is_a_schema_error_or_works():
    outcomes = Counter()
    for _, generator, file in files(40):
        good = schema(text(file))
        for _ in range(60):
            data = damaged(base64.b64decode(in_base64(text(file))), generator.random)
            try:
                odd = Protobuf.from_registry(base64.b64encode(data).decode(), {})
                body = odd.writer().encode(odd.sample(generator.random))
            except SchemaError:
                outcomes["refused"] += 1
                continue
            outcomes["used"] += bool(odd.digest)
            outcomes["shown"] += any(each.example for each in check(odd, good).findings)
            with suppress(DecodeError):
                good.resolve(odd).reader.decode(body)
    assert min(outcomes["refused"], outcomes["used"]) > 50, outcomes


def test_damaged_text_is_a_schema_error_or_works():
    random, outcomes = Random(0), Counter()
    for _, _, file in files(8):
        try:
            outcomes["used"] += bool(Protobuf(damaged(text(file).encode(), random)).digest)
        except SchemaError:
            outcomes["refused"] += 1
    assert outcomes["refused"] > 3


@pytest.mark.parametrize("classes", [False, True])
def test_a_read_gives_the_right_value_or_an_error(classes):
    outcomes = Counter()
    for seed, generator, file in files(150):
        stream = Stream(text(file), text(generator.evolved(file)), classes=classes)
        written = generated(text(file)).DESCRIPTOR
        for _ in range(4):
            value = generator.value(written)
            try:
                right = expected(value, written, stream.cls.DESCRIPTOR, classes)
            except Unreadable:
                outcomes["refused"] += 1
                with pytest.raises(DecodeError):
                    stream.carry(value)
            else:
                outcomes["read"] += 1
                assert stream.carry(value) == right, seed
    assert min(outcomes["refused"], outcomes["read"]) > 30, outcomes


def test_the_runtime_reads_right_where_check_passes_and_wrong_where_it_shows_an_event():
    shown, passed = Counter(), 0
    for seed, generator, file in files(150):
        texts = text(file), text(generator.evolved(file))
        (old, new), (writes, reads) = map(schema, texts), map(generated, texts)
        report = check(new, old, level="BACKWARD")
        risky = any(each.rule.id == "may-not-fit" for each in report.findings)
        for _ in range(4 if report.compatible and not risky else 0):
            value = generator.value(writes.DESCRIPTOR)
            message = reads.FromString(writes(**value).SerializeToString())
            assert message.IsInitialized(), seed
            right = expected(value, writes.DESCRIPTOR, reads.DESCRIPTOR, by_runtime=True)
            assert as_dict(message) == right, seed
            passed += 1
        for finding in report.findings:
            name = finding.path[0] if finding.path[:2] in ("A.", "B.") else "M"
            if (example := finding.example) and finding.rule.breaking and finding.path:
                pair = [generated(each, f"shop.{name}") for each in texts]
                goes_wrong = _assumes_wrong if finding.rule.id == "default-changed" else _goes_wrong
                assert goes_wrong(finding, *pair), (seed, finding)
                assert json.dumps([old.to_json(example.written), new.to_json(example.read)])
            shown[bool(example)] += 1
    assert passed > 200
    assert shown[True] > 50
    assert shown[False] < shown[True] / 20, shown


def _assumes_wrong(finding, writes, reads):
    written = writes(**finding.example.written)
    sides = [written, reads.FromString(written.SerializeToString())]
    for name in re.findall(r"f\d+", finding.path):
        number = sides[1].DESCRIPTOR.fields_by_name[name].number
        sides = [_first(each, number) for each in sides]
    return sides[0] != sides[1]


def _first(message, number):
    field = message.DESCRIPTOR.fields_by_number[number]
    value = getattr(message, field.name)
    return next(iter(value.values() if is_map(field) else value)) if field.is_repeated else value


def _goes_wrong(finding, writes, reads):
    example = finding.example
    written = writes(**example.written)
    try:
        message = reads.FromString(written.SerializeToString())
        right = expected(as_dict(written), writes.DESCRIPTOR, reads.DESCRIPTOR, by_runtime=True)
    except (runtime.DecodeError, Unreadable):
        return True
    if example.error:
        return not message.IsInitialized()
    message.DiscardUnknownFields()
    back = writes.FromString(message.SerializePartialToString())
    return as_dict(message) == example.read and (example.read != right or back != written)
