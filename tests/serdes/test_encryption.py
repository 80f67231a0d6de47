"""The registry's encryption rules, as serializers and deserializers run them."""

import asyncio
import json
import subprocess
import sys
import threading
import time
import traceback
import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import pydantic
import pytest

from tests.cli.command import ENVIRONMENT
from tests.serdes import versions
from tests.serdes.encrypted import (
    ALGORITHMS,
    FORMATS,
    KEY,
    KMS,
    SECRET,
    customer,
    protect,
    value,
)
from tests.serdes.support import record
from wiretag import (
    Asn1,
    AsyncDeserializer,
    AsyncSerializer,
    Avro,
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    KmsUnavailable,
    MessageContext,
    Protobuf,
    Registry,
    RegistryUnavailable,
    RuleError,
    SchemaError,
    Serializer,
    UnknownType,
)
from wiretag.encryption import Encrypt, EncryptPayload, LocalKms
from wiretag.registry_client.store import SchemaDocument
from wiretag.serdes.key_store import Dek, Kek
from wiretag.serdes.rules import key_ring
from wiretag.serdes.rules.tags import matches
from wiretag.transforms import Transform
from wiretag.typed import Tags

IN, OUT = MessageContext("in"), MessageContext("out")
PII = {"confluent:tags": ["PII"]}
RULE = Encrypt(tags=["PII"], key=KEY, name="hide")

every_format = pytest.mark.parametrize("form", FORMATS)


@pytest.fixture
def registry():
    return Registry("memory://")


def written(registry, form="avro", number=1, ctx=IN):
    return Serializer(registry, customer(form, number), kms=KMS)(value(number), ctx)


