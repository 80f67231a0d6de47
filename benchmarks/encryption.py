"""Avro with encrypted fields, beside Confluent's serdes with the same rule and the same keys."""

from collections.abc import Iterator
from copy import deepcopy

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.rule_registry import RuleRegistry
from confluent_kafka.schema_registry.rules.encryption.encrypt_executor import (
    FieldEncryptionExecutor,
)
from confluent_kafka.schema_registry.rules.encryption.localkms.local_driver import LocalKmsDriver
from confluent_kafka.serialization import MessageField, SerializationContext

from benchmarks.timing import Race, call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from tests.services.served import ServedRegistry
from wiretag import Avro, Deserializer, Registry, Serializer
from wiretag.encryption import Encrypt, LocalKms

SECRET = "a secret"
ENCRYPTED = {
    "person": ["Person.userName"],
    "order": ["Customer.name", "Customer.email"],
    "wide": ["**.col_000", "**.col_005"],
}


def races() -> Iterator[Race]:
    LocalKmsDriver.register()
    with ServedRegistry() as served:
        for workload, value in VALUES.items():
            yield from _races(served.url, workload, value)


def _races(url: str, workload: str, value: object) -> Iterator[Race]:
    text = (WORKLOADS / f"{workload}_v1.avsc").read_text()
    ctx, schema = SerializationContext(workload, MessageField.VALUE), Avro(text)
    registry, client, rules = Registry(url), SchemaRegistryClient({"url": url}), RuleRegistry()
    tags = {pattern: ["PII"] for pattern in ENCRYPTED[workload]}
    rule = Encrypt(tags=["PII"], key="local-kms://benchmark")
    registry.register(f"{workload}-value", schema, rules=[rule], tags=tags)
    rules.register_executor(FieldEncryptionExecutor())
    theirs = {"rule_registry": rules, "rule_conf": {"secret": SECRET}}
    latest = {"auto.register.schemas": False, "use.latest.version": True}
    their_writer = AvroSerializer(client, text, conf=latest, **theirs)
    writer = Serializer(registry, schema, kms=LocalKms(SECRET))
    reader = Deserializer(registry, schema, kms=LocalKms(SECRET))
    their_reader, data = AvroDeserializer(client, **theirs), writer(value, ctx)
    assert their_reader(data, ctx) == reader(their_writer(deepcopy(value), ctx), ctx) == value
    assert Deserializer(registry, ignore_rules=["encrypt-PII"])(data, ctx) != value

    def their_write(given: dict) -> object:
        """It encrypts in place, so each call needs its own copy of the records that it changes."""
        inner = {"customer": given["customer"].copy()} if "customer" in given else {}
        return their_writer(given | inner, ctx)

    yield Race(
        "encode", workload, call(writer, value, ctx), {"Confluent": call(their_write, value)}
    )
    yield Race(
        "decode", workload, call(reader, data, ctx), {"Confluent": call(their_reader, data, ctx)}
    )
