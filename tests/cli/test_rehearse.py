import json
import socket

import pytest

from tests.cli.command import cells, enum, record, rehearse, run, start
from wiretag import Avro, Registry


@pytest.fixture
def widened(tmp_path):
    return record(tmp_path / "a.avsc", n="int"), record(tmp_path / "b.avsc", n="long")


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_the_bundled_example_passes_fits_a_terminal_and_repeats():
    done = rehearse(COLUMNS="100")
    assert (done.returncode, done.stderr) == (0, "")
    table = cells(done.stdout)
    assert table[1, 1] == "500 whole"
    assert table[1, 2] == "500 defaulted currency"
    assert table[3, 1] == "500 defaulted coupon 500 unseen currency express"
    assert done.stdout.endswith("9 of 9 pairs passed.\n")
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert rehearse(COLUMNS="100").stdout == done.stdout != rehearse("--seed", 1).stdout


def test_a_failing_message_stops_no_other(widened):
    done = rehearse(*widened, "--events", "-", stdin='{"n":1}\n{"n":4294967301}\n{"n":3}\n')
    assert done.returncode == 1
    assert cells(done.stdout) == {
        (1, 1): "2 whole",
        (1, 2): "2 whole",
        (2, 1): "2 whole 1 failed",
        (2, 2): "3 whole",
    }
    assert "v2 read by v1  n: " in done.stdout
    assert "3 of 4 pairs passed, 1 failed." in done.stdout


MANY = [f"S{n}" for n in range(2000)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int", "long"),
        (["null", "int"], ["null", "int", "string"]),
        (enum(*MANY), enum(*MANY, "NEW")),
    ],
)
def test_generated_events_find_a_break(tmp_path, old, new):
    done = rehearse(record(tmp_path / "a.avsc", x=old), record(tmp_path / "b.avsc", x=new))
    assert done.returncode == 1
    assert [pair for pair, text in cells(done.stdout).items() if "failed" in text] == [(2, 1)]


def test_a_break_that_no_event_meets_still_fails(widened):
    done = rehearse(*widened, "--events", "-", stdin='{"n":1}')
    assert done.returncode == 1
    assert "are incompatible\n  v2 read by v1  n: " in done.stdout
    assert done.stdout.endswith("3 of 4 pairs passed, 1 incompatible.\n")


def test_a_number_that_was_reused_two_versions_later_fails(tmp_path):
    paths = [tmp_path / f"v{n}.proto" for n in range(3)]
    for path, field in zip(paths, ["int32 debit = 2;", "", "int32 credit = 2;"], strict=True):
        path.write_text(f'syntax = "proto3"; message A {{ int32 id = 1; {field} }}')
    assert run("check", paths[2], *paths[:2]).returncode == 1
    assert rehearse(*paths, "--count", 5).returncode == 1


def test_classes_write_and_read_as_themselves(tmp_path):
    for name, most in ("old", 10**15), ("new", 10**15 + 1):
        (tmp_path / f"{name}.py").write_text(
            "import pydantic, typing\n"
            "class Order(pydantic.BaseModel):\n"
            "    state: typing.Literal['in-transit', 'paid']\n"
            f"    n: int = pydantic.Field(le={most})\n"
        )
    done = rehearse(f"{tmp_path}/old.py:Order", f"{tmp_path}/new.py:Order", "--count", 20)
    assert done.returncode == 1
    assert cells(done.stdout) == {
        (1, 1): "20 whole",
        (1, 2): "20 whole",
        (2, 1): "20 whole 1 failed",
        (2, 2): "21 whole",
    }


def test_an_enum_default_is_not_called_whole(tmp_path):
    old = record(tmp_path / "a.avsc", status=enum("OTHER", default="OTHER"))
    new = record(tmp_path / "b.avsc", status=enum("OTHER", "PAID"))
    done = rehearse(old, new, "--events", "-", stdin='{"status":"PAID"}\n{"status":"OTHER"}')
    assert cells(done.stdout)[2, 1] == "1 whole 1 changed status"


def test_a_version_that_wrote_nothing_has_not_passed(widened):
    output = rehearse(*widened, "--events", "-", stdin='{"n":4294967301}').stdout
    assert cells(output)[1, 1] == cells(output)[1, 2] == "not rehearsed"
    assert "v1 (a.avsc) could write none of the events." in output
    assert "1 of 4 pairs passed, 1 failed, 2 not rehearsed." in output


def test_more_than_the_embedded_broker_retains(tmp_path):
    lines = (json.dumps({"s": "x" * 100_000}) + "\n") * 120
    done = rehearse(record(tmp_path / "a.avsc", s="string"), "--events", "-", stdin=lines)
    assert cells(done.stdout) == {(1, 1): "120 whole"}