def declare(registry, schema, rule, metadata=None, subject="in-value"):
    """As another client might, with none of our checks."""
    params = {"encrypt.kek.name": "k", "encrypt.kms.type": "local-kms", "encrypt.kms.key.id": "k"}
    rule = {"name": "e", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT", **rule}
    rule_set = json.dumps({"domainRules": [{"params": params, **rule}]})
    metadata = metadata and json.dumps(metadata)
    document = SchemaDocument(schema.schema_type, schema.text, (), metadata, rule_set)
    return registry._store.register(subject, document)


def days_later(monkeypatch, days):
    monkeypatch.setattr(key_ring, "time", lambda: time.time() + days * 86400)


def recheck(serialize, *arguments):
    """Writes as a producer does that has been idle for minutes."""
    serialize._timer.interval = 0
    try:
        return serialize(*arguments)
    finally:
        serialize._timer.interval = 60


@every_format
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("days", [0, 30])
def test_tagged_fields_go_out_encrypted_and_come_back(registry, form, algorithm, days):
    protect(registry, "in-value", form, algorithm=algorithm, expiry_days=days)
    serialize, given = Serializer(registry, customer(form), kms=KMS), value()
    data = serialize(given, IN)
    assert SECRET.encode() not in data
    assert given == value()
    assert (serialize(given, IN) == data) is (algorithm == "AES256_SIV")
    for reader in None, customer(form), customer(form, 2):
        assert Deserializer(registry, reader, kms=KMS)(data, IN)["email"] == SECRET
    empty = serialize({"id": 1, "email": ""}, IN)
    assert Deserializer(registry, kms=KMS)(empty, IN)["email"] == ""


@every_format
def test_a_whole_payload(registry, form):
    registry.register("in-value", customer(form), rules=[EncryptPayload(key=KEY)])
    data = written(registry, form)
    assert SECRET.encode() not in data
    assert Deserializer(registry, customer(form), kms=KMS)(data, IN) == value()
    with pytest.raises(RuleError, match="Pass kms="):
        Deserializer(registry, customer(form, 0))(data, IN)


def test_confluents_own_messages(conformance):
    vectors = json.loads((conformance / "encryption_vectors.json").read_text())
    plain = {"s": vectors["plain"]["s"], "b": bytes.fromhex(vectors["plain"]["b_hex"])}
    for case in vectors["cases"]:
        registry, rule, subject = Registry("memory://"), case["rule"], vectors["subject"]
        listed_in = "domainRules" if rule["type"] == "ENCRYPT" else "encodingRules"
        text, rule_set = json.dumps(vectors["schema"]), json.dumps({listed_in: [rule]})
        id_ = registry._store.register(subject, SchemaDocument("AVRO", text, rule_set=rule_set))
        algorithm, wrapped = rule["params"]["encrypt.dek.algorithm"], case["encryptedKeyMaterial"]
        registry.keys.add_kek(Kek("kek1", "local-kms", "k"), subject)
        registry.keys.add_dek(Dek("kek1", subject, 1, algorithm, b64decode(wrapped)))
        data = b"\0" + id_.to_bytes(4) + bytes.fromhex(case["message_hex"])[5:]
        kms, ctx = LocalKms(vectors["secret"]), MessageContext("t")
        assert Deserializer(registry, kms=kms)(data, ctx) == plain
        if algorithm == "AES256_SIV":
            assert Serializer(registry, Avro(text), kms=kms)(plain, ctx) == data


def test_tags_reach_through_unions_lists_and_maps(registry):
    types = {
        "maybe": ["null", "string"],
        "nothing": ["null", "string"],
        "list": {"type": "array", "items": "bytes"},
        "map": {"type": "map", "values": ["null", "string"]},
    }
    fields = [{"name": name, "type": each, **PII} for name, each in types.items()]
    inner = {"type": "record", "name": "Inner", "fields": fields}
    schema = record("Outer", rows={"type": "array", "items": inner})
    registry.register("in-value", schema, rules=[RULE])
    row = {"maybe": SECRET, "nothing": None, "list": [SECRET.encode()], "map": {"k": SECRET}}
    data = Serializer(registry, schema, kms=KMS)({"rows": [row, row]}, IN)
    assert SECRET.encode() not in data
    assert Deserializer(registry, kms=KMS)(data, IN) == {"rows": [row, row]}


@pytest.mark.parametrize("as_json", [False, True])
def test_classes(registry, as_json):
    tag = pydantic.Field(json_schema_extra=PII) if as_json else Tags("PII")

    class Customer(pydantic.BaseModel):
        id: int
        email: Annotated[str, tag, pydantic.Field(pattern="@")]

    schema = JsonSchema.from_type(Customer) if as_json else Customer
    registry.register("in-value", schema, rules=[RULE])
    data = Serializer(registry, schema, kms=KMS)(Customer(**value()), IN)
    assert SECRET.encode() not in data
    assert Deserializer(registry, schema, into=Customer, kms=KMS)(data, IN) == Customer(**value())


@pytest.mark.parametrize(
    ("form", "pattern"),
    [
        ("avro", "shop.Customer.email"),
        ("avro", "**.e?ail"),
        ("protobuf", "shop.*.email"),
        ("json", "$.email"),
        ("json", "**.email"),
        ("thrift", "$.email"),
    ],
)
def test_tags_in_the_metadata(registry, form, pattern):
    schema = customer(form, tagged=False)
    registry.register("in-value", schema, rules=[RULE], tags={pattern: ["PII"]})
    data = Serializer(registry, schema, kms=KMS)(value(), IN)
    assert SECRET.encode() not in data
    assert Deserializer(registry, schema, kms=KMS)(data, IN) == value()


def test_patterns():
    assert matches("a.*.c", "a.b.c")
    assert not matches("a.*", "a.b.c")
    assert not matches("a?b", "a.b")
    assert matches("$.(a)", "$.(a)")


def test_a_json_path_that_tags_one_use_of_a_shared_type_is_refused(registry):
    place = {"type": "object", "properties": {"street": {"type": "string"}}}
    uses = dict.fromkeys(["home", "shop"], {"$ref": "#/$defs/place"})  # noqa: RUF024
    schema = JsonSchema({"type": "object", "properties": uses, "$defs": {"place": place}})
    declare(registry, schema, {"tags": ["PII"]}, {"tags": {"$.home.street": ["PII"]}})
    with pytest.raises(SchemaError, match=r"\*\*\.street"):
        Serializer(registry, schema, kms=KMS)({"home": {"street": SECRET}}, IN)


@pytest.mark.parametrize(
    "field",
    [
        {"type": "long", **PII},
        {"type": ["null", "string", "int"], **PII},
        {"type": {"type": "fixed", "name": "F", "size": 4}, **PII},
        {"type": {"type": "string", "logicalType": "uuid"}, **PII},
        {
            "type": {"type": "record", "name": "R", "fields": [{"name": "s", "type": "string"}]},
            **PII,
        },
        {
            "type": {
                "type": "record",
                "name": "R",
                "fields": [{"name": "s", "type": "string"}],
                **PII,
            }
        },
        {"type": {"type": "string", **PII}},
    ],
)
def test_a_tag_on_what_cannot_be_encrypted_is_refused(registry, field):
    schema = Avro({"type": "record", "name": "T", "fields": [{"name": "f", **field}]})
    declare(registry, schema, {"tags": ["PII"]})
    with pytest.raises(SchemaError, match="cannot be encrypted"):
        Serializer(registry, schema, kms=KMS).prepare("in")


def test_so_is_one_on_a_protobuf_message(registry):
    schema = Protobuf("""syntax = "proto3"; import "confluent/meta.proto";
        message T { option (confluent.message_meta).tags = "PII"; string s = 1; }""")
    declare(registry, schema, {"tags": ["PII"]})
    with pytest.raises(SchemaError, match="on a type"):
        Serializer(registry, schema, kms=KMS).prepare("in")


def test_a_rule_with_no_tags_covers_every_leaf(registry):
    inner = {"type": "record", "name": "Inner", "fields": [{"name": "s", "type": "string"}]}
    schema, given = record("T", inner=["null", inner], b="bytes"), {"inner": {"s": SECRET}}
    declare(registry, schema, {})
    data = Serializer(registry, schema, kms=KMS)(given | {"b": SECRET.encode()}, IN)
    assert SECRET.encode() not in data
    declare(registry, customer("avro"), {}, subject="out-value")
    with pytest.raises(SchemaError, match="'id'"):
        written(registry, ctx=OUT)


def test_no_failure_action_lets_plaintext_or_ciphertext_through(registry):
    declare(registry, customer("avro"), {"tags": ["PII"], "onFailure": "NONE,NONE"})
    with pytest.raises(RuleError):
        Serializer(registry, customer("avro"))(value(), IN)
    with pytest.raises(RuleError):
        Deserializer(registry)(written(registry), IN)


# What must not go out in the clear


@every_format
def test_without_a_key_nothing_is_written_or_registered(registry, form):
    protect(registry, "in-value", form)
    for number in 1, 2:
        with pytest.raises(RuleError, match="Pass kms="):
            Serializer(registry, customer(form, number))(value(number), IN)
    assert len(registry.history("in-value")) == 1


@pytest.mark.parametrize("tagged", [True, False])
def test_a_producer_that_starts_before_its_rule_writes_nothing(registry, tagged):
    """With no tags in its schema, the rule to come may be for the payload, or tag by name."""
    serialize = Serializer(registry, schema := customer("avro", tagged=tagged), kms=KMS)
    with pytest.raises(RuleError, match="no rule encrypts anything"):
        serialize(value(), IN)
    assert registry.subjects() == []
    registry.register("in-value", schema, rules=[replace(RULE, disabled=True)])
    assert SECRET.encode() in serialize(value(), IN)


@every_format
def test_a_schema_from_before_the_rule_takes_the_id_that_has_it(registry, form):
    before = registry.register("in-value", customer(form))
    after = protect(registry, "in-value", form)
    protect(registry, "in-value", form, 2)
    data = written(registry, form)
    assert SECRET.encode() not in data
    assert int.from_bytes(data[1:5]) == after != before


@pytest.mark.parametrize("form", ["avro", "protobuf", "json"])
def test_a_version_that_lacks_the_tag_is_refused(registry, form):
    untagged = customer(form, tagged=False)
    protect(registry, "in-value", form, 2)
    with pytest.raises(RuleError, match="version 1 encrypts email"):
        Serializer(registry, untagged, kms=KMS)(value(), IN)
    assert len(registry.history("in-value")) == 1
    data = Serializer(registry, untagged, kms=KMS, use_latest=True)(value(), IN)
    assert SECRET.encode() not in data
    assert Serializer(registry, customer(form, 0))(value(0), IN)


def test_a_latest_version_that_lacks_the_field_does_not_hide_a_lost_tag(registry):
    protect(registry, "in-value", "avro", 2)
    written(registry)  # Version 1 has no phone, and is now the latest.
    forgot = json.loads(customer("avro", 2).text)
    del forgot["fields"][2]["confluent:tags"]
    with pytest.raises(RuleError, match="version 1 encrypts phone"):
        Serializer(registry, Avro(forgot), kms=KMS)(value(2), IN)
    assert "encrypts the field" in registry.verdict("in-value", Avro(forgot)).messages[0]
    forgot["fields"][2] |= {"name": "fax", "confluent:tags": ["pii"]}
    with pytest.raises(SchemaError, match="case matters"):
        Serializer(registry, Avro(forgot), kms=KMS).prepare("in")


def test_an_open_object_does_not_carry_what_a_newer_version_encrypts(registry):
    def opened(*names):
        properties = {name: {"type": "string", **PII} for name in names}
        return JsonSchema({"type": "object", "properties": properties})

    registry.register("in-value", old := opened("email"), rules=[RULE])
    data = Serializer(registry, opened("email", "phone"), kms=KMS)(value(2), IN)
    event = Deserializer(registry, old, kms=KMS).read(data, IN)
    serialize = Serializer(registry, old, kms=KMS)
    with pytest.raises(EncodeError, match="phone: another version encrypts"):
        serialize(event.value, IN)
    assert SECRET.encode() not in serialize(value(1), IN) + serialize.forward(event, IN)


def renamed(form, tagged):
    """`customer(form)`, whose `email` is called `contact`."""
    if form == "protobuf":
        return Protobuf(customer(form, tagged=tagged).text_as("text").replace("email", "contact"))
    field = {"name": "contact", "type": "string", "default": "", "aliases": ["email"]}
    fields = [{"name": "id", "type": "long"}, field | (PII if tagged else {})]
    return Avro({"type": "record", "name": "shop.Customer", "fields": fields})


@pytest.mark.parametrize("form", ["avro", "protobuf"])
def test_registering_cannot_lose_a_tag_by_accident(form):
    registry = Registry("memory://", compatibility="NONE")
    protect(registry, "in-value", form)
    for schema in customer(form, tagged=False), renamed(form, tagged=False):
        for options in {}, {"rules": [RULE], "tags": {"**.id": []}}:
            with pytest.raises(RuleError, match="version 1 of 'in-value' encrypts the field"):
                registry.register("in-value", schema, **options)
    registry.register("in-value", customer(form, tagged=False), tags={"shop.Customer.email": []})
    assert len(registry.history("in-value")) == 2


@pytest.mark.parametrize("form", ["avro", "protobuf"])
def test_a_renamed_field_is_the_same_field(form):
    registry, new = Registry("memory://", compatibility="NONE"), renamed(form, tagged=True)
    protect(registry, "in-value", form)
    registry.register("in-value", new)
    registry.register("out-value", new, rules=[RULE])
    event = Deserializer(registry, new, kms=KMS).read(written(registry, form), IN)
    data = Serializer(registry, new, kms=KMS, auto_register=False).forward(event, OUT)
    assert SECRET.encode() not in data
    assert Deserializer(registry, kms=KMS)(data, OUT) == {"id": 7, "contact": SECRET}


def test_a_running_producer_takes_up_a_new_rule(registry):
    schema = customer("avro", tagged=False)
    registry.register("in-value", schema, rules=[replace(RULE, disabled=True)])
    keyed, keyless = Serializer(registry, schema, kms=KMS), Serializer(registry, schema)
    assert SECRET.encode() in keyed(value(), IN) == keyless(value(), IN)
    registry.register("in-value", schema, rules=[RULE], tags={"**.email": ["PII"]})
    assert SECRET.encode() not in recheck(keyed, value(), IN)
    with pytest.raises(RuleError, match="Pass kms="):
        recheck(keyless, value(), IN)


def test_looking_for_new_rules_does_not_stop_a_producer_in_an_outage(registry, monkeypatch):
    protect(registry, "in-value", "avro")
    (serialize := Serializer(registry, customer("avro"), kms=KMS)).prepare("in")
    released = threading.Event()

    def hang(*_):
        released.wait()
        raise RegistryUnavailable("away")

    monkeypatch.setattr(registry, "rule_sets", hang)
    try:
        assert SECRET.encode() not in recheck(serialize, value(), IN)
    finally:
        released.set()


# Keys


def test_keys_rotate_and_old_messages_stay_readable(registry, monkeypatch):
    protect(registry, "in-value", "avro", expiry_days=30)
    serialize = Serializer(registry, customer("avro"), kms=KMS)
    deserialize, messages = Deserializer(registry, kms=KMS), [serialize(value(), IN)]
    assert deserialize(messages[0], IN) == value()
    days_later(monkeypatch, 31)
    messages.append(recheck(serialize, value(), IN))
    as_stored = Deserializer(registry, ignore_rules=[RULE.name])
    assert [b64decode(as_stored(each, IN)["email"])[:5] for each in messages] == [
        b"\0\0\0\0\1",
        b"\0\0\0\0\2",
    ]
    assert [deserialize(each, IN) for each in messages] == [value()] * 2


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("days", [0, 30])
def test_every_altered_byte_is_a_decode_error(registry, algorithm, days):
    protect(registry, "in-value", "avro", algorithm=algorithm, expiry_days=days)
    data, plain = written(registry), {"ignore_rules": [RULE.name]}
    stored = b64decode(Deserializer(registry, **plain)(data, IN)["email"])
    deserialize = Deserializer(registry, kms=KMS)
    texts = ["", SECRET, "é", b64encode(stored[:-1]).decode(), b64encode(stored[:16]).decode()]
    for place in range(len(stored)):
        for bits in 1, 3, 128:
            altered = stored[:place] + bytes([stored[place] ^ bits]) + stored[place + 1 :]
            texts.append(b64encode(altered).decode())
    for text in texts:
        with pytest.raises(DecodeError, match=r"email: the rule .* cannot decrypt it"):
            deserialize(customer("avro").writer().encode({"id": 7, "email": text}, data[:5]), IN)
    assert deserialize(data, IN) == value()


def test_a_missing_or_wrong_key_is_no_fault_of_the_message(registry):
    protect(registry, "in-value", "avro")
    data = written(registry)
    protect(keyless := Registry("memory://"), "in-value", "avro")
    for source, kms in (registry, None), (registry, LocalKms("another")), (keyless, KMS):
        with pytest.raises(RuleError) as caught:
            Deserializer(source, kms=kms)(data, IN)
        assert not isinstance(caught.value, DecodeError)


def test_a_message_is_read_wherever_it_was_moved_to(registry):
    protect(registry, "in-value", "avro")
    protect(registry, "out-value", "avro")
    deserialize, first = Deserializer(registry, kms=KMS), written(registry)
    second = written(registry, ctx=OUT)
    for ctx in MessageContext("dead-letters"), OUT, None:
        assert [deserialize(each, ctx) for each in (first, second, first)] == [value()] * 3


def test_another_subjects_key_does_not_make_a_missing_one_look_like_damage(registry):
    backup = Registry("memory://")
    for each in registry, backup:
        protect(each, "in-value", "avro")
        protect(each, "out-value", "avro")
    written(backup)
    for ctx in OUT, MessageContext("dead-letters"):
        with pytest.raises(RuleError, match="no version 1 of the data key"):
            Deserializer(backup, kms=KMS)(written(registry, ctx=OUT), ctx)


class Flaky:
    def __init__(self, error):
        self.error, self.calls = error, []

    def wrap(self, key, data):
        return self.unwrap(key, data, KMS.wrap)

    def unwrap(self, key, data, call=KMS.unwrap):
        self.calls.append(threading.current_thread())
        if self.error:
            raise self.error(repr(data))
        return call(key, data)


@pytest.mark.parametrize(
    ("error", "raised"), [(ConnectionError, KmsUnavailable), (PermissionError, RuleError)]
)
def test_a_key_service_that_fails_is_tried_again_and_not_quoted(registry, error, raised):
    protect(registry, "in-value", "avro")
    kms = Flaky(error)
    serialize = Serializer(registry, customer("avro"), kms=kms)
    with pytest.raises(raised) as caught:
        serialize(value(), IN)
    assert "\\x1a" not in "".join(traceback.format_exception(caught.value))
    kms.error = None
    assert Deserializer(registry, kms=kms)(serialize(value(), IN), IN) == value()


def test_the_event_loop_never_waits_for_a_key_and_each_is_unwrapped_once(registry, monkeypatch):
    protect(registry, "in-value", "avro", expiry_days=1)
    messages = [written(registry)]
    days_later(monkeypatch, 2)
    kms = Flaky(None)

    async def main():
        messages.append(await AsyncSerializer(registry, customer("avro"), kms=kms)(value(), IN))
        kms.calls.clear()
        deserialize = AsyncDeserializer(registry, kms=kms)
        return await asyncio.gather(*(deserialize(each, IN) for each in messages * 20))

    assert asyncio.run(main()) == [value()] * 40
    assert len(kms.calls) == 2
    assert threading.main_thread() not in kms.calls


def test_sixteen_processes_that_start_at_once_agree_on_one_key(tmp_path):
    url = f"sqlite:///{tmp_path}/schemas.db"
    protect(registry := Registry(url), "in-value", "avro", algorithm="AES256_SIV")
    program = f"""if 1:
        import sys, cryptography.hazmat.primitives.ciphers.aead
        from wiretag import Avro, MessageContext, Registry, Serializer
        from wiretag.encryption import LocalKms
        write = Serializer(Registry({url!r}), Avro({customer("avro").text!r}), kms=LocalKms("s"))
        print(flush=True), input(), print(write({value()!r}, MessageContext("in")).hex())"""
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "env": ENVIRONMENT,
        "bufsize": 0,
    }
    processes = [subprocess.Popen([sys.executable, "-c", program], **options) for _ in range(16)]
    for each in processes:
        each.stdout.readline()
    for each in processes:
        each.stdin.write(b"\n")
    [message] = {each.communicate()[0] for each in processes}  # One key gives one ciphertext.
    assert Deserializer(registry, kms=LocalKms("s"))(bytes.fromhex(message.decode()), IN) == value()


