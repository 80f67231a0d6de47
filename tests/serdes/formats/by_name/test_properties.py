"""XML and ASN.1 on random schemas, beside xmlschema and asn1tools."""

import json
from functools import cache
from random import Random
from xml.etree import ElementTree

import asn1tools
import pytest
import xmlschema

from tests.serdes.formats.asn1.helpers import ENCODINGS, for_asn1tools
from tests.serdes.formats.by_name.generate import version
from tests.serdes.formats.stream import Stream
from tests.serdes.formats.xml.helpers import oracle
from wiretag import DecodeError, Deserializer, check

SEEDS = range(12)
every_form = pytest.mark.parametrize("form", ["xml", *ENCODINGS])
every_seed = pytest.mark.parametrize("seed", SEEDS)


@cache
def versions(form, seed):
    return version(form, seed, False), version(form, seed, True)


def values_of(schema, count=12):
    random = Random(0)
    return [schema.sample(random) for _ in range(count)]


def compiled(schema):
    return asn1tools.compile_string(json.loads(schema.text)["x-asn1"]["files"][0], schema.encoding)


@every_seed
def test_xmlschema_reads_ours_and_the_reverse(seed):
    stream = Stream(versions("xml", seed)[0])
    theirs = oracle(stream.writer)
    for value in values_of(stream.writer, 4):
        assert stream.carry(value) == value
        # Its converter for JsonML is the one that keeps the order of elements.
        options = {"converter": xmlschema.JsonMLConverter}
        data = theirs.decode(stream.write(value).decode(), binary_types=True, **options)
        written = ElementTree.tostring(theirs.encode(data, **options))
        assert stream.read(written) == value


@every_seed
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_asn1tools_writes_the_same_bytes(encoding, seed):
    stream = Stream(versions(encoding, seed)[0])
    theirs = compiled(stream.writer)
    for value in values_of(stream.writer):
        body = theirs.encode("R", for_asn1tools(stream.writer._root, value))
        assert (stream.write(value), stream.read(body)) == (body, value)


@every_form
@every_seed
def test_what_check_passes_is_read_and_what_is_read_is_forwarded_whole(form, seed):
    for writer, reader in (pair := versions(form, seed)), pair[::-1]:
        stream, report = Stream(writer, reader), check(reader, writer, level="BACKWARD")
        for value in values_of(writer):
            try:
                event = stream.event(value)
            except DecodeError:
                assert not report.compatible
                continue
            # Not through `forward`, which could fall back on the old bytes.
            rewrite, body = reader.rewrite(writer), stream.write(value)
            snapshot = rewrite.watch(read := stream.read(body), body, 0)
            assert rewrite.encode(read, body, 0, snapshot, b"") == body
            assert Deserializer(stream.registry)(stream.relay.forward(event)) == value
            if form == "xml" and not report.findings:
                assert Stream(reader).read(body) == event.value


@every_seed
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_what_check_passes_asn1tools_reads_with_the_readers_schema_alone(encoding, seed):
    for writer, reader in (pair := versions(encoding, seed)), pair[::-1]:
        if not check(reader, writer, level="BACKWARD").findings:
            stream, theirs = Stream(writer, reader), compiled(reader)
            for value in values_of(writer):
                read = theirs.decode("R", stream.write(value))
                assert theirs.encode("R", read) == Stream(reader).write(stream.carry(value))


@every_form
@every_seed
def test_damage_gives_a_valid_value_or_a_reason(form, seed):
    stream, random = Stream(versions(form, seed)[0]), Random(seed)
    for value in values_of(stream.writer, 4):
        for _ in range(25):
            body = bytearray(stream.write(value) or b"\0")
            place = random.randrange(len(body))
            body[place : place + random.randrange(2)] = random.randbytes(random.randrange(3))
            reason = ""
            try:
                read = stream.read(bytes(body))
            except DecodeError as error:
                reason = error.reason
            else:
                assert stream.carry(read) == read
            assert "it caused" not in reason


@every_form
def test_the_json_form(form):
    for seed in SEEDS:
        schema = versions(form, seed)[0]
        for value in values_of(schema, 3):
            assert schema.from_json(json.loads(json.dumps(schema.to_json(value)))) == value
