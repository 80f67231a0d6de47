"""Seeded random schemas and values: against Apache's library, through JSON, and damaged."""

import json
from collections import Counter
from decimal import Decimal
from random import Random

import pytest

from tests.serdes.formats.thrift.apache import FACTORIES, Apache, comparable
from tests.serdes.formats.thrift.generate import Generator, schema
from tests.serdes.formats.thrift.helpers import PROTOCOLS
from wiretag import DecodeError


def cases(count, protocol="compact"):
    for seed in range(count):
        generator = Generator(seed)
        root = generator.root()
        yield root, schema(root, protocol), [generator.value(root) for _ in range(4)]


def listed(value):
    """Sets become lists, whose order both libraries keep."""
    if isinstance(value, dict):
        return {key: listed(item) for key, item in value.items()}
    return list(map(listed, value)) if isinstance(value, list | set) else value


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_we_write_apaches_bytes_and_read_its_values(protocol):
    for root, ours, values in cases(200, protocol):
        apache, encode, decode = (
            Apache(root),
            ours.writer().encode,
            ours.resolve(ours).reader.decode,
        )
        for value in values:
            for factory in FACTORIES[protocol]:
                assert encode(listed(value)) == apache.write(value, factory)
                body = encode(value)
                assert comparable(root, decode(body)) == comparable(
                    root, apache.read(body, factory)
                )


def test_samples_and_values_come_back_from_bytes_and_from_json():
    for _, ours, values in cases(150):
        encode, decode = ours.writer().encode, ours.resolve(ours).reader.decode
        sample = ours.sample(Random(0))
        assert decode(encode(sample)) == sample
        for value in [sample, *values]:
            read = decode(encode(value))
            line = json.dumps(ours.to_json(read), allow_nan=False)
            assert ours.from_json(json.loads(line, parse_float=Decimal)) == read


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_damaged_message_is_refused_or_read_as_apache_reads_it(protocol):
    random, tally = Random(1), Counter()
    for root, ours, values in cases(120, protocol):
        apache, decode = Apache(root), ours.resolve(ours).reader.decode
        body = ours.writer().encode(values[0])
        for end in random.sample(range(len(body)), min(len(body), 20)):
            with pytest.raises(DecodeError):
                decode(body[:end])
        for _ in range(30):
            damaged, place = bytearray(body), random.randrange(len(body))
            damaged[place : place + random.randrange(3)] = random.randbytes(random.randrange(1, 3))
            try:
                read = decode(bytes(damaged))
            except DecodeError as error:
                tally[type(error.original).__name__] += 1
            else:
                theirs = apache.read(bytes(damaged), FACTORIES[protocol][0])
                assert repr(comparable(root, read)) == repr(comparable(root, theirs))
                tally["read"] += 1
    assert tally.keys() == {"read", "NoneType", "UnicodeDecodeError"}  # No node broke down.
    assert min(tally.values()) > 100