# Readers that lack the fields, and forwarding


@every_format
@pytest.mark.parametrize("kms", [None, LocalKms("another")])
def test_a_reader_that_lacks_the_fields_needs_no_key_but_cannot_forward(registry, form, kms):
    protect(registry, "in-value", form)
    protect(registry, "out-value", form)
    event = Deserializer(registry, customer(form, 0), kms=kms).read(written(registry, form), IN)
    assert (event.value, event.unseen) == ({"id": 7}, ("email",))
    with pytest.raises(RuleError, match="its deserializer has no key"):
        Serializer(registry, customer(form, 0), kms=KMS).forward(event, OUT)


def test_nor_does_a_class_that_lacks_them_or_a_reader_of_another_type(registry):
    @dataclass
    class Customer:
        id: int

    protect(registry, "in-value", "avro")
    data = written(registry)
    assert Deserializer(registry, customer("avro"), into=Customer)(data, IN) == Customer(7)
    registry.register("out-value", customer("avro"), rules=[EncryptPayload(key=KEY)])
    for message, ctx in (data, IN), (written(registry, ctx=OUT), OUT):
        with pytest.raises(UnknownType):
            Deserializer(registry, record("Refund", id="long"))(message, ctx)


def test_a_reader_that_gets_the_field_in_any_way_needs_the_key(registry):
    protect(registry, "in-value", "avro")
    protect(registry, "out-value", "json")
    fields = [{"name": "contact", "type": "string", "aliases": ["email"]}]
    renamed = Avro({"type": "record", "name": "shop.Customer", "fields": fields})
    upgrades = {customer("avro"): lambda old: {"id": len(old["email"])}}
    open_object = JsonSchema({"type": "object", "properties": {"id": {"type": "integer"}}})
    for deserialize, data in [
        (Deserializer(registry, renamed), written(registry)),
        (Deserializer(registry, customer("avro", 0), upgrades=upgrades), written(registry)),
        (Deserializer(registry, open_object), written(registry, "json", ctx=OUT)),
    ]:
        with pytest.raises(RuleError, match="Pass kms="):
            deserialize(data, IN)


