import asyncio
import signal
from contextlib import closing

import aio_pika
import pytest

from tests.cli.command import from_lines, refuse, run, start, succeed
from tests.cli.streams import OnKafka, Raw
from tests.integration.streams import eventually
from wiretag import Deserializer, Registry
from wiretag.adapters import kafka, rabbitmq
from wiretag.adapters.tools.redrive import RedriveRequest

UNREADABLE = [Raw(b"{%d" % n, b"key.%d" % n, (("trace", b"\xff"),)) for n in range(3)]


def letters(origin, count, first=0, **more):
    facts = {"topic": origin, "partition": "0", "queue": origin, "routing-key": "k"} | more
    headers = tuple((f"wiretag-dead-{name}", fact) for name, fact in facts.items())
    return [Raw(b"%d" % n, b"k", headers) for n in range(first, first + count)]


def test_kafka_letters_go_back_to_their_partition_once(on_kafka):
    origin, dead = on_kafka.create(partitions=3), on_kafka.create()
    on_kafka.put(origin, UNREADABLE, partition=1)
    config, read = on_kafka.config | {"group.id": origin}, Deserializer(Registry("memory://"))
    with kafka.EventConsumer(
        config, read, topics=[origin], dead_letter=dead, idle_timeout=0.2
    ) as c:
        eventually(lambda: not list(c) and len(on_kafka.take(dead)) == 3)
    redrive = "redrive", dead, *on_kafka.address
    assert "Sent back 1 message." in succeed(*redrive, "--count", 1).stderr
    assert "Sent back 2 messages." in succeed(*redrive).stderr
    assert on_kafka.take(origin, 1) == UNREADABLE * 2


def test_rabbitmq_letters_reach_only_their_own_queue(on_rabbitmq):
    origin, dead = on_rabbitmq.create(), on_rabbitmq.create()
    bystander = on_rabbitmq.create(exchange=origin)
    refusing = on_rabbitmq.create(exchange=origin, dead_letter_exchange=dead)
    on_rabbitmq.put(origin, UNREADABLE)

    async def set_aside():
        async with await aio_pika.connect(on_rabbitmq.address[1]) as connection:
            queue = await (await connection.channel()).get_queue(origin)
            read = Deserializer(Registry("memory://"))
            async with rabbitmq.EventConsumer(queue, read, dead_letter=dead, idle_timeout=0.2) as c:
                while on_rabbitmq.length(dead) < 3:
                    assert [event async for event in c] == []

    asyncio.run(set_aside())
    for _ in UNREADABLE:  # The broker's own dead letters.
        on_rabbitmq.channel.basic_reject(
            on_rabbitmq.channel.basic_get(refusing)[0].delivery_tag, False
        )
    eventually(lambda: on_rabbitmq.length(dead) == 6)
    redrive = "redrive", dead, *on_rabbitmq.address
    assert (
        "Sent back 3 messages." in succeed(*redrive, "--error", "rejected", "--since", "1h").stderr
    )
    assert "Sent back 3 messages." in succeed(*redrive).stderr
    for name in origin, refusing, bystander:
        assert on_rabbitmq.take(name) == UNREADABLE
    assert on_rabbitmq.take(dead) == []


@pytest.fixture(params=["kafka", "classic", "quorum"])
def place(request):
    """A broker, and somewhere for dead letters. The quorum queue drops whatever is returned."""
    broker = request.getfixturevalue("on_kafka" if request.param == "kafka" else "on_rabbitmq")
    strict = {"queue_type": "quorum", "delivery_limit": 0} if request.param == "quorum" else {}
    return broker, broker.create(**strict)


def numbers(broker, name):
    return [int(each.value) for each in broker.take(name)]


def test_a_letter_with_nowhere_to_go_stays(place):
    broker, dead = place
    origin, other = broker.create(), broker.create()
    broker.put(dead, [Raw(b"7", b"k"), *letters(origin, 1), Raw(b"8", b"k")])
    redrive = "redrive", dead, *broker.address
    said = refuse(*redrive)
    assert "Sent back 1 message." in said
    assert "left 2 messages with no header that says where" in said
    assert "Sent back 0 messages." in refuse(*redrive)
    succeed(*redrive, "--to", other)
    broker.put(dead, letters(f"{origin}-gone", 1, first=9))
    assert f"{origin}-gone" in refuse(*redrive, "--dry-run")
    assert f"{origin}-gone" in refuse(*redrive)
    assert "sent to itself" in refuse(*redrive, "--to", dead)
    succeed(*redrive, "--to", other)
    assert (numbers(broker, origin), numbers(broker, other)) == ([0], [7, 8, 9])


def test_a_dry_run_lists_them_and_changes_nothing(place):
    broker, dead = place
    origin = broker.create()
    facts = {"error": "Rejected", "reason": "no stock", "attempts": "3"}
    facts["time"] = "2026-01-31T09:00:00+00:00"
    broker.put(dead, letters(origin, 3, **facts))
    redrive = "redrive", dead, *broker.address
    done = succeed(*redrive, "--dry-run", "--count", 2)
    assert [
        line.items() > (facts | {"to": origin}).items() for line in from_lines(done.stdout)
    ] == [True] * 2
    assert ("Would send back 2 messages." in done.stderr, broker.length(origin)) == (True, 0)
    succeed(*redrive)
    assert broker.take(origin) == [Raw(b"%d" % n, b"k") for n in range(3)]


