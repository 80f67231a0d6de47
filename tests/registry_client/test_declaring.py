"""Declaring rules and tags, and taking them and their keys along in a copy."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.registry_client.schemas import record
from tests.services.faulty import forward, reply
from wiretag import Avro, IncompatibleSchema, JsonSchema, Protobuf, Registry, RuleError, SchemaError
from wiretag.conditions import Condition
from wiretag.encryption import Encrypt, EncryptPayload
from wiretag.registry_client import Refused
from wiretag.registry_client.declaring.declaration import RulesAndTags
from wiretag.registry_client.embedded import EmbeddedStore
from wiretag.registry_client.store import SchemaDocument
from wiretag.serdes.key_store import Dek, Kek

KEY, KEK_NAME = "local-kms://orders", "local-kms-orders"
ORDER = record("shop.Order", email="string", card="bytes", total="long")
LATER = record("shop.Order", email="string", card="bytes", total="long", phone=("string", ""))
PII = Encrypt(tags=["PII"], key=KEY)
PROTECTED = {"rules": [PII], "tags": {"shop.Order.email": ["PII"]}}


@pytest.fixture(params=["sqlite", "served"])
def registry(request, tmp_path):
    url = f"sqlite:///{tmp_path}/schemas.db"
    if request.param == "served":
        url = request.getfixturevalue("served_registry").url
    with Registry(url) as registry:
        yield registry


@pytest.fixture
def memory():
    return Registry("memory://")


def latest(registry, subject="s"):
    version = registry.version(subject)
    return RulesAndTags.parse(version.rule_set, version.metadata)


def test_a_declaration_is_stored_as_confluent_stores_it(registry):
    rule = Encrypt(["PII"], key=KEY, algorithm="AES256_SIV", expiry_days=30)
    schema_id = registry.register("s", ORDER, rules=[rule], tags={"**.email": "PII"})
    held = registry.registered(schema_id)
    params = {"encrypt.kek.name": KEK_NAME, "encrypt.kms.type": "local-kms"}
    params |= {"encrypt.kms.key.id": "orders", "encrypt.dek.algorithm": "AES256_SIV"}
    expected = {"name": "encrypt-PII", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT"}
    expected |= {"tags": ["PII"], "params": params | {"encrypt.dek.expiry.days": "30"}}
    assert json.loads(held.rule_set) == {"domainRules": [expected]}
    assert json.loads(held.metadata) == {"tags": {"**.email": ["PII"]}}
    assert registry.keys.kek(KEK_NAME, "s").uri == KEY


def test_declaring_again_or_registering_plainly_adds_no_version(registry):
    registry.register("s", ORDER)
    first = registry.register("s", ORDER, **PROTECTED)
    assert registry.register("s", ORDER, **PROTECTED) == first
    registry.register("s", ORDER)
    registry.register("s", LATER, tags={"shop.Order.phone": ["PII"]})
    assert registry.register("s", ORDER, **PROTECTED) == first  # Older code starts again.
    registry.register("s", LATER)
    assert [each.schema for each in registry.history("s")] == [ORDER, ORDER, LATER]
    assert (list(latest(registry).rules), len(latest(registry).tags)) == (["encrypt-PII"], 2)


def test_rules_are_added_replaced_and_removed_by_name(registry):
    registry.register("s", ORDER, **PROTECTED)
    registry.register("s", ORDER, rules=[EncryptPayload(kek_name=KEK_NAME)])
    registry.register("s", ORDER, rules=[])
    assert list(latest(registry).rules) == ["encrypt-PII", "encrypt-payload"]
    registry.register("s", ORDER, rules=[replace(PII, disabled=True)])
    assert latest(registry).rules["encrypt-PII"]["disabled"]
    for _ in range(2):
        names = ["encrypt-PII", "encrypt-payload"]
        registry.register("s", ORDER, remove_rules=names, tags={"shop.Order.email": []})
    registry.register("s", LATER)
    assert (latest(registry).rules, latest(registry).tags) == ({}, {})
    assert len(registry.history("s")) == 5
    with pytest.raises(RuleError, match="no rule 'encrypt-pii'"):
        registry.register("s", LATER, remove_rules="encrypt-pii")


def test_going_back_to_earlier_rules_makes_them_the_latest(registry):
    for turn in range(3):
        for _ in range(2):
            schema_id = registry.register("s", ORDER, **PROTECTED)
            assert list(latest(registry).rules) == ["encrypt-PII"]
            assert registry.registered(schema_id).rule_set == registry.version("s").rule_set
        registry.register("s", ORDER, remove_rules=["encrypt-PII"])
        assert not latest(registry).rules
        assert len(registry.history("s")) == 2 * turn + 2


@pytest.mark.parametrize("is_new", [False, True])
def test_a_declaration_does_not_undo_one_that_overtakes_it(registry, monkeypatch, is_new):
    def overtaken(*arguments):
        monkeypatch.undo()
        registry.register("s", ORDER, **PROTECTED)
        return registry._store.register(*arguments)

    if not is_new:
        registry.register("s", ORDER)
    monkeypatch.setattr(registry._store, "register", overtaken)
    registry.register("s", ORDER, rules=[Encrypt(["PCI"], key=KEY)], tags={"**.card": ["PCI"]})
    assert list(latest(registry).rules) == ["encrypt-PII", "encrypt-PCI"]
    assert latest(registry).tags == {"shop.Order.email": ["PII"], "**.card": ["PCI"]}
    # No version in between lacks the first rule, for a producer to pick up.
    assert all("encrypt-PII" in each.rule_set for each in registry.history("s")[not is_new :])


def test_a_declaration_is_checked_again_against_one_that_overtakes_it(registry, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        registry.register("s", ORDER, **PROTECTED)
        return registry._store.register(*arguments)

    monkeypatch.setattr(registry._store, "register", overtaken)
    with pytest.raises(RuleError, match="encrypts the field that is email"):
        registry.register("s", ORDER, tags={"shop.Order.email": ["MAIL"]})


def test_declarations_at_the_same_moment_all_hold(registry):
    schema = record("Wide", **{f"f{n}": "string" for n in range(8)})

    def declare(n):
        rule = Encrypt([f"T{n}"], key=KEY)
        registry.register("s", schema, rules=[rule], tags={f"Wide.f{n}": [f"T{n}"]})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(declare, range(8)))
    assert len(latest(registry).rules) == len(latest(registry).tags) == 8
    assert len(registry.history("s")) == 8


def test_a_removal_reaches_a_schema_that_was_only_registered_with_the_rule(registry):
    registry.register("s", ORDER, rules=[EncryptPayload(key=KEY)])
    for schema in LATER, ORDER:
        schema_id = registry.register("s", schema, remove_rules=["encrypt-payload"])
        assert not RulesAndTags.parse(*registry.registered(schema_id).declared).rules


def test_others_rules_and_properties_are_kept(memory):
    migration = {"name": "up", "type": "JSONATA", "kind": "TRANSFORM", "mode": "UPGRADE"}
    extras = json.dumps({"properties": {"owner": "a"}}), json.dumps({"migrationRules": [migration]})
    memory._store.register("s", SchemaDocument("AVRO", ORDER.text, (), *extras))
    memory.register("s", ORDER, **PROTECTED)
    assert latest(memory).rules["up"] == migration
    assert latest(memory).metadata["properties"] == {"owner": "a"}


def test_a_schema_with_imports_or_a_break_or_a_lost_id_can_be_declared(registry):
    buyer = record("Buyer", email="string")
    outer = record("Sale", buyer="Buyer", imports=[buyer])
    registry.register("s", outer)
    for _ in range(2):
        registry.register("s", outer, rules=[PII], tags={"Buyer.email": ["PII"]})
    assert [bool(each.rule_set) for each in registry.history("s")] == [False, True]
    assert not latest(registry, "Buyer").rules
    registry.register("t", record("shop.Order", email="string"))
    with pytest.raises(IncompatibleSchema):
        registry.register("t", ORDER, **PROTECTED)
    registry.accept("t", ORDER, "producers first", **PROTECTED)
    assert latest(registry, "t").rules
    registry.register("u", ORDER, id=17, **PROTECTED)
    assert registry.registered(17).rule_set == registry.version("t").rule_set


def test_tags_by_each_formats_names(memory):
    proto = Protobuf('syntax = "proto3"; package shop; message A { string email = 1; }')
    inner = {"type": "object", "properties": {"email": {"type": "string"}}}
    nested = JsonSchema({"type": "object", "properties": {"buyer": inner}})
    field = {"name": "email", "type": "string", "confluent:tags": ["PII"]}
    memory.register("p", proto, rules=[PII], tags={"shop.A.email": ["PII"]})
    memory.register("j", nested, rules=[PII], tags={"$.buyer.email": ["PII"]})
    memory.register("a", Avro({"type": "record", "name": "A", "fields": [field]}), rules=[PII])
    assert all(latest(memory, each).rules for each in "pja")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"rules": [PII]}, "no field has the tag 'PII'"),
        (PROTECTED | {"rules": [Encrypt(["PII", "PCI"], key=KEY)]}, "no field has the tag 'PCI'"),
        ({"tags": {"Order.email": ["PII"]}}, "nearest are: shop.Order.email"),
        ({"rules": [PII], "tags": {"shop.Order.*": ["PII"]}}, "'total', which cannot be"),
        ({"rules": [PII], "tags": {"**.email": ["PII"], "**.card": ["pii"]}}, "case matters"),
    ],
)
def test_what_would_leave_plaintext_is_refused_before_anything_is_stored(memory, keywords, message):
    with pytest.raises(SchemaError, match=message):
        memory.register("s", ORDER, **keywords)
    assert (memory.subjects(), memory.keys.kek(KEK_NAME, "s")) == ([], None)


def test_a_rule_for_the_same_data_must_replace_the_old_one(memory):
    memory.register("s", ORDER, **PROTECTED)
    both = {"rules": [Encrypt(["PII", "PCI"], key=KEY)], "tags": {"**.card": ["PCI"]}}
    with pytest.raises(RuleError, match="the same data twice"):
        memory.register("s", ORDER, **both)
    memory.register("s", ORDER, **both, remove_rules=["encrypt-PII"])
    assert list(latest(memory).rules) == ["encrypt-PCI-PII"]


def test_a_later_tag_is_held_to_the_inherited_rules(memory):
    memory.register("s", ORDER, **PROTECTED)
    with pytest.raises(SchemaError, match="'total', which cannot be"):
        memory.register("s", ORDER, tags={"**.total": ["PII"]})


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: [Encrypt([], key=KEY)], "needs a tag"),
        (lambda: [Encrypt(["PII"])], "give key="),
        (lambda: [Encrypt(["PII"], key="my-secret")], "a key is a URI(?!.*my-secret)"),
        (lambda: [EncryptPayload(key=KEY, algorithm="AES")], "unknown algorithm"),
        (lambda: [EncryptPayload(key=KEY, expiry_days=0.5)], "whole number"),
        (lambda: [EncryptPayload(key=KEY, name="a b")], "a rule's name"),
        (lambda: [EncryptPayload(key=KEY)] * 2, "named twice"),
        (lambda: [EncryptPayload(kek_name="unknown")], "no KEK 'unknown'"),
        (lambda: [EncryptPayload(key=KEY, kek_name="taken")], "another kek_name"),
        (lambda: [Condition("c", " ")], "needs a CEL expression"),
        (lambda: [{"type": "ENCRYPT"}], "a list of Encrypt"),
    ],
)
def test_a_wrong_rule_is_refused(memory, declare, message):
    memory.keys.add_kek(Kek("taken", "local-kms", "other"), "s")
    with pytest.raises(RuleError, match=message):
        memory.register("s", ORDER, rules=declare())
    assert not memory.subjects()


def test_a_condition_is_checked_and_goes_before_encryption(memory):
    pytest.importorskip("cel_expr_python", reason="the CEL engine has no wheel for this Python")
    memory.register("s", ORDER, **PROTECTED)
    with pytest.raises(RuleError, match="undefined field 'totl'"):
        memory.register("s", ORDER, rules=[Condition("positive", "message.totl > 0")])
    with pytest.raises(SchemaError, match="no field has the tag 'X'"):
        memory.register("s", ORDER, rules=[Condition("c", "true", tags=["X"])])
    rules = [Condition("a", "message.total > 0"), Condition("b", "true", tags="PII", on_read=True)]
    for _ in range(2):
        memory.register("s", ORDER, rules=[PII, *rules])
    assert [(each["type"], each["mode"]) for each in latest(memory).rules.values()] == [
        ("CEL", "WRITE"),
        ("CEL_FIELD", "WRITEREAD"),
        ("ENCRYPT", "WRITEREAD"),
    ]
    assert len(memory.history("s")) == 2


def dropping_rule_sets(handler):
    status, body, *rest = handler.answer()
    data = json.loads(body)
    if isinstance(data, dict):
        data.pop("ruleSet", None)
    handler.send(status, json.dumps(data).encode(), *rest)


def without_key_routes(handler):
    (reply(404, b"<html>") if "dek-registry" in handler.path else forward)(handler)


def test_a_registry_that_cannot_keep_rules_or_keys_is_refused(faulty):
    with Registry(faulty.url) as registry:
        faulty.always = without_key_routes
        with pytest.raises(Refused, match="cannot keep encryption keys"):
            registry.register("s", ORDER, **PROTECTED)
        assert not registry.subjects()
        faulty.always = dropping_rule_sets
        for _ in range(2):
            with pytest.raises(Refused, match="did not keep the rules"):
                registry.register("s", ORDER, **PROTECTED)


def test_declaring_needs_no_extra():
    code = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["cryptography", "boto3", "cel_expr_python"]))
        from wiretag import Avro, MissingExtra, Registry
        from wiretag.conditions import Condition
        from wiretag.encryption import AwsKms, EncryptPayload, LocalKms
        def declare(rule):
            Registry("memory://").register("s", Avro('"string"'), rules=[rule])
        declare(EncryptPayload(key="local-kms://k"))
        for call in (lambda: LocalKms("s"), AwsKms, lambda: declare(Condition("c", "true"))):
            try:
                call()
            except MissingExtra as error:
                print(str(error).split()[-1])
    """
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["wiretag[encryption]", "wiretag[aws]", "wiretag[cel]"]


