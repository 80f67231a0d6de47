import subprocess
import sys
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random
from uuid import UUID

import pyarrow as pa
import pytest

from tests.serdes.arrow.expected import assert_rows
from tests.serdes.support import record
from wiretag import (
    Avro,
    DecodeError,
    Deserializer,
    JsonSchema,
    Protobuf,
    Registry,
    SchemaError,
    Serializer,
    Thrift,
    limits,
)
from wiretag.serdes.arrow_reading import TableBuilder
from wiretag.serdes.values.times import Duration

NOON = datetime(2024, 5, 17, 12, 0, 0, 123000, UTC)
LONG = Avro("long").writer().encode


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def decimal(precision, scale):
    return logical("bytes", "decimal", precision=precision, scale=scale)


def named(kind, name, **more):
    return {"type": kind, "name": name, **more}


def array(item):
    return {"type": "array", "items": item}


def pair(writer, reader=None):
    registry = Registry("memory://")
    return Serializer(registry, writer, subject="s"), Deserializer(registry, reader or writer)


def column(schema, *values):
    write, deserialize = pair(schema)
    table = pa.table(deserialize.to_arrow([write({"x": each}) for each in values]))
    table.validate(full=True)
    return table["x"]


@pytest.fixture
def compiled_only(monkeypatch):
    monkeypatch.setattr(TableBuilder, "append", lambda *_: pytest.fail("it took the plain read"))


COMPILED = [
    ("null", None, pa.null()),
    ("boolean", True, pa.bool_()),
    ("int", -(2**31), pa.int32()),
    (["null", "long"], 2**63 - 1, pa.int64()),
    (["int", "long"], 5, pa.int64()),
    ("float", 1.5, pa.float32()),
    ("string", "blåbær 🫐", pa.string()),
    ("bytes", b"\xff", pa.binary()),
    (named("fixed", "F", size=2), b"ab", pa.binary(2)),
    (named("enum", "E", symbols=["A", "B"]), "B", pa.string()),
    (decimal(38, 2), Decimal("-" + "9" * 36 + ".99"), pa.decimal128(38, 2)),
    (logical("string", "uuid"), UUID(int=2**127 + 11), pa.uuid()),
    (logical("int", "date"), date(1, 1, 1), pa.date32()),
    (logical("int", "time-millis"), time(23, 59), pa.time32("ms")),
    (logical("long", "timestamp-millis"), NOON, pa.timestamp("ms", "UTC")),
    (logical("long", "local-timestamp-nanos"), 7, pa.timestamp("ns")),
    (
        logical("fixed", "duration", size=12) | {"name": "D"},
        Duration(1, 2, 2**32 - 1),
        pa.struct(dict.fromkeys(Duration._fields, pa.uint32())),
    ),
    (array("int"), [1, 2], pa.list_(pa.int32())),
    (
        {"type": "map", "values": "int"},
        {str(n): n for n in range(500)},
        pa.map_(pa.string(), pa.int32()),
    ),
    (named("record", "Empty", fields=[]), {}, pa.bool_()),
    (["null", "long", "string"], "a", pa.struct({"int": pa.int64(), "string": pa.string()})),
]


@pytest.mark.parametrize(("kind", "value", "arrow_type"), COMPILED)
def test_avros_types_need_no_dicts(compiled_only, kind, value, arrow_type):
    write, deserialize = pair(record("R", x=kind))
    table = deserialize.to_arrow([write({"x": value})] * 100)
    assert pa.schema(table).field("x").type == arrow_type
    assert_rows(table, [{"x": value}] * 100)


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [
        ("long", "int", 5),
        ("long", "float", 2**40),
        ("float", "double", 0.5),
        ("bytes", "string", "é".encode()),
        (["null", "int"], "long", 1),
        ("int", ["null", "string", "double"], 1),
        (decimal(9, 2), decimal(30, 6), Decimal("-1.25")),
        (decimal(9, 4), decimal(5, 1), Decimal("-1.5")),
        (logical("long", "timestamp-micros"), logical("long", "timestamp-millis"), NOON),
        (named("enum", "E", symbols=["Z"]), named("enum", "E", symbols=["A"], default="A"), "Z"),
    ],
)
def test_avros_changes_need_no_dicts(compiled_only, old, new, value):
    writer = record("R", gone={"type": "map", "values": ["null", "R"]}, x=old)
    write, deserialize = pair(writer, record("R", added=(array("string"), ["a"]), x=new))
    message = write({"gone": {"k": {"gone": {}, "x": value}}, "x": value})
    assert_rows(deserialize.to_arrow([message]), [deserialize(message)])


