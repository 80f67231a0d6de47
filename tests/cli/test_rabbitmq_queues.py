"""No command loses a message, on any type of queue, or hides a loss from a publisher."""

import re
import signal
from contextlib import closing

import pytest
from pika import BasicProperties
from pika.exceptions import UnroutableError

from tests.cli.command import from_lines, refuse, run, start, succeed
from tests.cli.streams import Raw
from tests.integration.streams import eventually
from wiretag.adapters.rabbitmq.tools import exchange_follower
from wiretag.adapters.tools.broker import ReadRequest

MESSAGES = [Raw(b"[%d]" % n, b"k", (("trace", "t"),)) for n in range(3)]


@pytest.fixture
def registry_url():
    return "memory://"


def test_an_exchange_is_bound_only_on_request(on_rabbitmq, tmp_path):
    name = on_rabbitmq.create()
    on_rabbitmq.channel.queue_delete(name)
    assert "--bind" in refuse("tail", name, *on_rabbitmq.options)
    assert "--bind" in refuse("tail", name, "--summary", "--routing-key", "k", *on_rabbitmq.options)
    assert "--peek" in refuse("export", name, tmp_path / "a.avro", *on_rabbitmq.options)
    with pytest.raises(UnroutableError):
        on_rabbitmq.channel.basic_publish(name, "k", b"[0]", mandatory=True)
    with start("tail", name, "--count", 1, *on_rabbitmq.following) as following:
        assert "Following" in following.stderr.readline()
        on_rabbitmq.channel.basic_publish(name, "k", b"[1]", mandatory=True)
        assert following.communicate()[0] == "[1]\n"


def test_a_tail_that_falls_behind_says_so_and_stays_short(on_rabbitmq, monkeypatch, caplog):
    monkeypatch.setattr(exchange_follower, "_BACKLOG", 10)
    monkeypatch.setattr(exchange_follower, "PREFETCH", 1)
    name = on_rabbitmq.create()
    with closing(on_rabbitmq.as_the_commands_see_it()) as broker:
        batches = broker.read(name, ReadRequest(count=11, options={"bind": True}))
        assert next(batches) == []
        on_rabbitmq.put(name, [Raw(bytes([n])) for n in range(50)])
        assert [each.value[0] for batch in batches for each in batch] == [0, *range(40, 50)]
    assert "behind, and misses some" in caplog.text


def test_a_classic_queue_keeps_its_order_and_is_not_auto_deleted(on_rabbitmq):
    name = f"{on_rabbitmq.create()}-auto"
    on_rabbitmq.channel.queue_declare(name, durable=True, auto_delete=True)
    on_rabbitmq.put("", sent := [each._replace(key=name.encode()) for each in MESSAGES])
    assert succeed("tail", name, "--peek", 2, *on_rabbitmq.options).stdout == "[0]\n[1]\n"
    assert on_rabbitmq.take(name) == sent


def test_peeking_never_uses_a_delivery_of_a_quorum_queue(on_rabbitmq, tmp_path):
    name = on_rabbitmq.create(queue_type="quorum", delivery_limit=0)
    on_rabbitmq.put(name, MESSAGES)
    assert "--move-to-back" in refuse("tail", name, *on_rabbitmq.whole)
    assert "--move-to-back" in refuse("export", name, tmp_path / "a.avro", *on_rabbitmq.whole)
    peek = "tail", name, "--move-to-back", *on_rabbitmq.options, "--peek"
    assert succeed(*peek, 99).stdout == "[0]\n[1]\n[2]\n"
    assert succeed(*peek, 1).stdout == "[0]\n"
    assert on_rabbitmq.take(name) == MESSAGES[1:] + MESSAGES[:1]


