"""Confluent's Python serializers, given the conditions that we declare, give our answers."""

import json
from copy import deepcopy

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.schema_registry.rule_registry import RuleRegistry
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError
from google.protobuf.message_factory import GetMessageClass

from tests.serdes.rules.condition_cases import CASES, MESSAGES, type_tags_and_expression
from tests.services.served import ServedRegistry
from wiretag.registry_client.store import SchemaDocument

pytest.importorskip(
    "confluent_kafka.schema_registry.rules.cel.decimal_funcs",
    reason="needs cel-python, and a Confluent client that is new enough to have decimals",
)


def confluent_writes(name, url, topic):
    from confluent_kafka.schema_registry.rules.cel.cel_executor import CelExecutor
    from confluent_kafka.schema_registry.rules.cel.cel_field_executor import CelFieldExecutor

    rules = RuleRegistry()
    rules.register_executor(CelExecutor())
    rules.register_executor(CelFieldExecutor())
    schema, value = MESSAGES[name]
    conf = {"auto.register.schemas": False, "use.latest.version": True}
    options = {"conf": conf | {"subject.name.strategy.type": "TOPIC"}, "rule_registry": rules}
    with SchemaRegistryClient({"url": url}) as client:
        if name == "protobuf":
            cls = GetMessageClass(schema.descriptor)
            value = cls.FromString(schema.writer().encode(value))
            serialize = ProtobufSerializer(cls, client, **options)
        elif name == "avro":
            serialize = AvroSerializer(client, schema.text, **options)
        else:
            serialize = JSONSerializer(schema.text, client, **options)
        try:
            serialize(deepcopy(value), SerializationContext(topic, MessageField.VALUE))
        except SerializationError:
            return False
    return True


@pytest.mark.parametrize("name", CASES)
def test_confluent_gives_the_same_answers(name):
    schema, answers = MESSAGES[name][0], {}
    with ServedRegistry() as server:
        for number, text in enumerate(CASES[name]):
            rule_type, tags, expr = type_tags_and_expression(text)
            rule = {"name": "sane", "kind": "CONDITION", "mode": "WRITE", "type": rule_type}
            rule_set = json.dumps({"domainRules": [rule | {"tags": tags, "expr": expr}]})
            document = SchemaDocument(schema.schema_type, schema.text, rule_set=rule_set)
            server.store.register(f"t{number}-value", document)
            answers[text] = confluent_writes(name, server.url, f"t{number}")
    assert answers == CASES[name]
