"""While a rule applies that wiretag cannot run, a message is not written or read."""

import asyncio
import json

import pytest

from tests.serdes.versions import FORMATS, new_order, old_order, version
from tests.services.faulty import FaultyRegistry, reply
from wiretag import (
    AsyncDeserializer,
    AsyncSerializer,
    DecodeError,
    Deserializer,
    MessageContext,
    Registry,
    RegistryUnavailable,
    RuleError,
    Serializer,
    UnknownType,
)
from wiretag.registry_client.remote import failover
from wiretag.registry_client.store import SchemaDocument

IN, OUT = MessageContext("in"), MessageContext("out")
HIDE = {"name": "hide", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "JSONATA"}
TRUE = HIDE | {"kind": "CONDITION", "type": "CEL", "expr": "true"}

every_format = pytest.mark.parametrize("form", FORMATS)


@pytest.fixture
def registry():
    return Registry("memory://")


def govern(registry, subject, schema, rule_set=None):
    rule_set = json.dumps({"domainRules": [HIDE]} if rule_set is None else rule_set)
    document = SchemaDocument(schema.schema_type, schema.text, rule_set=rule_set)
    return registry._store.register(subject, document)


def written(registry, schema, value):
    return Serializer(registry, schema, ignore_rules={"hide"})(value, IN)


def is_refused(call, *arguments):
    try:
        call(*arguments)
    except RuleError:
        return True
    return False


@every_format
@pytest.mark.parametrize("auto_register", [True, False])
def test_plaintext_is_not_written(registry, form, auto_register):
    govern(registry, "in-value", version(form, 1))
    serialize = Serializer(registry, version(form, 1), auto_register=auto_register)
    for _ in range(2):
        with pytest.raises(RuleError, match=r"'hide' of type 'JSONATA'.*ignore_rules=\{'hide'\}"):
            serialize(old_order(form), IN)
    assert is_refused(serialize.prepare, "in")


@every_format
def test_nor_by_a_new_version_which_inherits_the_rule(registry, form):
    govern(registry, "in-value", version(form, 1))
    assert is_refused(Serializer(registry, version(form, 2)), new_order(form), IN)


@every_format
def test_nor_under_the_id_that_the_schema_had_before_the_rule(registry, form):
    registry.register("in-value", version(form, 1))
    govern(registry, "in-value", version(form, 1))
    registry.register("in-value", version(form, 2))
    assert is_refused(Serializer(registry, version(form, 1)), old_order(form), IN)


@every_format
@pytest.mark.parametrize("auto_register", [True, False])
def test_nor_by_a_version_from_before_the_rule(registry, form, auto_register):
    old = version(form, 1)
    event = Deserializer(registry, old).read(Serializer(registry, old)(old_order(form), IN))
    govern(registry, "in-value", version(form, 2))
    serialize = Serializer(registry, old, auto_register=auto_register)
    assert is_refused(serialize, old_order(form), IN)
    assert is_refused(serialize.forward, event, IN)
    assert Deserializer(registry)(written(registry, old, old_order(form))) == old_order(form)


@every_format
def test_a_refused_write_registers_nothing(registry, form):
    new = version(form, 2)
    event = Deserializer(registry, new).read(Serializer(registry, new)(new_order(form), OUT))
    govern(registry, "in-value", version(form, 1))
    assert is_refused(Serializer(registry, new), new_order(form), IN)
    assert is_refused(Serializer(registry, new).forward, event, IN)
    assert len(registry.history("in-value")) == 1


def test_a_store_that_has_no_file_yet_has_no_rules(tmp_path):
    with Registry(f"sqlite:///{tmp_path}/new.db") as registry:
        data = Serializer(registry, version("avro", 1))(old_order(), IN)
        assert Deserializer(registry)(data) == old_order()


@every_format
def test_ciphertext_is_neither_a_value_nor_a_bad_message(registry, form):
    schema = version(form, 1)
    govern(registry, "in-value", schema)
    data = written(registry, schema, old_order(form))
    for reader in (None, schema, version(form, 2)):
        with pytest.raises(RuleError, match="hide") as caught:
            Deserializer(registry, reader, ignore_rules={"another"})(data, IN)
        assert not isinstance(caught.value, DecodeError)
    assert Deserializer(registry, schema, ignore_rules={"hide"})(data, IN) == old_order(form)