def test_text_is_checked_as_python_checks_it():
    write, deserialize = pair(Avro("string"))
    prefix, random = write("")[:5], Random(0)
    edges = bytes.fromhex("00 41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ef f0 f1 f4 f5 ff")
    for _ in range(20_000):
        text = b"a" * random.randrange(9) + bytes(random.choices(edges, k=random.randint(1, 4)))
        builder = deserialize._table_builder()
        try:
            builder.extend([prefix + LONG(len(text)) + text])
        except DecodeError:
            assert len(builder) == 0
        assert bool(len(builder)) == (text.decode(errors="replace").encode() == text)


@pytest.mark.parametrize("others", [0, 40])
def test_a_key_that_comes_twice_keeps_its_last_value(others):
    write, deserialize = pair(record("R", x={"type": "map", "values": "int"}))
    entries = {"k1": 1, **{f"other{n}": n for n in range(others)}, "k2": 2}
    message = write({"x": entries}).replace(b"k2", b"k1")
    assert_rows(deserialize.to_arrow([message]), [deserialize(message)])


@pytest.mark.parametrize(
    ("limit", "low"),
    [
        ("message_bytes", 10),
        ("decoded_bytes", 500),
        ("zero_width_items", 5),
        ("decimal_digits", 3),
        ("depth", 2),
    ],
)
def test_the_limits_hold(monkeypatch, limit, low):
    write, deserialize = pair(record("R", x=array(array("null")), amount=decimal(30, 0)))
    message = write({"x": [[None] * 99], "amount": Decimal(10**20)})
    monkeypatch.setattr(limits, limit, low)
    with pytest.raises(DecodeError, match=f"limits.{limit}"):
        deserialize.to_arrow([message])


def test_nulls_that_are_wide_in_a_column_count_towards_the_limit(monkeypatch):
    write, deserialize = pair(record("R", x=array(["null", named("fixed", "F", size=100_000)])))
    monkeypatch.setattr(limits, "decoded_bytes", 2**20)
    with pytest.raises(DecodeError, match=r"limits\.decoded_bytes"):
        deserialize.to_arrow([write({"x": [None] * 50_000})])


def test_decimals_that_are_too_wide_are_text():
    amount = Decimal("1" * 45 + ".50")
    assert column(record("R", x=decimal(50, 2)), amount).to_pylist() == [str(amount)]


def json_schema(x):
    return JsonSchema({"type": "object", "properties": {"x": x}})


def test_json_schemas_numbers_and_open_values():
    assert column(json_schema({"type": "number"}), 1, 2.5).to_pylist() == [1.0, 2.5]
    assert column(json_schema({"type": "integer"}), 1.0).to_pylist() == [1]
    assert column(json_schema({}), {"é": [1]}, "a").to_pylist() == ['{"é":[1]}', '"a"']
    either = column(json_schema({"type": ["string", "integer", "null"]}), 1, "a", None)
    assert either.to_pylist() == [{"int": 1, "string": None}, {"int": None, "string": "a"}, None]


def protobuf(kind):
    return Protobuf(f"""syntax = "proto3";
        import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
        message R {{ {kind} x = 1; }} enum E {{ A = 0; }}""")