def test_filters_send_each_letter_once_and_leave_the_rest(place):
    broker, dead = place
    origin, other = broker.create(), broker.create()
    described = [
        {"error": "DecodeError", "time": "2026-01-01T00:00:00+00:00"},
        {"error": "Rejected", "reason": "out of stock"},
        {"error": "UnknownSchema", "schema-id": "17"},
        {"error": "Rejected", "reason": "out of stock"},
        {"error": "Rejected", "reason": "no card"},
        {},  # As of a message near the size limit.
        {"error": "DecodeError", "time": "2026-01-02T00:00:00+00:00"},
    ]
    broker.put(dead, [letters(origin, 1, n, **facts)[0] for n, facts in enumerate(described)])
    broker.put(dead, letters(other, 1, first=7, error="DecodeError"))

    def redrive(*options):
        return succeed("redrive", dead, *options, *broker.address).stderr

    redrive("--error", "Rejected", "--reason", "stock", "--count", 1)
    said = redrive("--error", "Rejected")
    assert "Left 5 messages that did not match.\n1 of those had no error" in said
    redrive("--since", "2026-01-02T00:00Z", "--until", "2026-01-03T00:00Z")
    redrive("--schema-id", 17, "--key", "k")
    redrive("--key", "another")
    redrive("--from", other)
    assert "Sent back 2 messages." in redrive()
    assert (numbers(broker, origin), numbers(broker, other)) == ([1, 3, 4, 6, 2, 0, 5], [7])


def test_filters_that_match_nothing_list_the_values_that_there_are(broker):
    origin, dead = broker.create(), broker.create()
    early, late = "2026-01-01T00:00:00+00:00", "2026-01-02T00:00:00+00:00"
    broker.put(dead, letters(origin, 2, error="Rejected", reason="\x1b[2J", time=late))
    for n in range(11):
        broker.put(dead, letters(origin, 1, error="DecodeError", reason=f"r{n}", time=early))
    filters = "--error", "rejected", "--key", "o-17", "--reason", "R", "--schema-id", 1
    said = succeed("redrive", dead, *filters, "--since", "1h", *broker.address).stderr
    reasons = ", ".join(f"'r{n}' (1)" for n in range(9))
    assert said.splitlines()[3:] == [
        "  --error: 'DecodeError' (11), 'Rejected' (2)",
        f"  --reason: '\\x1b[2J' (2), {reasons}, and other values (2)",
        "  --schema-id: none (13)",
        "  --key: 'k' (13)",
        f"  times: {early} to {late}",
    ]
    assert "have:" not in succeed("redrive", dead, "--error", "Rejected", *broker.address).stderr


def test_a_redrive_to_a_stream_appends(on_rabbitmq):
    stream, dead = on_rabbitmq.create(queue_type="stream"), on_rabbitmq.create()
    on_rabbitmq.put(stream, [Raw(b"[7]")])
    on_rabbitmq.put(dead, [letters(stream, 1)[0]._replace(value=b"[7]")])
    succeed("redrive", dead, *on_rabbitmq.address)
    tail = "tail", stream, "--envelope", "--peek", 9, "--registry", "memory://"
    lines = from_lines(succeed(*tail, *on_rabbitmq.address).stdout)
    assert [(each["offset"], each["value"]) for each in lines] == [(0, [7]), (1, [7])]


def test_kafka_refuses_a_filter_that_it_could_not_record(on_kafka):
    origin, dead = on_kafka.create(), on_kafka.create()
    on_kafka.put(dead, letters(origin, 1) + letters(origin, 1, reason="x" * 5000))
    done = run("redrive", dead, "--reason", "x" * 5000, *on_kafka.address)
    assert (done.returncode, "no room" in done.stderr, on_kafka.length(origin)) == (2, True, 0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_loses_none(broker, stop):
    origin, dead = broker.create(), broker.create()
    is_kafka = isinstance(broker, OnKafka)
    broker.put(dead, sent := letters(origin, 30_000 if is_kafka else 400))
    with start("redrive", dead, *broker.address) as process:
        while not broker.length(origin):
            assert process.poll() is None
        process.send_signal(stop)
        process.communicate()
    assert process.returncode in (130, -signal.SIGKILL)
    if not is_kafka:  # The broker takes a moment to notice a kill.
        eventually(lambda: broker.length(origin) + broker.length(dead) >= len(sent))
    succeed("redrive", dead, *broker.address)
    left = [] if is_kafka else broker.take(dead)
    assert {each.value for each in broker.take(origin) + left} == {each.value for each in sent}


def test_letters_that_fail_again_wait_for_the_next_run(broker):
    origin, dead = broker.create(), broker.create()
    broker.put(dead, letters(origin, 3))
    with closing(broker.as_the_commands_see_it()) as opened:
        sent = 0
        for outcomes in opened.redrive(dead, RedriveRequest(group="again")):
            broker.put(dead, letters(origin, len(outcomes)))
            assert (sent := sent + len(outcomes)) <= 3
    assert len(broker.take(origin)) == 3


def test_a_missing_rabbitmq_queue_is_named_and_nothing_is_counted(on_rabbitmq):
    said = refuse("redrive", "no-such-queue", "--dry-run", *on_rabbitmq.address)
    assert "has no queue 'no-such-queue'" in said
    assert "Would send" not in said