@every_format
@pytest.mark.parametrize("governed", [1, 2, 3])
def test_forward_heeds_the_rules_of_whichever_version_it_would_use(registry, form, governed):
    event = Deserializer(registry, version(form, 1)).read(
        written(registry, version(form, 2), new_order(form))
    )
    govern(registry, "out-value", version(form, governed))
    relay = Serializer(registry, version(form, 1))
    assert [is_refused(relay.forward, event, OUT) for _ in range(3)] == [True] * 3
    data = Serializer(registry, version(form, 1), ignore_rules=["hide"]).forward(event, OUT)
    assert Deserializer(registry, version(form, 2), ignore_rules=["hide"])(data) == new_order(form)


@pytest.mark.parametrize(
    ("rule_set", "stops_writing", "stops_reading"),
    [
        ({"domainRules": [HIDE | {"mode": "WRITE"}]}, True, False),
        ({"domainRules": [HIDE | {"mode": "READ"}]}, False, True),
        ({"domainRules": [HIDE | {"mode": None}]}, True, True),
        ({"domainRules": [HIDE | {"onFailure": "ERROR,NONE"}]}, True, True),
        ({"domainRules": [TRUE | {"onFailure": "NONE"}]}, False, False),
        ({"domainRules": [TRUE | {"onFailure": "NONE", "onSuccess": "ERROR"}]}, True, True),
        ({"domainRules": [TRUE | {"onFailure": "NONE", "onSuccess": "NONE,DLQ"}]}, False, True),
        ({"domainRules": [HIDE | {"disabled": True}]}, False, False),
        ({"domainRules": [HIDE], "enableAt": "CLIENT"}, True, True),
        ({"domainRules": [HIDE], "enableAt": "GATEWAY"}, False, False),
        ({"encodingRules": [HIDE]}, True, True),
        ({"migrationRules": [HIDE | {"mode": "UPDOWN"}]}, False, False),
        ({"domainRules": None}, False, False),
    ],
)
def test_only_a_rule_that_is_active_counts(registry, rule_set, stops_writing, stops_reading):
    schema = version("avro", 1)
    govern(registry, "in-value", schema, rule_set)
    assert is_refused(Serializer(registry, schema), old_order(), IN) == stops_writing
    data = written(registry, schema, old_order())
    assert is_refused(Deserializer(registry, schema), data) == stops_reading


def test_a_downgrade_counts_for_a_reader_of_another_version(registry):
    new = version("avro", 2)
    govern(registry, "in-value", new, {"migrationRules": [HIDE | {"mode": "DOWNGRADE"}]})
    assert is_refused(
        Deserializer(registry, version("avro", 1)), written(registry, new, new_order())
    )


def test_a_rule_set_that_makes_no_sense_is_not_passed_over(registry):
    schema_id = govern(registry, "in-value", version("avro", 1), {"domainRules": "hide"})
    with pytest.raises(RuleError, match="malformed"):
        Deserializer(registry)(b"\0" + schema_id.to_bytes(4) + b"\0\0")


def test_the_rules_of_another_type_do_not_stop_a_reader_that_skips_it(registry):
    refund = version("avro", 1, "Refund")
    govern(registry, "in-value", refund)
    with pytest.raises(UnknownType):
        Deserializer(registry, version("avro", 1))(written(registry, refund, old_order()))


def test_on_an_event_loop(registry):
    async def main():
        with pytest.raises(RuleError):
            await AsyncSerializer(registry, schema)(old_order(), IN)
        data = await AsyncSerializer(registry, schema, ignore_rules={"hide"})(old_order(), IN)
        with pytest.raises(RuleError):
            await AsyncDeserializer(registry)(data)
        event = await AsyncDeserializer(registry, ignore_rules={"hide"}).read(data)
        with pytest.raises(RuleError):
            await AsyncSerializer(registry, schema).forward(event, IN)

    schema = version("avro", 1)
    govern(registry, "in-value", schema)
    asyncio.run(main())


def test_a_rule_outlasts_a_restart_during_an_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(failover, "RETRY_DELAYS", ())
    with FaultyRegistry() as server:
        govern(server.direct, "in-value", version("avro", 1))
        data = written(server.direct, version("avro", 1), old_order())
        for _ in ("fetched", "from cache_dir"):
            with Registry(server.url, cache_dir=tmp_path) as registry:
                assert is_refused(Deserializer(registry), data, IN)
            server.always = reply(503)


def test_an_id_whose_rules_cannot_be_had_is_not_used():
    unknown = reply(404, {"error_code": 40403, "message": "Schema not found"})
    with FaultyRegistry() as server, Registry(server.url) as registry:
        server.cue(unknown, unknown, reply(200, {"id": 1}), unknown, unknown)
        with pytest.raises(RegistryUnavailable, match="its rules are unknown"):
            Serializer(registry, version("avro", 1))(old_order(), IN)
