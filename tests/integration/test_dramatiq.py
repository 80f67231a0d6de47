"""Dramatiq workers on RabbitMQ: good messages wait, and unreadable ones are kept."""

import json
from base64 import b64encode
from contextlib import ExitStack, closing, contextmanager
from time import monotonic, sleep
from uuid import uuid4

import dramatiq
import pytest
from dramatiq import Message, Worker

from tests.cli.command import succeed
from tests.cli.streams import OnRabbitMQ
from tests.integration.streams import eventually
from tests.serdes.versions import new_order, old_order, version
from tests.services.faulty import FaultyRegistry, forward, hang, reply
from wiretag import Deserializer, EncodeError, Registry, Serializer
from wiretag.adapters.dramatiq import EventBroker

UNKNOWN = reply(404, {"error_code": 40403, "message": "Schema not found"})


class Service:
    """The actors of one version, with a broker of their own."""

    def __init__(self, rig, number, registry, url, **settings):
        self.broker = EventBroker(url=url, **{"dead_letter": rig.dead, **settings})
        self.registry, self.schema, self._queue = registry, version("avro", number), rig.queue

    def actor(self, function, name="handle", reading=None, **options):
        serializer = Serializer(self.registry, self.schema)
        deserializer = Deserializer(self.registry, self.schema, **reading or {})
        options = {"queue_name": self._queue, "max_retries": 0, "min_backoff": 10} | options
        return self.broker.actor(serializer, deserializer, actor_name=name, **options)(function)

    @contextmanager
    def working(self):
        worker = Worker(self.broker, worker_timeout=50, worker_threads=2)
        worker.start()
        try:
            yield
        finally:
            worker.stop()


class Rig:
    def __init__(self, rabbitmq, stack):
        self.faulty = stack.enter_context(FaultyRegistry())
        self.queues = stack.enter_context(closing(OnRabbitMQ(rabbitmq, self.faulty.url)))
        self.queue, self.dead = f"q-{uuid4().hex}", f"dead-{uuid4().hex}"
        self.url, self._stack = rabbitmq.url, stack
        self.new = Service(self, 2, self.faulty.direct, self.url)
        stack.callback(self.new.broker.close)
        self.sender = self.new.actor(print)

    def old(self, *, timeout=0.2, query="", **settings):
        registry = self._stack.enter_context(Registry(self.faulty.url, timeout=timeout))
        service = Service(self, 1, registry, self.url + query, **settings)
        self._stack.callback(service.broker.close)
        return service

    def counts(self):
        """Of the queue, its delay queue and Dramatiq's dead letters."""
        return self.new.broker.get_queue_message_counts(self.queue)

    def put(self, *args):
        return self.new.broker.enqueue(Message(self.queue, "handle", args, {}, {}))


@pytest.fixture
def rig(rabbitmq):
    with ExitStack() as stack:
        yield Rig(rabbitmq, stack)


def test_messages_wait_out_an_outage_and_a_lagging_replica(rig, caplog):
    old, seen = rig.old(), []
    old.actor(lambda order, n, *, to: seen.append((n, order, to)))
    dramatiq.actor(seen.append, broker=old.broker, actor_name="plain", queue_name=rig.queue)
    rig.new.broker.enqueue(Message(rig.queue, "plain", ("first",), {}, {}))
    for n in range(20):
        rig.sender.send(new_order(), n, to="Ada")
    rig.faulty.always = reply(503)
    with old.working():
        eventually(lambda: "Waiting for a schema" in caplog.text)
        rig.faulty.always, asked = UNKNOWN, len(rig.faulty.requests)
        eventually(lambda: len(rig.faulty.requests) > asked + 1)
        assert seen == ["first"]
        rig.faulty.always = forward
        eventually(lambda: len(seen) == 21)
    assert sorted(seen[1:]) == [(n, old_order(), "Ada") for n in range(20)]
    assert rig.counts() == (0, 0, 0)