@every_format
@pytest.mark.parametrize("known", [0, 1])
def test_forward_encrypts_seen_and_unseen_fields_under_the_new_subjects_key(registry, form, known):
    protect(registry, "in-value", form, 2)
    protect(registry, "out-value", form, 2, algorithm="AES256_SIV")
    event = Deserializer(registry, customer(form, known), kms=KMS).read(
        written(registry, form, 2), IN
    )
    event.value["id"] = 8
    data = Serializer(registry, customer(form, known), kms=KMS).forward(event, OUT)
    assert data == Serializer(registry, customer(form, 2), kms=KMS)(value(2) | {"id": 8}, OUT)


@every_format
@pytest.mark.parametrize("kms", [None, KMS])
def test_forward_refuses_a_subject_that_has_no_rule(registry, form, kms):
    protect(registry, "in-value", form)
    event = Deserializer(registry, customer(form, 0), kms=KMS).read(written(registry, form), IN)
    relay = Serializer(registry, customer(form, 0), kms=kms)
    for _ in range(2):
        with pytest.raises(RuleError, match=r"no rule (of subject 'out-value'|encrypts)"):
            relay.forward(event, OUT)
    assert registry.subjects() == ["in-value"]


@pytest.mark.parametrize("rule", [RULE, EncryptPayload(key=KEY, name="hide")])
def test_no_serializer_can_ignore_an_encryption_rule(registry, rule):
    registry.register("in-value", schema := customer("avro"), rules=[rule])
    event = Deserializer(registry, schema, kms=KMS).read(written(registry), IN)
    for kms in None, KMS:
        serialize = Serializer(registry, schema, kms=kms, ignore_rules=["hide"])
        for write in partial(serialize, value()), partial(serialize.forward, event):
            with pytest.raises(RuleError, match="'hide' encrypts, and a writer cannot ignore"):
                write(IN)


