"""`wiretag export` to Parquet. polars and DuckDB, which share no code with the writer, read it."""

from datetime import UTC, datetime
from io import BytesIO
from random import Random

import duckdb
import polars
import pyarrow.parquet
import pytest

from tests.cli.command import enum, record, refuse, succeed
from tests.cli.streams import Raw
from tests.cli.test_tail_and_publish import AVRO_FIELDS
from tests.serdes.encrypted import KMS, customer, protect, value
from wiretag import Avro, Deserializer, JsonSchema, Protobuf, Registry, Serializer, Thrift
from wiretag.adapters.tools.broker import RawMessage
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.exporting import parquet
from wiretag.cli.exporting.exporter import Exporter
from wiretag.cli.messages.decryption import RuleOptions

PROTO = 'syntax = "proto3"; message A { int32 n = 1; repeated string tags = 2; } message B {}'
NUMBER = {"type": "object", "properties": {"n": {"type": "number"}}}


@pytest.fixture
def memory():
    return Registry("memory://")


def exported(registry, messages, schema=None, *, lossy=False):
    """The file, and the losses."""
    file = parquet.ParquetFile(data := BytesIO(), None, False)
    try:
        exporter = Exporter(file, registry, schema, lossy, RuleOptions(typed=frozenset()))
        for offset, each in enumerate(messages):
            exporter.add(RawMessage(each, None, [], {"offset": offset}))
        exporter.finish()
    finally:
        file.close()
    return BytesIO(data.getvalue()), dict(exporter.losses)


def rows(*arguments, **options):
    return polars.read_parquet(exported(*arguments, **options)[0]).to_dicts()


def test_export_to_parquet_loses_nothing_unasked(on_kafka, registry, tmp_path):
    old = record(tmp_path / "a.avsc", status=enum("NEW", default="NEW"))
    new = record(tmp_path / "b.avsc", status=enum("NEW", "HELD"))
    wide = record(tmp_path / "c.avsc", status=enum("NEW"), note="string")
    values = {old: {"status": "NEW"}, new: {"status": "HELD"}, wide: {"status": "NEW", "note": ""}}
    written = [Serializer(registry, Avro.load(p), subject=p.stem)(v) for p, v in values.items()]
    (folder := tmp_path / "out").mkdir()
    name, file = on_kafka.create(), folder / "orders.Parquet"
    on_kafka.put(name, [Raw(each, b"k") for each in (*written, None, b"{}")])
    export = "export", name, file, *on_kafka.options

    assert "offset 2 would lose note" in refuse(*export, "--subject", "b")
    assert list(folder.iterdir()) == []
    assert succeed(*export, "--schema", old, "--lossy").stderr.splitlines() == [
        "warning: keys left out, since the file has none: 3",
        "warning: messages with a value changed in status: 1",
        "warning: messages that lost note: 1",
        "warning: tombstones left out: 1",
        "warning: unreadable messages left out: 1",
        f"Exported 3 messages to {file}.",
    ]
    assert duckdb.read_parquet(str(file)).fetchall() == [("NEW",)] * 3


def test_skipping_tombstones_still_stops_at_a_damaged_message(on_kafka, registry, tmp_path):
    schema = Avro.load(record(tmp_path / "a.avsc", note="string"))
    name, file = on_kafka.create(), tmp_path / "notes.parquet"
    on_kafka.put(name, [Raw(None), Raw(Serializer(registry, schema, subject="a")({"note": "x"}))])
    export = "export", name, file, *on_kafka.options

    assert "give --skip-tombstones" in refuse(*export)
    assert "tombstones left out: 1" in succeed(*export, "--skip-tombstones").stderr
    assert duckdb.read_parquet(str(file)).fetchall() == [("x",)]
    on_kafka.put(name, [Raw(b"{}")])
    assert "offset 2 cannot be read" in refuse(*export, "--skip-tombstones", "--force")
    assert "give --skip-tombstones" in refuse(*export, "--skip-unreadable", "--force")
    both = "--skip-tombstones", "--skip-unreadable", "--force"
    assert "unreadable messages left out: 1" in succeed(*export, *both).stderr


def test_a_year_that_nanoseconds_cannot_hold_needs_truncated_timestamps(
    on_kafka, registry, tmp_path
):
    schema = Protobuf(
        'syntax = "proto3"; import "google/protobuf/timestamp.proto"; '
        "message A { google.protobuf.Timestamp until = 1; }"
    )
    name, value = on_kafka.create(), {"until": datetime(9999, 12, 31, tzinfo=UTC)}
    on_kafka.put(name, [Raw(Serializer(registry, schema, subject="a")(value))])
    export, file = ("export", name, *on_kafka.options), tmp_path / "a.parquet"

    assert "--truncate-timestamps" in refuse(*export, file, "--lossy")
    assert "for a .parquet file" in refuse(*export, tmp_path / "a.avro", "--truncate-timestamps")
    succeed(*export, file, "--truncate-timestamps")
    assert pyarrow.parquet.read_table(file).to_pylist() == [value]


