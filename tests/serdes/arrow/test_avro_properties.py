import io
from random import Random

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.serdes.arrow.expected import assert_rows
from tests.serdes.formats.avro.generate import Generator
from wiretag import Avro, DecodeError, Deserializer, Registry, SchemaError, Serializer
from wiretag.serdes.transforms.fields import has_cycle


def outcome(deserialize, message):
    try:
        return deserialize(message)
    except DecodeError as error:
        return error


def refusal_of(deserialize):
    try:
        deserialize.to_arrow([])
    except SchemaError as error:
        return str(error)


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_the_table_equals_the_dicts_over_random_evolutions(first, monkeypatch):
    registry, compared = Registry("memory://"), 0
    for seed in range(first, first + 50):
        generator, random = Generator(seed), Random(seed)
        roots = [generator.schema()]
        for _ in range(2):
            roots.append(generator.evolved(roots[-1]))
        schemas = [Avro(generator.text(each)) for each in roots]
        reader = schemas[seed % 3]
        deserialize = Deserializer(registry, reader)
        if refusal := refusal_of(deserialize):
            assert "which kind of time" in refusal or has_cycle(reader.value_type())
            continue
        messages = []
        for root, schema in zip(roots, schemas, strict=True):
            serialize = Serializer(registry, schema, subject=schema.digest.hex())
            messages += [serialize(generator.value(root)) for _ in range(6)]
        for message in messages[:]:
            place = random.randrange(5, len(message) + 1)
            messages.append(message[:place] + random.randbytes(1) + message[place + 1 :])
        random.shuffle(messages)

        outcomes = {each: outcome(deserialize, each) for each in messages}
        good = [each for each in messages if not isinstance(outcomes[each], DecodeError)]
        for bad in outcomes.keys() - good:
            with pytest.raises(DecodeError) as caught:
                deserialize.to_arrow([*good[:2], bad, *good[:1]])
            assert caught.value.located == outcomes[bad].located
            assert caught.value.index == len(good[:2])
        table = deserialize.to_arrow(good)
        assert_rows(table, [outcomes[each] for each in good])
        with monkeypatch.context() as patched:
            patched.setattr(Avro, "arrow_filler", lambda *_: None)
            by_dicts = Deserializer(registry, reader).to_arrow(good)
        assert_rows(by_dicts, [outcomes[each] for each in good])
        compared += len(good)

        if seed % 4 == 0:
            assert polars.DataFrame(table).height == len(good)
            assert len(duckdb.from_arrow(table).to_arrow_table()) == len(good)
            pyarrow.parquet.write_table(pa.table(table), file := io.BytesIO())
            assert len(pyarrow.parquet.read_table(file)) == len(good)
    assert compared > 300
