"""Clients of one registry and one Kafka. Each can `write` a case's values and `read` them.

Every call starts with empty caches, so what it knows comes from the registry.
"""

import json
import shutil
import subprocess
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import SerializationContext

from tests.services import unavailable
from wiretag import Deserializer, Registry, Serializer
from wiretag.adapters.kafka import EventConsumer, EventProducer

NODE = Path(__file__).parents[1] / "node"
SERDES = {"AVRO": (AvroSerializer, AvroDeserializer), "JSON": (JSONSerializer, JSONDeserializer)}


@dataclass
class Peer:
    url: str
    bootstrap: str

    @property
    def config(self):
        return {"bootstrap.servers": self.bootstrap}

    def group(self, topic):
        reading = {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 20}
        return self.config | reading | {"group.id": f"{topic}-{type(self).__name__}"}

    def messages(self, topic, count):
        """As they are on the broker."""
        with Consumer(self.group(topic)) as consumer:
            consumer.subscribe([topic])
            return consumer.consume(count, timeout=60)


class Wiretag(Peer):
    def write(self, topic, case):
        with (
            Registry(self.url) as registry,
            EventProducer(self.config, Serializer(registry, case.schema)) as producer,
        ):
            for value in case.values:
                producer.publish(topic, value)

    def read(self, topic, case, count):
        with Registry(self.url) as registry:
            deserialize = Deserializer(registry, case.schema)
            with EventConsumer(
                self.group(topic), deserialize, topics=[topic], idle_timeout=60
            ) as consumer:
                return [event.value for event in islice(consumer, count)]


class Python(Peer):
    def write(self, topic, case, settings=None):
        kind = case.schema.schema_type
        *imports, schema = (Schema.from_dict({"schemaType": kind, **d}) for d in case.documents)
        with SchemaRegistryClient({"url": self.url}) as client, Producer(self.config) as producer:
            for document, each in zip(case.documents, imports, strict=False):
                client.register_schema(document["subject"], each)
            serialize = SERDES[kind][0](
                schema_registry_client=client, schema_str=schema, conf=settings
            )
            for value in case.values:
                context = SerializationContext(topic, "value", [])
                producer.produce(topic, serialize(value, context), headers=context.headers)
            assert producer.flush(60) == 0

    def read(self, topic, case, count):
        with SchemaRegistryClient({"url": self.url}) as client:
            deserialize = SERDES[case.schema.schema_type][1](
                schema_registry_client=client, schema_str=None
            )
            return [
                deserialize(each.value(), SerializationContext(topic, "value", each.headers()))
                for each in self.messages(topic, count)
            ]


class Node(Peer):
    def write(self, topic, case):
        self._run("write", topic, case, documents=case.documents, values=case.values)

    def read(self, topic, case, count):
        return self._run("read", topic, case, count=count)

    def _run(self, verb, topic, case, **job):
        if not (shutil.which("node") and (NODE / "node_modules").is_dir()):
            unavailable(
                "Confluent's JavaScript client: needs Node and `npm ci --prefix tests/node`"
            )
        job |= {"verb": verb, "topic": topic, "schemaType": case.schema.schema_type}
        job |= {"registry": self.url, "bootstrap": self.bootstrap}
        node = subprocess.run(
            ["node", NODE / "peer.js"],
            input=json.dumps(job).encode(),
            capture_output=True,
            timeout=120,
        )
        assert node.returncode == 0, node.stderr.decode()
        return json.loads(node.stdout)