def test_each_loss_of_one_message_is_counted(memory, tmp_path):
    old = Avro.load(record(tmp_path / "a.avsc", status=enum("NEW", default="NEW")))
    new = Avro.load(record(tmp_path / "b.avsc", status=enum("NEW", "HELD"), note="string"))
    write = Serializer(memory, new, subject="b")
    messages = [write({"status": status, "note": ""}) for status in ("NEW", "HELD")]
    assert exported(memory, messages, old, lossy=True)[1] == {
        "messages that lost note": 2,
        "messages with a value changed in status": 1,
    }


def test_the_file_has_what_to_arrow_gives_in_several_row_groups(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 4000)
    schema, random = Avro.load(record(tmp_path / "a.avsc", **AVRO_FIELDS)), Random(3)
    messages = list(map(Serializer(memory, schema), (schema.sample(random) for _ in range(100))))
    file, losses = exported(memory, messages)
    expected = pyarrow.table(Deserializer(memory, schema).to_arrow(messages))
    assert repr(pyarrow.parquet.read_table(file).to_pylist()) == repr(expected.to_pylist())
    assert pyarrow.parquet.read_metadata(file).num_row_groups > 2
    assert losses == {}


@pytest.mark.parametrize(
    "schema",
    [
        Protobuf(PROTO, "A"),
        Thrift("struct A { 1: i32 n, 2: list<string> tags }", "A"),
        JsonSchema(
            {
                "title": "A",
                "type": "object",
                "properties": {
                    "n": {"type": "integer"},
                    "tags": {"type": "array", "items": {"type": "string"}},
                },
            }
        ),
    ],
    ids=lambda schema: type(schema).__name__,
)
def test_any_format(memory, schema):
    values = [{"n": 1, "tags": ["a", "b"]}, {"n": 2, "tags": []}]
    messages = list(map(Serializer(memory, schema), values))
    assert rows(memory, messages) == rows(memory, messages, schema) == values
    assert rows(memory, [], schema) == []


def test_another_message_of_the_same_proto_file_is_another_schema(memory):
    messages = [Serializer(memory, Protobuf(PROTO, name))({}) for name in "AB"]
    with pytest.raises(UsageError, match="offset 1 has another schema"):
        exported(memory, messages)


def test_each_branch_of_a_union_has_its_column(memory):
    fields = [{"name": "n", "type": "int"}]
    union = Avro([{"type": "record", "name": name, "fields": fields} for name in "AB"])
    write = Serializer(memory, union, subject="u")
    assert rows(memory, [write(("B", {"n": 1})), write(("A", {"n": 2}))]) == [
        {"A": None, "B": {"n": 1}},
        {"A": {"n": 2}, "B": None},
    ]


@pytest.mark.parametrize(
    ("body", "refusal", "count"),
    [
        (b'{"n": 1.5, "s3cret": 1}', "would lose properties of the event that have no column", 2),
        (b'{"all": [{"s3cret": 1}]}', r"would lose properties of all\[\] that", 2),
        (b'{"n": 0.12345678901234567891}', "would have a value changed", 2),
        (b'{"n": 9007199254740993}', "cannot be read: .*field n", 1),
    ],
)
def test_json_that_no_column_holds(memory, body, refusal, count):
    listed = {"all": {"type": "array", "items": NUMBER}}
    schema = JsonSchema(NUMBER | {"properties": NUMBER["properties"] | listed})
    prefix = Serializer(memory, schema, subject="s")({})[:5]
    messages = [prefix + b'{"n": 0.10}', prefix + body]
    with pytest.raises(UsageError, match=f"offset 1 {refusal}") as raised:
        exported(memory, messages)
    assert "s3cret" not in str(raised.value)
    file, losses = exported(memory, messages, lossy=True)
    assert (len(polars.read_parquet(file)), list(losses.values())) == (count, [1])


@pytest.mark.parametrize("form", ["avro", "json"])
def test_encrypted_fields_are_masked(memory, form):
    protect(memory, "s", form)
    data = Serializer(memory, customer(form), subject="s", kms=KMS)(value())
    file, losses = exported(memory, [data])
    assert polars.read_parquet(file).to_dicts() == [{"id": 7, "email": "<encrypted>"}]
    assert losses == {"messages' encrypted fields masked; --decrypt exports them": 1}
