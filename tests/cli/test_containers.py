import json
import signal
import subprocess
import sys
import tracemalloc
from io import BytesIO
from random import Random

import fastavro
import pytest

from tests.cli.command import ENVIRONMENT, enum, from_lines, record, refuse, start, succeed
from tests.cli.streams import Raw
from tests.cli.test_tail_and_publish import AVRO_FIELDS
from wiretag import Avro, Deserializer, Serializer, WiretagError, limits
from wiretag.cli.avro_containers.blocks import BlockReader, BlockWriter
from wiretag.cli.avro_containers.inlined_imports import standalone
from wiretag.cli.avro_containers.records import RecordCodec

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "out").mkdir()
    return path


def test_java_reads_what_export_wrote_and_import_restores_it(
    broker, registry, tmp_path, folder, avro_java
):
    record(tmp_path / "Money.avsc", "bank.Money", cents="long", next=["null", "Money"])
    money = {"price": "bank.Money", "tips": {"type": "array", "items": "bank.Money"}}
    schema = Avro.load(record(tmp_path / "a.avsc", "shop.Order", **AVRO_FIELDS, **money))
    serialize, random = Serializer(registry, schema), Random(3)
    messages = [Raw(serialize(schema.sample(random)), b"k") for _ in range(50)]
    bodies = [each.value[5:] for each in messages]
    source, target = broker.create(), broker.create()
    broker.put(source, messages)
    files = [folder / f"{codec}.avro" for codec in ("deflate", "snappy", "zstd")]
    for file in files:
        done = succeed("export", source, file, "--codec", file.stem, *broker.exporting)
        assert "keys left out, since a container has none: 50" in done.stderr
    assert [each.body for each in avro_java.read_containers(files)] == bodies * 3

    succeed("import", target, files[1], "--key-field", "big", *broker.options)
    restored, read = broker.take(target), Deserializer(registry, schema)
    assert [each.value[5:] for each in restored] == bodies
    assert [read(each.value)["big"] for each in restored] == [int(each.key) for each in restored]


def test_export_loses_nothing_unasked(on_kafka, registry, tmp_path, folder):
    old = record(tmp_path / "a.avsc", status=enum("NEW", default="NEW"))
    new = record(tmp_path / "b.avsc", status=enum("NEW", "HELD"))
    wide = record(tmp_path / "c.avsc", status=enum("NEW"), note="string")
    values = {old: {"status": "NEW"}, new: {"status": "HELD"}, wide: {"status": "NEW", "note": ""}}
    written = [Serializer(registry, Avro.load(p), subject=p.stem)(v) for p, v in values.items()]
    name, file = on_kafka.create(), folder / "orders.avro"
    on_kafka.put(name, [Raw(each) for each in (*written, None, b"{}")])
    export = "export", name, file, *on_kafka.options

    assert "offset 1 has another schema" in refuse(*export)
    assert "offset 1 would have a value changed in status" in refuse(*export, "--schema", old)
    assert list(folder.iterdir()) == []
    succeed(*export, "--subject", "b", "--count", 2)
    assert "exists" in refuse(*export)
    assert "offset 2 would lose note" in refuse(*export, "--schema", new, "--force")
    assert list(fastavro.reader(BytesIO(file.read_bytes()))) == [values[old], values[new]]
    assert succeed(*export, "--schema", old, "--lossy", "--force").stderr.splitlines() == [
        "warning: messages with a value changed in status: 1",
        "warning: messages that lost note: 1",
        "warning: tombstones left out: 1",
        "warning: unreadable messages left out: 1",
        f"Exported 3 messages to {file}.",
    ]


def test_an_interrupted_export_leaves_no_file(on_kafka, registry, folder):
    name = on_kafka.create()
    on_kafka.put(name, [Raw(Serializer(registry, Avro("int"), subject="n")(1))] * 50_000)
    with start("export", name, folder / "n.avro", *on_kafka.options) as process:
        while not any(folder.iterdir()):
            assert process.poll() is None
        process.send_signal(signal.SIGTERM)
    assert (process.returncode, list(folder.iterdir())) == (130, [])


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_that_the_client_turns_into_another_error(on_kafka, folder, name):
    program = f"""if True:
        import signal
        from wiretag.adapters.kafka.tools.connection import QUIET
        from wiretag.cli import main

        class Setting(str):
            def __str__(self):  # The client calls this while it reads its settings.
                signal.raise_signal(signal.{name})

        signal.signal(signal.SIGINT, signal.default_int_handler)
        QUIET[Setting("client.id")] = "test"
        main()"""
    export = "export", on_kafka.create(), folder / "n.avro", *on_kafka.options
    command = [sys.executable, "-c", program, *export]
    done = subprocess.run(command, capture_output=True, env=ENVIRONMENT)
    assert (done.returncode, done.stderr, list(folder.iterdir())) == (130, b"", [])


