"""Cases from the test suites of Avro, Karapace and Apicurio."""

import json

import fastavro
import pytest

from tests.serdes.formats.avro.helpers import Stream, record
from wiretag import Avro, SchemaError, check


def rows(path):
    found = [json.loads(line) for line in path.read_text().splitlines()]
    assert found
    return found


def test_canonical_form_and_fingerprint(conformance):
    for row in rows(conformance / "avro_canonical.jsonl"):
        schema = Avro(row["schema"])
        assert schema.canonical_form == row["canonical"]
        assert row["fingerprint"] in (None, schema.fingerprint)


def is_valid(text):
    try:
        Avro(text)
    except SchemaError:
        return False
    return True


def test_validity(conformance):
    cases = rows(conformance / "avro_schema_validity.jsonl")
    assert [row for row in cases if is_valid(row["schema"]) != row["valid"]] == []


def test_invalid_logical_types_are_ignored(conformance):
    cases = rows(conformance / "avro_schema_validity.jsonl")
    ignored = [json.loads(row["schema"]) for row in cases if row.get("logical_type_ignored")]
    assert ignored
    for kind in ignored:
        binary = b"x" * kind.get("size", 1)
        plain = {"string": "x", "bytes": binary, "fixed": binary}.get(kind["type"], 1)
        assert Stream(record(x=kind)).carry({"x": plain}) == {"x": plain}


def test_compatibility(conformance):
    wrong = [
        row
        for row in rows(conformance / "avro_compat.jsonl")
        if check(Avro(row["reader"]), Avro(row["writer"]), level="BACKWARD").compatible
        != row["compatible"]
    ]
    assert wrong == []


@pytest.mark.parametrize("name", ["weather.avro", "weather-deflate.avro"])
def test_records_of_container_files(conformance, name):
    expected = rows(conformance / "avro_files/weather.json")
    with (conformance / "avro_files" / name).open("rb") as file:
        blocks = fastavro.block_reader(file)
        stream = Stream(blocks.metadata["avro.schema"])
        data = b"".join(block.bytes_.getvalue() for block in blocks)
    for value in expected:
        body = stream.write(value)
        assert stream.read(data[: len(body)]) == value
        assert data.startswith(body)
        data = data[len(body) :]
    assert not data