DEK = Dek(KEK_NAME, "s", 1, "AES256_GCM", b"first")


@pytest.fixture
def source(memory):
    memory.register("s", ORDER, **PROTECTED)
    memory.keys.add_dek(DEK, deleted=True)
    memory.keys.add_dek(replace(DEK, version=2, wrapped=b"second"))
    memory.keys.add_dek(replace(DEK, algorithm="AES256_SIV", wrapped=b"siv"))
    memory.keys.add_kek(Kek("elsewhere", "local-kms", "eu"), "s")
    memory.keys.add_dek(replace(DEK, kek_name="elsewhere", subject=":.eu:s"))
    return memory


def test_a_copy_takes_its_contexts_keys_there_and_back(source, served_registry):
    back = Registry("memory://")
    with Registry(served_registry.url, context=".moved") as target:
        for _ in range(2):
            assert "all 3 data keys" in str(source.copy_to(target))
        target.copy_to(back)
    assert back.history("s") == source.history("s")
    assert back.keys.kek_names() == [KEK_NAME]
    assert back.keys.dek(KEK_NAME, "s", "AES256_GCM", 1) is None
    for place in [("AES256_GCM", 1), ("AES256_GCM", 2), ("AES256_SIV", 1)]:
        held = source.keys.dek(KEK_NAME, "s", *place, deleted=True)
        assert back.keys.dek(KEK_NAME, "s", *place, deleted=True) == held