def test_protobufs_and_thrifts_own_types():
    assert column(protobuf("uint64"), 2**64 - 1).to_pylist() == [2**64 - 1]
    assert column(protobuf("E"), "A", 7).to_pylist() == ["A", "7"]
    spans = column(protobuf("google.protobuf.Duration"), timedelta(seconds=-1.5))
    assert spans.cast(pa.int64()).to_pylist() == [-1_500_000_000]
    assert column(Thrift("struct R { 1: set<i16> x }"), {300, -1}).to_pylist() == [[-1, 300]]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (json_schema({"type": "integer"}), 2**63),
        (json_schema({"type": "number"}), 2**53 + 1),
        (protobuf("google.protobuf.Duration"), timedelta(days=300 * 365)),
    ],
)
def test_a_value_that_its_column_cannot_hold_is_refused(schema, value):
    with pytest.raises(DecodeError, match=r"index 0 of schema id \d+: x: "):
        column(schema, value)


def test_a_recursive_type_is_refused_by_name():
    _, deserialize = pair(record("Node", children=array("Node")))
    with pytest.raises(SchemaError, match=r"of children\[\]: shop.Node contains itself"):
        deserialize.to_arrow([])


def test_a_schema_that_doubles_at_each_level_is_refused():
    kind = named("record", "T0", fields=[{"name": "a", "type": "int"}])
    for n in range(25):
        fields = [{"name": "a", "type": kind}, {"name": "b", "type": f"T{n}"}]
        kind = named("record", f"T{n + 1}", fields=fields)
    with pytest.raises(SchemaError, match="over 20000 columns"):
        Deserializer(Registry("memory://"), Avro(kind)).to_arrow([])


def test_memory_is_in_proportion_to_the_batch_and_is_given_back():
    write, deserialize = pair(record("R", id="long", text="string"))
    message = write({"id": 1, "text": "x" * 88})  # 100 bytes in Arrow
    deserialize.to_arrow([message])
    for count in (1_000, 100_000):
        messages = [message] * count
        tracemalloc.start()
        try:
            table = pa.table(deserialize.to_arrow(messages))
            held, peak = tracemalloc.get_traced_memory()
            del table
            left = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
        assert 100 * count <= held < 110 * count
        assert peak < 220 * count
        assert left < 5_000


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import duckdb, polars
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import ORDER
from wiretag import Avro, Deserializer, Registry, Serializer

registry = Registry("memory://")
old, new = (Avro.load(WORKLOADS / f"order_v{number}.avsc") for number in (1, 2))
deserialize = Deserializer(registry, new)
message = Serializer(registry, old, subject="orders")(ORDER)
value, orders = deserialize(message), deserialize.to_arrow([message, None, message])

frame = polars.DataFrame(orders)
assert frame.row(2, named=True) == value | {"order_id": value["order_id"].bytes}, frame
found = duckdb.sql("select * exclude (created_at, paid_at), epoch_us(paid_at) from orders")
first, tombstone, _ = found.fetchall()
paid_at, _ = value.pop("paid_at"), value.pop("created_at")
assert first == (*value.values(), round(paid_at.timestamp() * 1e6)), first
assert set(tombstone) == {None}
"""


def test_polars_and_duckdb_read_it_without_pyarrow():
    subprocess.run(
        [sys.executable, "-c", WITHOUT_PYARROW], check=True, cwd=Path(__file__).parents[3]
    )


def test_only_timestamps_of_nanoseconds_are_truncated():
    fields = {unit: logical("long", f"timestamp-{unit}") for unit in ("nanos", "millis")}
    write, deserialize = pair(record("A", **fields))
    messages = [write({"nanos": nanos, "millis": NOON}) for nanos in (1999, -1)]
    table = pa.table(deserialize.to_arrow(messages, truncate_timestamps=True))
    assert table.schema.types == [pa.timestamp("us", "UTC"), pa.timestamp("ms", "UTC")]
    assert table["nanos"].cast("int64").to_pylist() == [1, -1]
