"""Celery and FastStream drop a message whose decoder raises."""

import asyncio
import sys
from types import SimpleNamespace

import pytest
from kombu import Connection, serialization

from tests.services.faulty import FaultyRegistry
from wiretag import Avro, BrokerError, Deserializer, JsonSchema, Registry, Serializer
from wiretag.adapters import faststream, framework_retries, kombu
from wiretag.adapters.outage import Outage
from wiretag.serdes.errors import RegistryUnavailable, RuleError, UnknownSchema


def with_kombu(serialize, deserialize, body):
    kombu.register_for_tasks(serialize, deserialize)
    [value], _, _ = serialization.loads(body, "application/x-wiretag-task", "binary")
    return value


def with_faststream(serialize, deserialize, body):
    message = SimpleNamespace(body=body, headers={})
    return asyncio.run(faststream.Codec(serialize, deserialize).decode(message))


@pytest.mark.parametrize("decode", [with_kombu, with_faststream])
def test_a_missing_extra_is_waited_for(decode, monkeypatch):
    module, causes = "wiretag.serdes.formats.json_schema", []

    def install(_, cause):
        causes.append(str(cause))
        sys.modules[module] = installed
        return 0

    with FaultyRegistry() as server, Registry(server.url) as registry:
        serialize = Serializer(server.direct, JsonSchema({"type": "integer"}), subject="s")
        body, installed = serialize(7), sys.modules[module]
        monkeypatch.setitem(sys.modules, module, None)
        monkeypatch.setattr(Outage, "pause", install)
        assert decode(serialize, Deserializer(registry), body) == 7
    assert ["wiretag[json]" in cause for cause in causes] == [True]


@pytest.mark.parametrize("decode", [with_kombu, with_faststream])
def test_a_rule_that_cannot_be_run_is_waited_for(decode, monkeypatch):
    causes = [RuleError("no key"), RuleError("no key")]

    def fallback(data):
        if causes:
            raise causes.pop()
        return 7

    monkeypatch.setattr(Outage, "pause", lambda *_: 0)
    registry = Registry("memory://")
    serialize = Serializer(registry, Avro("int"))
    assert decode(serialize, Deserializer(registry, fallback=fallback), b"bare") == 7
    assert causes == []


def test_an_id_has_one_grace_period_which_an_outage_renews(monkeypatch):
    def unknown(schema_id):
        error = UnknownSchema("unknown")
        error.schema_id = schema_id
        return error

    retry, now = framework_retries.DecodeRetry(10), 0
    monkeypatch.setattr(framework_retries, "monotonic", lambda: now)
    assert retry.pause(unknown(1)) > 0
    now = 11
    for _ in range(2):
        with pytest.raises(UnknownSchema):
            retry.pause(unknown(1))
    assert retry.pause(unknown(2)) > 0
    retry.pause(RegistryUnavailable("down"))
    now = 30
    assert retry.pause(unknown(2)) > 0


def test_a_plain_kombu_consumer_sets_aside_on_any_transport():
    registry = Registry("memory://")
    serialize = Serializer(registry, Avro("int"), subject="s")
    kombu.register(serialize, Deserializer(registry), dead_letter="dead")
    with Connection("memory://") as connection, connection.SimpleQueue("plain") as queue:
        kind = {"content_type": Avro.content_type, "content_encoding": "binary"}
        queue.put(b"\xff", compression="zlib", **kind)
        with connection.Consumer(queue.queue, on_decode_error=kombu.set_aside):
            connection.drain_events(timeout=30)
        with connection.SimpleQueue("dead") as dead:
            letter = dead.get_nowait()
    assert (letter.body, letter.errors) == (b"\xff", [])
    assert letter.headers["wiretag-dead-error"] == "DecodeError"


@pytest.mark.parametrize("glue", [kombu.register, kombu.register_for_tasks, faststream.Codec])
def test_a_client_that_would_lose_the_id_header_is_refused(glue):
    registry = Registry("memory://")
    with pytest.raises(BrokerError, match="add no header"):
        glue(Serializer(registry, Avro("int"), schema_id="header"), Deserializer(registry))