def test_import_reads_avros_own_files(on_kafka, conformance):
    name, files = on_kafka.create(), sorted((conformance / "avro_files").glob("*.avro"))
    assert len(files) >= 4
    for file in files:
        succeed("import", name, file, *on_kafka.options)
    expected = from_lines((conformance / "avro_files/weather.json").read_text())
    assert from_lines(succeed("tail", name, *on_kafka.whole).stdout) == expected * len(files)


def test_a_damaged_file_sends_nothing(on_kafka, registry, folder):
    registry.register("other", Avro("int"))
    name, file = on_kafka.create(), folder / "a.avro"
    with file.open("wb") as output:
        blocks = BlockWriter(output, Avro("boolean"), "null")
        for body in [b"\1"] * 10_000 + [b"\7", b"\1"]:
            blocks.write(body)
        blocks.flush()
    assert "record 10001: " in refuse("import", name, file, *on_kafka.options)
    assert "not a usable Avro container" in refuse("import", name, __file__, *on_kafka.options)
    assert (on_kafka.take(name), registry.subjects()) == ([], ["other"])


def values_in(path):
    with path.open("rb") as file:
        blocks = BlockReader(file)
        return [value for block in blocks for _, value in RecordCodec(blocks.schema).split(*block)]


@pytest.mark.parametrize("codec", CODECS)
def test_a_cut_file_is_never_taken_for_a_whole_one(folder, codec):
    whole, values = BytesIO(), [n % 2 for n in range(100)]
    fastavro.writer(whole, "long", values, codec)
    data = whole.getvalue()
    header = data.index(data[-16:]) + 16
    for size in range(len(data)):
        (path := folder / "cut.avro").write_bytes(data[:size])
        if size != header:
            with pytest.raises(WiretagError):
                values_in(path)
    path.write_bytes(data)
    assert values_in(path) == values


@pytest.mark.parametrize("codec", CODECS)
def test_a_block_is_not_expanded_past_the_limit(folder, codec, monkeypatch):
    with (path := folder / "a.avro").open("wb") as file:
        fastavro.writer(file, "bytes", [bytes(30_000_000)], codec)
    monkeypatch.setattr(limits, "message_bytes", 2_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(WiretagError, match=r"limits\.message_bytes"):
            values_in(path)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000  # xz itself takes 8 MiB.
    finally:
        tracemalloc.stop()


def test_a_snappy_blocks_checksum_is_checked(folder):
    whole = BytesIO()
    fastavro.writer(whole, "string", ["right"], "snappy")
    (path := folder / "a.avro").write_bytes(whole.getvalue().replace(b"right", b"wrong"))
    with pytest.raises(WiretagError, match="checksum"):
        values_in(path)


@pytest.mark.parametrize(
    ("kind", "values"),
    [("bytes", [b"", b"\0abc"]), ("null", [None] * 3), (["null", "string"], ["é", None, ""])],
)
def test_records_that_are_not_records(folder, kind, values):
    schema = Avro(kind)
    with (path := folder / "a.avro").open("wb") as file:
        blocks = BlockWriter(file, schema, "deflate")
        for value in values:
            blocks.write(RecordCodec(schema).of_body(schema.writer().encode(value)))
        blocks.flush()
    assert list(fastavro.reader(BytesIO(path.read_bytes()))) == values_in(path) == values


def test_imports_are_written_out_once_each():
    inner = {"type": "fixed", "name": "Id", "size": 2}
    base = Avro({"type": "record", "name": "a.Base", "fields": [{"name": "id", "type": inner}]})
    bare = Avro(enum("ONE"))
    types = {"id": "a.Id", "base": {"type": "a.Base"}, "map": {"type": "map", "values": "Status"}}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = Avro({"type": "record", "name": "b.Top", "fields": fields}, imports=[base, bare])
    assert Avro(json.dumps(standalone(schema))).canonical_form == schema.canonical_form
