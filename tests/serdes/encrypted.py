"""A customer with personal data, in every format that can tag it. Version 2 adds `phone`."""

from functools import cache

from wiretag import Avro, JsonSchema, MessagePack, Protobuf, Thrift
from wiretag.encryption import Encrypt, LocalKms

SECRET = "ada@example.com"
KEY = "local-kms://people"
PASSPHRASE = "a secret that only the tests know"
KMS = LocalKms(PASSPHRASE)
FORMATS = ["avro", "protobuf", "json", "msgpack", "thrift"]
ALGORITHMS = ["AES128_GCM", "AES256_GCM", "AES256_SIV"]
PERSONAL = {0: (), 1: ("email",), 2: ("email", "phone")}


@cache
def customer(form, number=1, tagged=True):
    """Version 0 has no personal data."""
    names, tags = PERSONAL[number], {"confluent:tags": ["PII"]} if tagged else {}
    if form == "avro":
        fields = [{"name": each, "type": "string", "default": "", **tags} for each in names]
        fields.insert(0, {"name": "id", "type": "long"})
        return Avro({"type": "record", "name": "shop.Customer", "fields": fields})
    if form == "protobuf":
        option = ' [(confluent.field_meta).tags = "PII"]' * tagged
        fields = "".join(f"string {each} = {n}{option};" for n, each in enumerate(names, 2))
        head = 'syntax = "proto3"; package shop; import "confluent/meta.proto";'
        return Protobuf(f"{head} message Customer {{ int64 id = 1; {fields} }}")
    if form == "thrift":
        fields = " ".join(f"{n}: string {each}" for n, each in enumerate(names, 2))
        return Thrift(f"namespace * shop struct Customer {{ 1: i64 id {fields} }}")
    text = {"type": "string", "maxLength": 20, "pattern": "^[^<]*$", **tags}
    properties = {"id": {"type": "integer"}, **dict.fromkeys(names, text)}
    document = {"title": "shop.Customer", "type": "object", "properties": properties}
    return (JsonSchema if form == "json" else MessagePack)(
        document | {"additionalProperties": False}
    )


def value(number=1):
    return {"id": 7, **dict.fromkeys(PERSONAL[number], SECRET)}


def protect(registry, subject, form, number=1, **options):
    """Thrift has no inline tags, so its go in the metadata."""
    tags = {f"shop.Customer.{each}": ["PII"] for each in PERSONAL[number]}
    return registry.register(
        subject,
        customer(form, number),
        rules=[Encrypt(tags=["PII"], key=KEY, name="hide", **options)],
        **{"tags": tags} if form == "thrift" else {},
    )