@pytest.mark.parametrize("form", ["avro", "protobuf", "json"])
@pytest.mark.parametrize("way", ["plainly", "with an upgrade", "with another rule"])
def test_forward_refuses_ciphertext_that_was_read_as_it_is(registry, form, way):
    schema, options = customer(form), {}
    if form == "json":  # Ciphertext would break its maxLength.
        schema = JsonSchema(schema.text.replace("20", "200"))
    registry.register("in-value", schema, rules=[RULE])
    reader = schema
    if way == "with an upgrade":
        reader, options = record("Contact", email="string"), {"upgrades": {schema: contact}}
    elif way == "with another rule":
        registry.register("in-value", schema, rules=[EncryptPayload(key=KEY)])
    data = Serializer(registry, schema, kms=KMS)(value(), IN)
    event = Deserializer(registry, reader, kms=KMS, ignore_rules=["hide"], **options).read(data, IN)
    assert event.value["email"] != SECRET
    # It would be encrypted twice on the first topic, and pass for the value on the second.
    for ctx, kms in (IN, KMS), (OUT, None):
        with pytest.raises(RuleError, match="ignored the rule 'hide'"):
            Serializer(registry, reader, kms=kms).forward(event, ctx)
    assert registry.subjects() == ["in-value"]


def contact(customer):
    return {"email": customer["email"]}


