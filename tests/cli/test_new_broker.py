"""Every command works on a broker that only has a module and a row in the table."""

import sys

import fastavro
import pytest

from tests.cli import command
from tests.cli.command import from_lines, record, refuse, succeed, to_lines


@pytest.fixture(autouse=True)
def _with_its_row(monkeypatch):
    monkeypatch.setattr(command, "COMMAND", [sys.executable, "-m", "tests.cli.folder_broker"])


def test_messages_go_in_and_out(tmp_path, registry_url):
    here = {"WIRETAG_FOLDER": str(tmp_path), "WIRETAG_REGISTRY": registry_url}
    order, values = record(tmp_path / "order.avsc", id="long"), [{"id": n} for n in range(3)]
    succeed("publish", "orders", "--schema", order, stdin=to_lines(values), **here)
    envelopes = succeed("tail", "orders", "--skip", 1, "--envelope", **here).stdout
    assert [(each["file"], each["value"]) for each in from_lines(envelopes)] == [
        ("orders", each) for each in values[1:]
    ]
    succeed("publish", "copy", "--envelope", stdin=envelopes, **here)
    succeed("export", "copy", file := tmp_path / "a.avro", "--skip", 1, **here)
    with file.open("rb") as exported:
        assert list(fastavro.reader(exported)) == values[2:]
    succeed("import", "dead", file, **here)
    succeed("redrive", "dead", "--to", "orders", **here)
    assert from_lines(succeed("tail", "orders", **here).stdout) == values + values[2:]


def test_it_is_rehearsed_on(tmp_path):
    said = succeed("rehearse", "--count", 2, "--folder", tmp_path).stdout
    assert f"on the folder {tmp_path.name}" in said
    assert "9 of 9 pairs passed" in said


def test_its_options_are_shown_and_kept_apart_from_other_brokers(tmp_path):
    shown = succeed("tail", "--help").stdout
    assert all(each in shown for each in ("--folder", "WIRETAG_FOLDER", "Folder: skip N lines."))
    tail = "tail", "orders", "--registry", "memory://"
    assert "--activemq URL or --folder PATH" in refuse(*tail)
    assert "--last is for Kafka; Folder has --skip" in refuse(
        *tail, "--folder", tmp_path, "--last", 1
    )
