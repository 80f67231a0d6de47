"""Celery and FastStream drop a message whose decoder raises."""

import asyncio
import sys
from types import SimpleNamespace

import pytest
from kombu import serialization

from tests.services.faulty import FaultyRegistry
from wiretag import Deserializer, JsonSchema, Registry, Serializer
from wiretag.adapters import faststream, kombu
from wiretag.adapters.outage import Outage


def with_kombu(serialize, deserialize, body):
    kombu.register_for_tasks(serialize, deserialize)
    [value], _, _ = serialization.loads(body, "application/x-wiretag-task", "binary")
    return value


def with_faststream(serialize, deserialize, body):
    message = SimpleNamespace(body=body, headers={})
    return asyncio.run(faststream.Codec(serialize, deserialize).decode(message))


@pytest.mark.parametrize("decode", [with_kombu, with_faststream])
def test_a_missing_extra_is_waited_for(decode, monkeypatch):
    module, causes = "wiretag.serdes.json_schema", []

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