def test_forward_refuses_a_rule_that_covers_less(registry):
    schema = customer("avro", 2, tagged=False)
    registry.register(
        "in-value", schema, rules=[RULE], tags={"**.email": ["PII"], "**.phone": ["PII"]}
    )
    registry.register("out-value", schema, rules=[RULE], tags={"**.email": ["PII"]})
    registry.register("whole-value", schema, rules=[EncryptPayload(key=KEY)])
    read, relay = (
        Deserializer(registry, schema, kms=KMS).read,
        Serializer(registry, schema, kms=KMS),
    )
    event, whole = read(relay(value(2), IN), IN), MessageContext("whole")
    with pytest.raises(RuleError, match="phone encrypted"):
        relay.forward(event, OUT)
    event = read(relay.forward(event, whole), whole)
    assert event.value == value(2)
    with pytest.raises(RuleError, match="the body encrypted"):
        relay.forward(event, IN)


def test_forward_after_an_upgrade_is_held_to_the_same(registry):
    protect(registry, "in-value", "avro")
    current, upgrades = record("Customer", contact="string"), {}
    upgrades[customer("avro")] = lambda old: {"contact": old["email"]}
    event = Deserializer(registry, current, upgrades=upgrades, kms=KMS).read(written(registry), IN)
    registry.register("out-value", current, rules=[replace(RULE, disabled=True)])
    with pytest.raises(RuleError, match="email encrypted"):
        Serializer(registry, current, kms=KMS).forward(event, OUT)


