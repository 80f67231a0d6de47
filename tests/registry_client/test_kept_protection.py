"""A registration cannot stop a field's encryption unless it says so."""

import pytest

from tests.serdes.encrypted import KEY, KMS, SECRET
from tests.serdes.support import record
from wiretag import (
    Avro,
    Deserializer,
    EncodeError,
    JsonSchema,
    MessageContext,
    MessagePack,
    Protobuf,
    Registry,
    RuleError,
    Serializer,
)
from wiretag.encryption import Encrypt, EncryptPayload

IN = MessageContext("in")
RULE = Encrypt(["PII"], key=KEY, name="hide")
TEXT = {"type": "string"}
TAGGED = TEXT | {"confluent:tags": ["PII"]}
OPTION = '[(confluent.field_meta).tags = "PII"]'
NUMBERS = {"card": 1, "email": 2, "contact": 3}


@pytest.fixture
def registry():
    return Registry("memory://", compatibility="NONE")


def an_object(**properties):
    return {"type": "object", "properties": properties}


def proto(text):
    return Protobuf(f'syntax = "proto3"; import "confluent/meta.proto"; {text}')


def customer(form, **fields):
    if form == "avro":
        listed = [{"name": name, "default": "", **each} for name, each in fields.items()]
        return Avro({"type": "record", "name": "Customer", "fields": listed})
    if form == "protobuf":
        listed = (f"string {n} = {NUMBERS[n]} {OPTION * (e == TAGGED)};" for n, e in fields.items())
        return proto(f"message Customer {{ {' '.join(listed)} }}")
    return (JsonSchema if form == "json" else MessagePack)(an_object(**fields))


@pytest.mark.parametrize("form", ["json", "msgpack", "avro", "protobuf"])
def test_a_field_that_may_be_an_encrypted_one_under_a_new_name_is_refused(registry, form):
    registry.register("in-value", customer(form, card=TAGGED, email=TAGGED), rules=[RULE])
    renamed, value = customer(form, card=TAGGED, contact=TEXT), {"card": "", "contact": SECRET}
    name = "$.contact" if form in ("json", "msgpack") else "Customer.contact"
    with pytest.raises(RuleError, match=r"encrypts email.*adds contact") as caught:
        Serializer(registry, renamed, kms=KMS)(value, IN)
    assert f"tags={{{name!r}: []}}" in str(caught.value)
    assert not registry.verdict("in-value", renamed).compatible
    assert len(registry.history("in-value")) == 1

    registry.register("in-value", renamed, tags={name: []})
    registry.register("in-value", renamed, rules=[RULE])
    assert SECRET.encode() in Serializer(registry, renamed, kms=KMS)(value, IN)


def test_so_is_one_whose_object_or_type_has_a_new_name(registry):
    old = an_object(buyer=an_object(email=TEXT), card=TAGGED) | {"title": "Sale"}
    registry.register("in-value", JsonSchema(old), rules=[RULE], tags={"$.buyer.email": ["PII"]})
    moved = JsonSchema(old | an_object(payers={"type": "array", "items": an_object(email=TEXT)}))
    with pytest.raises(RuleError, match=r"encrypts buyer\.email.*adds payers\[\]\.email"):
        registry.register("in-value", moved)
    with pytest.raises(RuleError, match="adds card"):
        registry.register("in-value", JsonSchema(an_object(card=TEXT) | {"title": "Order"}))
    registry.register("in-value", moved, tags={"$.payers.email": ["PII"]})
    data = Serializer(registry, moved, kms=KMS)({"payers": [{"email": SECRET}]}, IN)
    assert SECRET.encode() not in data


def test_so_is_one_whose_old_name_lives_on_in_another_branch(registry):
    def events(**signup):
        login = an_object(email=TAGGED, contact=TEXT) | {"title": "Login"}
        return JsonSchema({"anyOf": [an_object(**signup) | {"title": "Signup"}, login]})

    registry.register("in-value", events(email=TAGGED), rules=[RULE])
    with pytest.raises(RuleError, match=r"encrypts email.*adds contact"):
        registry.register("in-value", events(contact=TEXT))


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"note": TEXT, "contact": TAGGED}, {}),
        ({"note": TEXT}, {}),
        ({"note": TEXT, "count": {"type": "integer"}}, {}),
        ({"note": TEXT, "email": TAGGED, "contact": TEXT}, {}),
        ({"contact": TEXT}, {"rules": [EncryptPayload(key=KEY)]}),
        ({"contact": TEXT}, {"remove_rules": ["hide"]}),
    ],
)
def test_a_change_that_cannot_be_such_a_rename_is_taken(registry, fields, options):
    registry.register("in-value", customer("json", email=TAGGED, note=TEXT), rules=[RULE])
    registry.register("in-value", new := customer("json", **fields), **options)
    assert registry.version("in-value").schema == new