@pytest.mark.parametrize("key_id", ["orders", "other"])
def test_a_copy_refuses_a_target_with_other_keys(source, key_id):
    target = Registry("memory://")
    target.keys.add_kek(Kek(KEK_NAME, "local-kms", key_id), "s")
    if key_id == "orders":
        target.keys.add_dek(replace(DEK, wrapped=b"its own"))
    with pytest.raises(Refused, match=r"nothing was copied.*is another key"):
        source.copy_to(target)
    assert not target.subjects()


def test_a_copy_refuses_a_target_that_cannot_keep_keys_or_rules(source, faulty):
    with Registry(faulty.url) as target:
        faulty.always = without_key_routes
        with pytest.raises(Refused, match=r"no version was copied.*cannot keep encryption keys"):
            source.copy_to(target)
        assert (target.subjects(), target.mode()) == ([], "READWRITE")
        faulty.always = dropping_rule_sets
        with pytest.raises(Refused, match=r"verification.*does not keep them"):
            source.copy_to(target)


def test_a_key_that_is_made_during_a_copy_fails_its_verification(source, monkeypatch):
    def restore(store, entry, restore=EmbeddedStore.restore):
        source.keys.add_dek(replace(DEK, version=3))
        restore(store, entry)

    monkeypatch.setattr(EmbeddedStore, "restore", restore)
    target = Registry("memory://")
    with pytest.raises(Refused, match="version 3 of the data key of 's' is missing"):
        source.copy_to(target)
    assert source.copy_to(target).data_keys == 4


def test_going_back_to_earlier_rules_reaches_every_schema(registry):
    other = replace(PII, key="local-kms://other")
    removal = {"remove_rules": ["encrypt-PII"]}
    registry.register("s", ORDER)
    ids = []
    for declared in PROTECTED, {"rules": [other]}, PROTECTED, removal:
        now = [registry.register("s", each, **declared) for each in (ORDER, LATER)]
        assert [registry.register("s", each, **declared) for each in (ORDER, LATER)] == now
        assert [each.id for each in registry.history("s")[-2:]] == now
        ids += now
    assert len(set(ids)) == 8
