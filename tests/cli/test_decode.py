import json
import subprocess
import sys
from base64 import b64encode

from tests.cli.command import ENVIRONMENT, record, refuse, run, succeed
from wiretag import Avro, Csv, JsonSchema, Serializer


def test_one_message_in_each_form_whole_and_damaged(tmp_path, registry, registry_url):
    schema = Avro.load(record(tmp_path / "a.avsc", id="long", note="string"))
    order = {"id": 2**63 - 1, "note": "[red]é\x1b\x9b\u202e\U000e0001"}
    data = Serializer(registry, schema)(order)
    (file := tmp_path / "message").write_bytes(data)
    decode = "decode", "--registry", registry_url

    shown = succeed(*decode, file, PYTHONIOENCODING="ascii").stdout
    assert json.loads(shown) == order
    assert "[red]é" in shown
    assert shown.removesuffix("\n").isprintable()
    assert succeed(*decode, "--hex", data.hex(" ").upper()).stdout == shown
    assert (
        succeed(*decode, "--base64", "-", stdin=f"{b64encode(data).decode()}\r\n").stdout == shown
    )
    older = succeed(*decode, file, "--schema", record(tmp_path / "b.avsc", id="long"))
    assert json.loads(older.stdout) == {"id": 2**63 - 1}
    assert "lacks them: note" in older.stderr

    cut = run(*decode, "--hex", data[:-1].hex())
    assert (cut.returncode, cut.stdout) == (1, "")
    assert "field note, byte 16: it is cut short" in cut.stderr
    assert "looks like plain JSON" in run(*decode, stdin="{}").stderr
    assert "not hex" in refuse(*decode, "--hex", "0g")


def test_a_json_number_is_shown_with_all_its_digits(registry, registry_url):
    prefix = b"\0" + registry.register("s", JsonSchema({})).to_bytes(4)
    text = '{"amounts": [612.123456789012345678, 1E-400, 0.5]}'
    shown = succeed("decode", "--hex", (prefix + text.encode()).hex(), "--registry", registry_url)
    assert shown.stdout == f"{text}\n"


def test_a_cell_is_shown_with_its_scale(registry, registry_url):
    schema = Csv({"title": "R", "properties": {"price": {"type": "number"}}})
    message = b"\0" + registry.register("s", schema).to_bytes(4) + b"0.10"
    shown = succeed("decode", "--hex", message.hex(), "--registry", registry_url)
    assert shown.stdout == '{"price": 0.10}\n'


def test_the_command_starts_without_heavy_libraries():
    program = "import sys, wiretag.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True, env=ENVIRONMENT)
    heavy = {"aio_pika", "confluent_kafka", "fastavro", "google.protobuf", "httpx2", "lark"}
    assert not heavy.intersection(loaded.split())
