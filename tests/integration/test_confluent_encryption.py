"""Confluent's Python serdes and ours read each other's encrypted messages, through Kafka."""

import time
from base64 import b64decode
from itertools import islice

import pytest
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.schema_registry.rule_registry import RuleRegistry
from confluent_kafka.serialization import SerializationContext

from tests.integration.confluent_peers import Peer
from tests.serdes.encrypted import ALGORITHMS, KEY, PASSPHRASE, SECRET, customer
from tests.services.aws import moto_server, new_key
from tests.services.served import ServerProcess
from wiretag import Deserializer, JsonSchema, Registry, Serializer
from wiretag.adapters.kafka import EventConsumer, EventProducer
from wiretag.encryption import AwsKms, Encrypt, EncryptPayload, LocalKms
from wiretag.serdes.rules import key_ring

pytest.importorskip("tink", reason="Confluent's encryption needs Tink, which has no wheel here")

from confluent_kafka.schema_registry.rules.encryption import encrypt_executor
from confluent_kafka.schema_registry.rules.encryption.awskms.aws_driver import AwsKmsDriver
from confluent_kafka.schema_registry.rules.encryption.localkms.local_driver import LocalKmsDriver
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

FORMATS = ["avro", "protobuf", "json"]
VALUES = [{"id": 7, "email": SECRET, "phone": "é"}, {"id": 8, "email": "", "phone": SECRET}]
DAY = 86400


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    LocalKmsDriver.register()
    with ServerProcess(tmp_path_factory.mktemp("keys") / "schemas.db") as server:
        yield server


def schema_of(form, tagged=True):
    """Confluent's client validates JSON after encrypting, so this one has no constraints."""
    if form != "json":
        return customer(form, 2, tagged)
    text = {"type": "string", **({"confluent:tags": ["PII"]} if tagged else {})}
    properties = {"id": {"type": "integer"}, "email": text, "phone": text}
    return JsonSchema({"title": "Customer", "type": "object", "properties": properties})


class Confluent(Peer):
    def write(self, topic, schema, days=0):
        client, options = self._client(days)
        settings = {"auto.register.schemas": False, "use.latest.version": True}
        values = [dict(each) for each in VALUES]  # It encrypts them in place.
        if schema.schema_type == "PROTOBUF":
            cls = self._class(schema)
            values = [cls(**each) for each in values]
            serialize = ProtobufSerializer(cls, client, settings, **options)
        elif schema.schema_type == "AVRO":
            serialize = AvroSerializer(client, schema.text, conf=settings, **options)
        else:
            serialize = JSONSerializer(schema.text, client, conf=settings, **options)
        with Producer(self.config) as producer:
            for each in values:
                producer.produce(topic, serialize(each, SerializationContext(topic, "value")))
            assert producer.flush(60) == 0

    def read(self, topic, schema, messages):
        client, options = self._client()
        if schema.schema_type == "PROTOBUF":
            read = ProtobufDeserializer(self._class(schema), {}, client, **options)
        elif schema.schema_type == "AVRO":
            read = AvroDeserializer(client, **options)
        else:
            read = JSONDeserializer(None, schema_registry_client=client, **options)
        found = [read(each.value(), SerializationContext(topic, "value")) for each in messages]
        return [e if type(e) is dict else {n: getattr(e, n) for n in VALUES[0]} for e in found]

    def _client(self, days=0):
        clock, rules = encrypt_executor.Clock(), RuleRegistry()
        clock.now = lambda: int((time.time() + days * DAY) * 1000)
        rules.register_executor(encrypt_executor.FieldEncryptionExecutor(clock))
        rules.register_executor(encrypt_executor.EncryptionExecutor(clock))
        options = {"rule_registry": rules, "rule_conf": {"secret": PASSPHRASE}}
        return SchemaRegistryClient({"url": self.url}), options

    def _class(self, schema):
        file = descriptor_pb2.FileDescriptorProto.FromString(
            b64decode(schema.text_as("serialized"))
        )
        file.name = f"{schema.digest.hex()}.proto"
        pool, meta = descriptor_pool.DescriptorPool(), descriptor_pool.Default()
        for name in "google/protobuf/descriptor.proto", "confluent/meta.proto":
            pool.AddSerializedFile(meta.FindFileByName(name).serialized_pb)
        pool.Add(file)
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(schema.name))