def test_files_as_people_save_them(tmp_path):
    amount = {"type": "bytes", "logicalType": "decimal", "precision": 22, "scale": 2}
    schema, events = record(tmp_path / "a.AVSC", n=amount), tmp_path / "events"
    schema.write_text(schema.read_text(), encoding="utf-8-sig", newline="\r\n")
    events.write_bytes(b'\xef\xbb\xbf{"n": 12345678901234567890.12}\r\n\r\n \r\n{"n": "1.5"}')
    output = rehearse(schema, "--events", events).stdout
    assert cells(output) == {(1, 1): "2 whole"}
    assert '{"n": "12345678901234567890.12"}' in output


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{"n":1}\n\n{"n":"x"}', "line 3: no version can write this event"),
        (b'{"n":1}\n{"n":\n', "line 2, column 6"),
        (b'{"n":1}\n"\xe9"', "line 2: not UTF-8"),
        (b"\n", "no events"),
        (b'[{"n":1},\n {"n":"x"}]', "item 2: no version can write this event"),
        (b'\n[{"n":1},\n {"n":}]', "line 3, column 7"),
        (b'{"n":1.5}', "line 1: no version"),
        (b'{"n":9007199254740992.0}', "line 1: no version"),
    ],
)
def test_bad_events_are_refused_before_any_broker_is_tried(
    widened, tmp_path, closed_port, content, complaint
):
    (events := tmp_path / "events").write_bytes(content)
    done = rehearse(*widened, "--events", events, "--kafka", closed_port)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr


def test_a_bad_schema_is_named_with_its_line(tmp_path):
    (schema := tmp_path / "a.avsc").write_text('{\n"type" "int"}')
    done = rehearse(schema)
    assert done.returncode == 2
    assert "a.avsc" in done.stderr
    assert "line 2" in done.stderr


def test_users_text_stays_text(tmp_path):
    schema = record(tmp_path / "[red]\x1b.avsc", s="string")
    done = rehearse(schema, "--events", "-", stdin=json.dumps({"s": "[/b]:smile:\x1b\x9b\u202e"}))
    assert r"[red]\x1b.avsc" in done.stdout
    assert r"[/b]:smile:\u001b\x9b\u202e" in done.stdout
    assert r"[red]\x1b.avsc" in rehearse(schema, "--events", "-", stdin="1").stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--kafka {} -X sasl.password=hunter2", "cannot reach Kafka"),
        ("--kafka {} -X hunter2", "name=value"),
        ("--kafka {} -X no.such=hunter2", "no.such"),
        ("--kafka me:hunter2@{}", "HOST:PORT"),
        ("--amqp amqp://me:hunter2@{}/", "cannot reach RabbitMQ"),
        ("--amqp amqp://me:hunter2/x@{}/", "percent-encoded"),
        ("--registry ftp://me:hunter2@{}", "URL"),
    ],
)
def test_an_unusable_service_shows_no_password(closed_port, arguments, complaint):
    done = rehearse(*arguments.format(closed_port).split())
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("status", [0, 2])
def test_a_registry_is_left_as_it_was(tmp_path, closed_port, status):
    url = f"sqlite:///{tmp_path}/schemas.db"
    money = Avro.load(record(tmp_path / "Money.avsc", "Money", cents="string"))
    with Registry(url) as registry:
        registry.register("Money", money)
    record(tmp_path / "Money.avsc", "Money", cents="int")
    old = record(tmp_path / "a.avsc", total="Money")
    new = record(tmp_path / "b.avsc", total="Money", tip=["null", "Money"])
    paths = [old, old] if status == 0 else [old, new, "--kafka", closed_port]
    done = rehearse(*paths, WIRETAG_REGISTRY=url)
    assert done.returncode == status
    assert "left behind" not in done.stderr
    with Registry(url) as registry:
        assert registry.subjects() == ["Money"]
        assert [version.schema for version in registry.history("Money")] == [money]


def test_a_closed_pipe_ends_it_quietly():
    with start("rehearse") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@pytest.mark.parametrize(
    "text",
    ['{"n": 1.0}\n{"n": null}', '[{"n":1.0},{"n":null}]', '[\r\n {"n": 1},\r\n {"n": 2}\r\n]'],
)
def test_events_as_pandas_and_jq_write_them(tmp_path, text):
    schema = record(tmp_path / "a.avsc", n=["null", "int"])
    assert cells(rehearse(schema, "--events", "-", stdin=text).stdout) == {(1, 1): "2 whole"}


def test_a_list_is_one_event_if_the_schema_is_of_lists(tmp_path):
    (schema := tmp_path / "a.avsc").write_text('{"type": "array", "items": "int"}')
    assert cells(rehearse(schema, "--events", "-", stdin="[1, 2]").stdout) == {(1, 1): "1 whole"}


@pytest.mark.parametrize(("unit", "count"), [("micros", 1772359200000), ("millis", 1772359200)])
def test_a_count_in_a_coarser_unit_is_not_taken_for_1970(tmp_path, unit, count):
    schema = record(tmp_path / "a.avsc", at={"type": "long", "logicalType": f"timestamp-{unit}"})
    assert "ISO 8601" in rehearse(schema, "--events", "-", stdin=f'{{"at": {count}}}').stderr
    assert rehearse(schema, "--events", "-", stdin=f'{{"at": {count}000}}').returncode == 0