def test_a_type_that_is_used_twice_can_gain_an_encrypted_property(registry):
    def sale(**properties):
        uses = {name: {"$ref": "#/$defs/place"} for name in ("home", "shop")}
        return JsonSchema(an_object(**uses) | {"$defs": {"place": an_object(**properties)}})

    registry.register("in-value", old := sale(street=TAGGED), rules=[RULE])
    registry.register("in-value", sale(street=TAGGED, phone=TAGGED))
    serialize = Serializer(registry, old, kms=KMS)
    assert SECRET.encode() not in serialize({"shop": {"street": SECRET}}, IN)
    with pytest.raises(EncodeError, match=r"shop\.phone: another version encrypts"):
        serialize({"shop": {"phone": SECRET}}, IN)


def test_a_record_can_become_one_of_a_union(registry):
    def sale(email, *others):
        person = {"type": "record", "name": "Person", "fields": [{"name": "email", **email}]}
        return record("Sale", buyer=["null", person, *others])

    firm = {"type": "record", "name": "Firm", "fields": [{"name": "vat", "type": "long"}]}
    registry.register("in-value", sale(TAGGED), rules=[RULE])
    with pytest.raises(RuleError, match=r"shop\.Person\.email"):
        registry.register("in-value", sale(TEXT, firm))
    for schema in sale(TAGGED, firm), sale(TAGGED):
        data = Serializer(registry, schema, kms=KMS)({"buyer": {"email": SECRET}}, IN)
        assert SECRET.encode() not in data


def test_every_message_of_a_file_keeps_its_tags(registry):
    def file(option):
        first = f"message Signup {{ string email = 1 {OPTION}; }}"
        return proto(f"{first} message Payment {{ string card = 1 {option}; }}")

    registry.register("in-value", file(OPTION), rules=[RULE])
    with pytest.raises(RuleError, match=r"Payment\.card"):
        registry.register("in-value", file(""))
    registry.register("in-value", file(""), tags={"Payment.card": []})
    assert len(registry.history("in-value")) == 2


def test_a_tag_that_could_not_be_encrypted_can_be_taken_back(registry):
    def file(option):
        first = f"message Signup {{ string email = 1 {OPTION}; }}"
        return proto(f"{first} message Payment {{ int32 pin = 1 {option}; }}")

    registry.register("in-value", file(OPTION), rules=[RULE])
    registry.register("in-value", file(""))
    assert len(registry.history("in-value")) == 2


@pytest.mark.parametrize(
    "change",
    [{"tags": {"shop.Order.email": ["MAIL"]}}, {"rules": [Encrypt(["PCI"], key=KEY, name="hide")]}],
)
def test_replacing_a_tag_or_a_rule_does_not_stop_encryption(registry, change):
    order = record("Order", email="string", card="string")
    tags = {"shop.Order.email": ["PII"], "shop.Order.card": ["PCI"]}
    registry.register("in-value", order, rules=[RULE], tags=tags)
    with pytest.raises(RuleError, match="encrypts the field that is email"):
        registry.register("in-value", order, **change)
    registry.register("in-value", order, tags={"shop.Order.email": []})
    registry.register("in-value", order, **change)
    assert len(registry.history("in-value")) == 3


def test_a_rule_is_not_enabled_for_a_version_that_lacks_one_of_the_tags(registry):
    off = Encrypt(["PII"], key=KEY, name="hide", disabled=True)
    registry.register("in-value", customer("avro", card=TAGGED, email=TAGGED), rules=[off])
    with pytest.raises(RuleError, match="the field that is email"):
        registry.register("in-value", customer("avro", card=TAGGED, email=TEXT), rules=[RULE])


def test_untagging_a_field_says_nothing_of_its_namesake(registry):
    def sale(email):
        return JsonSchema(an_object(buyer=an_object(email=email), shop=an_object(email={**email})))

    registry.register("in-value", sale(TAGGED), rules=[RULE])
    with pytest.raises(RuleError, match=r"that is buyer\.email.*'\$\.buyer\.email'"):
        registry.register("in-value", sale(TEXT), tags={"$.shop.email": []})


def test_an_id_is_restored_to_an_encrypted_subject_only_with_a_word_on_its_rules(registry):
    old, value = customer("avro", email=TAGGED), {"email": SECRET}
    lost = registry.register("in-value", old, rules=[RULE])
    data = Serializer(registry, old, kms=KMS)(value, IN)
    registry.register("in-value", customer("avro", email=TAGGED, card=TAGGED))
    for permanent in False, True:
        registry.delete("in-value", 1, permanent=permanent)
    with pytest.raises(RuleError, match=r"remove_rules=\['hide'\]"):
        registry.register("in-value", old, id=17)
    registry.register("in-value", old, id=lost, rules=[RULE])
    assert Deserializer(registry, kms=KMS)(data, IN) == value
    registry.register("in-value", old, id=17, remove_rules=["hide"])
    assert registry.registered(17).rule_set is None