def test_a_message_that_a_full_quorum_queue_will_not_take_back_is_rescued(on_rabbitmq, rabbitmq):
    name, target = on_rabbitmq.create(queue_type="quorum", delivery_limit=0), on_rabbitmq.create()
    on_rabbitmq.put(name, sent := [Raw(b"[%d]" % n, b"k") for n in range(20)])
    full = '{"max-length": 2, "overflow": "reject-publish"}'
    rabbitmq.ctl("set_policy", name, f"^{name}$", full)
    said = refuse("tail", name, "--move-to-back", *on_rabbitmq.whole)
    [rescue] = re.findall(r"wiretag-rescued-\w+", said)
    succeed("redrive", rescue, "--to", target, *on_rabbitmq.address)
    assert sorted(on_rabbitmq.take(name) + on_rabbitmq.take(target)) == sorted(sent)


def test_a_stream_is_read_from_its_start_and_not_redriven(on_rabbitmq):
    name = on_rabbitmq.create(queue_type="stream")
    assert succeed("tail", name, *on_rabbitmq.whole).stdout == ""
    on_rabbitmq.put(name, MESSAGES)
    assert succeed("tail", name, "--peek", 2, *on_rabbitmq.options).stdout == "[0]\n[1]\n"
    lines = from_lines(succeed("tail", name, "--envelope", *on_rabbitmq.whole).stdout)
    assert [(each["offset"], each["value"]) for each in lines] == [(n, [n]) for n in range(3)]
    assert lines[0]["headers"] == [["trace", "t"]]
    assert "is a stream" in refuse("redrive", name, *on_rabbitmq.address)
    eventually(lambda: on_rabbitmq.length(name) == 3)


def test_the_brokers_own_dead_letters_survive_a_dry_run_on_a_quorum_queue(on_rabbitmq):
    dead = on_rabbitmq.create(queue_type="quorum", delivery_limit=0)
    origin = on_rabbitmq.create(dead_letter_exchange=dead)
    on_rabbitmq.put(origin, MESSAGES)
    for _ in MESSAGES:
        on_rabbitmq.channel.basic_reject(
            on_rabbitmq.channel.basic_get(origin)[0].delivery_tag, False
        )
    eventually(lambda: on_rabbitmq.length(dead) == 3)
    redrive = "redrive", dead, *on_rabbitmq.address
    lines = from_lines(succeed(*redrive, "--dry-run").stdout)
    assert [(each["to"], each["error"]) for each in lines] == [(origin, "rejected")] * 3
    succeed(*redrive)
    assert on_rabbitmq.take(origin) == MESSAGES


def test_ctrl_c_returns_nothing_to_a_quorum_queue(on_rabbitmq):
    dead, target = on_rabbitmq.create(queue_type="quorum", delivery_limit=0), on_rabbitmq.create()
    on_rabbitmq.put(dead, sent := [Raw(b"%d" % n, b"k") for n in range(400)])
    with start("redrive", dead, "--to", target, *on_rabbitmq.address) as process:
        while not on_rabbitmq.length(target):
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert on_rabbitmq.take(target) + on_rabbitmq.take(dead) == sent


@pytest.mark.parametrize(
    "odd", [{"correlation_id": b"\xff"}, {"timestamp": 1798693816900000}, {"headers": {b"\xff": 1}}]
)
def test_a_property_that_the_client_cannot_decode_is_kept(on_rabbitmq, odd):
    name, channel = on_rabbitmq.create(queue_type="quorum", delivery_limit=0), on_rabbitmq.channel
    channel.basic_publish(name, "k", b"[0]", BasicProperties(**odd))
    done = run("tail", name, "--move-to-back", "--envelope", *on_rabbitmq.whole)
    succeed("redrive", name, "--to", target := on_rabbitmq.create(), *on_rabbitmq.address)
    _, properties, body = channel.basic_get(target, auto_ack=True)
    assert body == b"[0]", done.stderr
    assert {each: getattr(properties, each) for each in odd} == odd
    [line] = from_lines(done.stdout)
    assert line["value"] == [0]