def test_a_worker_stays_connected_and_stops_at_once_while_the_registry_hangs(rig, caplog):
    old = rig.old(timeout=60, query="?heartbeat=1")
    old.actor(pytest.fail)
    rig.sender.send(new_order())
    rig.faulty.always = hang
    with old.working():
        eventually(lambda: rig.faulty.requests)
        sleep(4)  # RabbitMQ drops a connection that misses its heartbeats for three seconds.
        assert rig.counts() == (0, 0, 0)
        assert "connection error" not in caplog.text
        stopping = monotonic()
    assert monotonic() - stopping < 30
    eventually(lambda: rig.counts() == (1, 0, 0))


def test_unreadable_messages_are_kept_and_can_be_redriven(rig, caplog):
    old, seen = rig.old(unknown_id_grace=0), []
    old.actor(seen.append)
    bodies = [b64encode(b"\0\0\0\0\x07\0").decode(), "not base64", 5]
    sent = [rig.put(), rig.put(old_order()), *(rig.put({"wiretag-body": b}) for b in bodies)]
    rig.sender.send(new_order())
    with old.working():
        eventually(lambda: seen == [old_order()])
    assert (rig.counts(), caplog.text.count("Dead-lettered")) == ((0, 0, 0), 5)
    redrive = "redrive", rig.dead, *rig.queues.address
    assert "Sent back 1 message." in succeed(*redrive, "--error", "UnknownSchema").stderr
    assert "Sent back 4 messages." in succeed(*redrive).stderr
    back = [each.value for each in rig.queues.take(rig.queue)]
    assert sorted(back) == sorted(each.encode() for each in sent)


def test_a_message_stays_if_its_copy_is_refused(rig, caplog):
    full = rig.queues.create(max_length=0, overflow="reject-publish")
    old, seen = rig.old(dead_letter=full), []
    old.actor(seen.append)
    rig.put("no event")
    rig.sender.send(new_order())
    with old.working():
        eventually(lambda: seen)
    assert "did not take" in caplog.text
    eventually(lambda: rig.counts() == (1, 0, 0))


def test_a_fallback_reads_what_was_sent_as_plain_json(rig):
    old, seen = rig.old(), []
    old.actor(seen.append, reading={"fallback": json.loads})
    rig.put(old_order())
    with old.working():
        eventually(lambda: seen == [old_order()])


@pytest.mark.parametrize("as_event", [False, True])
def test_a_retry_and_a_send_keep_the_fields_that_an_old_worker_cannot_see(rig, as_event):
    old, attempts, shipped, queue = rig.old(), [], [], f"ship-{uuid4().hex}"

    def handle(given):
        order = given.value if as_event else given
        order["id"] += 1
        attempts.append(order["id"])
        if len(attempts) == 1:
            raise OSError
        ship.send(given)

    old.actor(handle, max_retries=1, as_event=as_event)
    ship = rig.old().actor(print, "ship", queue_name=queue)
    new = Service(rig, 2, rig.faulty.direct, rig.url)
    new.actor(shipped.append, "ship", queue_name=queue)
    rig.sender.send(new_order())
    with closing(new.broker), old.working(), new.working():
        eventually(lambda: shipped)
    assert (attempts, shipped) == ([8, 8], [new_order() | {"id": 8}])


def test_an_outage_in_the_actor_uses_up_no_retry(rig):
    old, attempts, shipped = rig.old(), [], []

    def handle(order):
        attempts.append(order)
        rig.faulty.always = reply(503) if len(attempts) < 3 else forward
        ship.send(old_order())
        raise OSError

    old.actor(handle)
    ship = old.actor(shipped.append, "ship")
    rig.sender.send(new_order())
    with old.working():
        eventually(lambda: shipped and rig.counts()[2])
    assert len(attempts) == 3


def test_what_is_no_event_is_refused_before_it_is_sent(rig):
    for arguments in (), (None,), ({"id": "x"},):
        with pytest.raises(EncodeError):
            rig.sender.send(*arguments)
    assert rig.counts() == (0, 0, 0)
