"""Real Celery, kombu and FastStream workers: good messages wait, and unreadable ones are kept."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from uuid import uuid4

import pika
import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.cli.command import ENVIRONMENT, succeed
from tests.cli.streams import OnKafka, OnRabbitMQ, Raw
from tests.integration.streams import eventually
from tests.services.faulty import FaultyRegistry, forward, reply
from wiretag import Deserializer, Protobuf, Serializer

OLD = 'syntax = "proto3"; message Paid { int64 id = 1; }'
NEW = 'syntax = "proto3"; message Paid { int64 id = 1; string note = 2; }'
UNKNOWN = reply(404, {"error_code": 40403, "message": "Schema not found"})
ON_RABBITMQ = ["celery-prefork", "kombu", "faststream-rabbit"]
ON_KAFKA = ["faststream-kafka", "faststream-confluent"]


class Rig:
    def __init__(self, framework, broker, registry, folder):
        self.framework, self.broker, self.registry = framework, broker, registry
        self.no_protoc, self._out, self._err = (folder / each for each in ("off", "out", "err"))
        self.source, self.dead = broker.create(), broker.create()
        self._serialize = Serializer(registry.direct, Protobuf(NEW))
        self.worker = None

    def start(self, *, grace=60, dead_letter=None):
        program = Path(__file__).with_name("framework_worker.py")
        places = self.broker.address[1], self.registry.url, self.source
        dead_letter = self.dead if dead_letter is None else dead_letter
        command = [sys.executable, program, self.framework, *places, dead_letter, str(grace)]
        variables = ENVIRONMENT | {"SCHEMA": OLD, "NO_PROTOC": str(self.no_protoc)}
        with self._out.open("ab") as out, self._err.open("ab") as err:
            self.worker = subprocess.Popen(
                command, stdout=out, stderr=err, env=variables, start_new_session=True
            )

    def close(self):
        if self.worker:
            with suppress(ProcessLookupError):
                os.killpg(self.worker.pid, signal.SIGKILL)
            self.worker.wait()
            print(self.log)

    def good(self, numbers):
        return [self._serialize({"id": n}) for n in numbers]

    def put(self, bodies, task="show"):
        if self.framework in ON_KAFKA:
            self.broker.put(self.source, [Raw(each, b"k", (("trace", b"t"),)) for each in bodies])
            return
        is_task = self.framework.startswith("celery")
        kind = "application/x-wiretag-task" if is_task else Protobuf.content_type
        for body in bodies:
            headers = {"trace": "t"} | ({"task": task, "id": uuid4().hex} if is_task else {})
            properties = pika.BasicProperties(kind, "binary", headers)
            self.broker.channel.basic_publish(self.source, "k", body, properties)

    @property
    def handled(self):
        return sorted(map(int, self._out.read_text().split()))

    @property
    def log(self):
        return self._err.read_text()

    def wait_until(self, condition):
        eventually(lambda: condition() or self.worker.poll() is not None, 90)
        assert condition()


@pytest.fixture
def rig(request, tmp_path):
    is_kafka = request.param in ON_KAFKA
    service = request.getfixturevalue("kafka" if is_kafka else "rabbitmq")
    with ExitStack() as stack:
        registry = stack.enter_context(FaultyRegistry())
        broker = (OnKafka if is_kafka else OnRabbitMQ)(service, registry.url)
        stack.enter_context(closing(broker))
        yield stack.enter_context(closing(Rig(request.param, broker, registry, tmp_path)))


def on(*frameworks):
    return pytest.mark.parametrize("rig", frameworks, indirect=True)


@on(*ON_RABBITMQ, *ON_KAFKA)
def test_good_messages_wait_for_a_replica_and_for_protoc(rig):
    rig.put(rig.good(range(1, 101)))
    rig.registry.always = UNKNOWN
    rig.start()
    rig.wait_until(lambda: len(rig.registry.requests) >= 2)
    rig.no_protoc.touch()
    rig.registry.always = forward
    rig.wait_until(lambda: "cannot run protoc" in rig.log)
    assert rig.handled == []
    rig.no_protoc.unlink()
    rig.wait_until(lambda: rig.handled == list(range(1, 101)))
    assert rig.broker.take(rig.dead) == []


@on(*ON_RABBITMQ, "celery-solo", *ON_KAFKA)
def test_unreadable_messages_are_kept_and_can_be_redriven(rig):
    [first, last] = rig.good([1, 2])
    unreadable = [first + b"\xff", b"\0\0\0\0\x07\0", b"\xff no prefix"]
    rig.put([first, *unreadable, last])
    rig.start(grace=0.5)
    rig.wait_until(lambda: rig.handled == [1, 2] and rig.log.count("Dead-lettered") == 3)
    rig.worker.terminate()
    rig.worker.wait(60)
    if rig.framework in ON_RABBITMQ:
        assert rig.broker.take(rig.source) == []
    redrive = "redrive", rig.dead, *rig.broker.address
    assert "Sent back 1 message." in succeed(*redrive, "--error", "UnknownSchema").stderr
    assert "Sent back 2 messages." in succeed(*redrive, "--error", "DecodeError").stderr
    back = rig.broker.take(rig.source)[-3:]
    assert sorted(each.value for each in back) == sorted(unreadable)
    assert all(each.key == b"k" and "trace" in dict(each.headers) for each in back)


@on(*ON_RABBITMQ)
def test_the_default_dead_letter_queue_is_declared(rig):
    rig.broker.channel.queue_delete("wiretag.dlq")
    rig.put([b"\xff"])
    rig.start(dead_letter="")
    rig.wait_until(lambda: "Dead-lettered" in rig.log)
    assert [each.value for each in rig.broker.take("wiretag.dlq")] == [b"\xff"]


@on(*ON_RABBITMQ)
@pytest.mark.parametrize("leads_back", [False, True])
def test_a_message_stays_if_its_copy_is_refused_or_would_loop(rig, leads_back):
    full = rig.broker.create(max_length=0, overflow="reject-publish")
    rig.put([b"\xff", *rig.good([1])])
    rig.start(dead_letter=rig.source if leads_back else full)
    rig.wait_until(lambda: rig.handled == [1] and "did not take" in rig.log)
    rig.close()
    eventually(lambda: rig.broker.length(rig.source))
    assert rig.broker.take(rig.source)[0].value == b"\xff"


@on(*ON_KAFKA)
def test_on_kafka_with_no_dead_letter_topic_the_partition_waits(rig):
    rig.put([*rig.good([1]), b"\xff", *rig.good([2])])
    rig.start(dead_letter="")
    rig.wait_until(lambda: "dead_letter= and kafka=" in rig.log)
    with pytest.raises(subprocess.TimeoutExpired):
        rig.worker.wait(2)  # Long enough for several redeliveries.
    rig.worker.terminate()
    rig.worker.wait(60)
    with closing(Consumer(rig.broker.config | {"group.id": rig.source})) as group:
        [committed] = group.committed([TopicPartition(rig.source, 0)], 60)
    assert (rig.handled, committed.offset) == ([1], 1)


@on("celery-prefork")
def test_a_pools_process_waits_past_the_grace_for_what_the_worker_has_read(rig):
    rig.put(rig.good([1]))
    rig.registry.cue(forward, UNKNOWN, UNKNOWN)
    rig.start(grace=0)
    rig.wait_until(lambda: rig.handled == [1])
    assert len(rig.registry.requests) == 4


@on("celery-prefork", "celery-solo")
def test_a_waiting_celery_worker_can_be_stopped(rig):
    rig.put(sent := rig.good([1]))
    rig.registry.always = reply(403, {"error_code": 40301, "message": "no"})
    rig.start()
    rig.wait_until(lambda: "Waiting for a schema" in rig.log)
    rig.worker.terminate()
    assert rig.worker.wait(60) == 0
    eventually(lambda: rig.broker.length(rig.source))
    assert [each.value for each in rig.broker.take(rig.source)] == sent


@on("celery-prefork", "celery-threads")
def test_an_old_workers_retry_keeps_the_fields_that_it_cannot_see(rig):
    new = Protobuf(NEW)
    rig.put([Serializer(rig.registry.direct, new)({"id": 1, "note": "kept"})], task="again")
    rig.start()
    rig.wait_until(lambda: rig.broker.length(rig.dead))
    _, _, body = rig.broker.channel.basic_get(rig.dead, auto_ack=True)
    assert Deserializer(rig.registry.direct, new)(body) == {"id": 1, "note": "kept"}