def test_a_transform_compresses_before_the_payload_is_encrypted(registry):
    class Deflate(Transform):
        def bind_body(self, context):
            return zlib.compress, zlib.decompress

    registry.register("in-value", customer("avro"), rules=[EncryptPayload(key=KEY)])
    options, given = {"kms": KMS, "transforms": [Deflate()]}, {"id": 1, "email": "a" * 1000}
    data = Serializer(registry, customer("avro"), **options)(given, IN)
    assert len(data) < 100
    assert Deserializer(registry, **options)(data, IN) == given


@pytest.mark.parametrize("form", versions.FORMATS)
def test_every_format_takes_tags_in_its_metadata(registry, form):
    old, new = versions.version(form, 1), versions.version(form, 2)
    for subject in "in-value", "out-value":
        registry.register(subject, new, rules=[RULE], tags={"**.currency": ["PII"]})
    order = versions.new_order(form) | {"currency": SECRET}
    data = Serializer(registry, new, kms=KMS)(order, IN)
    assert Deserializer(registry, old)(data, IN) == versions.old_order(form)
    event = Deserializer(registry, old, kms=KMS).read(data, IN)
    forwarded = Serializer(registry, old, kms=KMS).forward(event, OUT)
    assert SECRET.encode() not in data + forwarded
    assert Deserializer(registry, new, kms=KMS)(forwarded, OUT) == order


@pytest.mark.parametrize(
    ("encoding", "kind"),
    [("oer", "IA5String (SIZE(3))"), ("uper", "IA5String (SIZE(1..5))"), ("uper", "NumericString")],
)
def test_ciphertext_that_an_encoding_has_no_room_for_is_never_cut(registry, encoding, kind):
    text = f"M DEFINITIONS AUTOMATIC TAGS ::= BEGIN P ::= SEQUENCE {{ pin {kind} }} END"
    schema = Asn1(text, encoding=encoding)
    declare(registry, schema, {"tags": ["PII"]}, {"tags": {"P.pin": ["PII"]}})
    with pytest.raises(EncodeError, match="pin: "):
        Serializer(registry, schema, kms=KMS)({"pin": "123"}, IN)