class Exchange:
    """One topic, which both write and both read."""

    def __init__(self, kafka, served, schema, rule, kms=None, tags=None):
        self.topic, self.schema, self.count = kafka.create_topic(), schema, 0
        self.theirs, self.registry = Confluent(served.url, kafka.bootstrap), Registry(served.url)
        self.kms = kms or LocalKms(PASSPHRASE)
        self.registry.register(f"{self.topic}-value", schema, rules=[rule], tags=tags)

    def we_write(self):
        serializer = Serializer(self.registry, self.schema, kms=self.kms)
        with EventProducer(self.theirs.config, serializer) as producer:
            for each in VALUES:
                producer.publish(self.topic, each)
        self.count += 1

    def they_write(self, days=0):
        self.theirs.write(self.topic, self.schema, days)
        self.count += 1

    def both_read(self):
        expected, group = VALUES * self.count, self.theirs.group(self.topic)
        reader = Deserializer(self.registry, self.schema, kms=self.kms)
        with EventConsumer(group, reader, topics=[self.topic]) as consumer:
            events = list(islice(consumer, len(expected)))
        messages = [each.message for each in events]
        assert not any(SECRET.encode() in each.value() for each in messages)
        assert [each.value for each in events] == expected
        assert self.theirs.read(self.topic, self.schema, messages) == expected


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_across_a_rotation_by_each(kafka, served, monkeypatch, form, algorithm):
    rule = Encrypt(tags=["PII"], key=KEY, kek_name="people", algorithm=algorithm, expiry_days=30)
    exchange = Exchange(kafka, served, schema_of(form), rule)
    exchange.they_write()
    exchange.we_write()
    with monkeypatch.context() as later:
        later.setattr(key_ring, "time", lambda: time.time() + 31 * DAY)
        exchange.we_write()
    exchange.they_write()
    exchange.they_write(days=31)
    exchange.we_write()
    exchange.both_read()
    keys, subject = exchange.registry.keys, f"{exchange.topic}-value"
    assert keys.dek("people", subject, algorithm, "latest").version >= 3


@pytest.mark.parametrize(("form", "algorithm"), list(zip(FORMATS, ALGORITHMS, strict=True)))
@pytest.mark.parametrize("covered", ["payload", "by metadata"])
def test_with_a_key_that_we_made_and_never_rotate(kafka, served, form, algorithm, covered):
    rule, tags = EncryptPayload(key=KEY, algorithm=algorithm), None
    if covered == "by metadata":
        rule = Encrypt(tags=["PII"], key=KEY, algorithm=algorithm)
        start = "$" if form == "json" else "shop.Customer"
        tags = {f"{start}.email": ["PII"], "**.ph*": ["PII"]}
    exchange = Exchange(kafka, served, schema_of(form, tagged=False), rule, tags=tags)
    exchange.we_write()
    exchange.they_write()
    exchange.both_read()


@pytest.fixture
def aws_key():
    AwsKmsDriver.register()
    with moto_server() as url:
        yield new_key(url)


@pytest.mark.parametrize(("form", "algorithm"), list(zip(FORMATS, ALGORITHMS, strict=True)))
def test_with_aws_kms_as_moto_has_it(kafka, served, aws_key, form, algorithm):
    rule = Encrypt(tags=["PII"], key=aws_key, kek_name=form, algorithm=algorithm, expiry_days=30)
    exchange = Exchange(kafka, served, schema_of(form), rule, AwsKms())
    exchange.we_write()
    exchange.they_write()
    exchange.they_write(days=31)
    exchange.we_write()
    exchange.both_read()
