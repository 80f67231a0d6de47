"""Seeded agreement with other people's libraries: jsonschema, json and msgpack."""

import json
from collections import Counter
from contextlib import suppress
from random import Random

import msgpack
import pytest
from jsonschema import Draft7Validator

from tests.serdes.formats.json_schema.generate import Events, Keywords, as_read
from tests.serdes.formats.json_schema.helpers import DUMPS, LOADS, PREFIX, Stream
from wiretag import DecodeError, EncodeError, JsonSchema, MessagePack, SchemaError, check


def succeeds(function, argument, error):
    try:
        function(argument)
    except error:
        return False
    return True


def test_the_same_values_fit_as_in_the_reference_validator():
    verdicts = Counter()
    for seed in range(200):
        generator = Keywords(seed)
        document = generator.document()
        schema, oracle = JsonSchema(document), Draft7Validator(document)
        write, read = schema.writer().encode, schema.resolve(schema).reader.decode
        for value in (generator.value() for _ in range(15)):
            fits = oracle.is_valid(value)
            assert succeeds(write, value, EncodeError) == fits, (document, value)
            assert succeeds(read, json.dumps(value).encode(), DecodeError) == fits
            verdicts[fits] += 1
    assert min(verdicts[True], verdicts[False]) > 500


def test_each_version_reads_the_other_as_expected(form):
    for seed in range(40):
        events = Events(seed)
        old = events.schema()
        new = events.evolved(old)
        assert check(form(new), form(old)).compatible, seed
        for written, read in [(old, new), (new, old)]:
            stream = Stream(form, written, read)
            for value in (events.value(written) for _ in range(3)):
                assert stream.write(value) == value
                assert stream.read(value) == as_read(read, value), seed


def test_messagepack_bodies_are_the_reference_librarys():
    for seed in range(40):
        events = Events(seed)
        stream = Stream(MessagePack, schema := events.schema())
        for value in (events.value(schema) for _ in range(5)):
            assert stream.serialize(value)[PREFIX:] == msgpack.packb(value)


def test_samples_fit_and_survive_their_json_form(form):
    for seed in range(30):
        schema = form(document := Events(seed).schema())
        value = schema.sample(Random(seed))
        Draft7Validator(document).validate(value)
        assert schema.from_json(json.loads(json.dumps(schema.to_json(value)))) == value


def test_verdicts_and_examples_are_true():
    tally = Counter()
    for seed in range(400):
        generator = Keywords(seed)
        documents = [old := generator.document(), generator.evolved(old)]
        generator.random.shuffle(documents)
        writer, reader = map(JsonSchema, documents)
        written, read = map(Draft7Validator, documents)
        report = check(reader, writer, level="BACKWARD")
        decode = reader.resolve(writer).reader.decode
        tally[report.compatible] += 1
        for example in filter(None, (finding.example for finding in report.findings)):
            assert written.is_valid(example.written), documents
            fails = not succeeds(decode, json.dumps(example.written).encode(), DecodeError)
            assert fails or not read.is_valid(example.written), documents
            tally["shown"] += 1
        samples = []
        with suppress(SchemaError):
            samples += [writer.sample(generator.random) for _ in range(5 * report.compatible)]
        for value in samples:
            assert succeeds(decode, writer.writer().encode(value), DecodeError), (documents, value)
        for value in (generator.value() for _ in range(0 if report.findings else 30)):
            assert read.is_valid(value) or not written.is_valid(value), (documents, value)
    assert min(tally[True], tally[False], tally["shown"]) > 60, tally


def test_a_damaged_message_gives_what_it_says_or_a_decode_error(form):
    read = 0
    for seed in range(20):
        events = Events(seed)
        schema, random = events.schema(), events.random
        stream, oracle = Stream(form, schema), Draft7Validator(schema)
        body = DUMPS[form](events.value(schema))
        for _ in range(40):
            at = random.randrange(len(body))
            damaged = body[:at] + random.randbytes(random.randrange(3)) + body[at + 1 :]
            with suppress(DecodeError):
                value = stream.read(damaged)
                assert value == LOADS[form](damaged)
                assert form is MessagePack or oracle.is_valid(value)
                read += 1
            with pytest.raises(DecodeError):
                stream.read(body[:at])
    assert 30 < read < 700


def test_a_damaged_schema_gives_a_schema_error_or_works(form):
    junk = [None, True, -1, 1.5, "", "(", "#", "\ud800", [], [[]], [1], {}, {"a": 1}, {"$ref": 1}]
    words = ["$ref", "$id", "$schema", "title", "default", "aliases", "type", "enum", "format"]
    refused = 0
    for seed in range(120):
        generator = Keywords(seed)
        random, document = generator.random, generator.document()
        sound, place = form(document), document
        while isinstance(place[key := random.choice(list(place))], dict) and place[key]:
            if random.random() < 0.3:
                break
            place = place[key]
        place[random.choice([key, random.choice(words)])] = random.choice(junk)
        refused += not succeeds(form, document, SchemaError)
        with suppress(SchemaError, DecodeError, EncodeError):
            stored = form.from_registry(json.dumps(document), {})
            assert all(str(each) for each in check(sound, stored).findings)
            stored.resolve(stored).reader.decode(stored.writer().encode(stored.sample(random)))
    assert refused > 30
