"""Each row of docs/from-confluent.md, beside confluent-kafka's own serdes, on our server.

Confluent's client has registered each schema, with a reference whose subject is not its name.
Unless a row is about registering, neither side registers anything.
"""

import asyncio
import re
import ssl
from dataclasses import asdict, dataclass
from pathlib import Path

import confluent_kafka.schema_registry as confluent
import pytest
import trustme
from confluent_kafka.schema_registry import (
    AsyncSchemaRegistryClient,
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    SchemaRegistryError,
)
from confluent_kafka.schema_registry.avro import (
    AsyncAvroDeserializer,
    AsyncAvroSerializer,
    AvroDeserializer,
    AvroSerializer,
)
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext, SerializationError
from cryptography.hazmat.primitives import serialization as keys

import wiretag
from tests.registry_client.schemas import record
from tests.serdes.formats.protobuf.helpers import generated
from tests.services.faulty import FaultyRegistry, forward, hang, reply
from wiretag import (
    AsyncDeserializer,
    AsyncSerializer,
    Deserializer,
    EncodeError,
    JsonSchema,
    Protobuf,
    Registry,
    RegistryError,
    RegistryUnavailable,
    RuleError,
    SchemaError,
    Serializer,
)
from wiretag.encryption import Encrypt, LocalKms

PAGE = Path(__file__).parents[2] / "docs/from-confluent.md"
CTX = SerializationContext("pay", "value")
LOOK_UP = {"auto.register.schemas": False}
VALUE = {"total": {"cents": 1999}, "note": "größe"}
TESTED = set()


def row(name):
    """Marks the test of the row that starts with this name."""
    TESTED.add(name)
    return lambda test: test


def money_subject(*_):
    return "money-value"


class AvroPay:
    """One event type, as each library has it. `added` is for a later version."""

    money = record("Money", cents="long")
    reference = "Money"

    def __init__(self, client, added=False):
        self.client, self.value = client, VALUE
        self.ours = self.build(added)
        kind = self.ours.schema_type
        client.register_schema("money-value", Schema(self.money.text, kind))
        references = [SchemaReference(self.reference, "money-value", 1)]
        self.theirs = Schema(self.ours.text, kind, references)

    def build(self, added):
        more = {"added": ("int", 0)} if added else {}
        return record("Pay", total="Money", note="string", **more, imports=[self.money])

    def register(self, subject="pay-value"):
        return self.client.register_schema(subject, self.theirs)

    def serializer(self, conf=(), **options):
        return AvroSerializer(self.client, self.theirs, conf=LOOK_UP | dict(conf), **options)

    def deserializer(self, **options):
        return AvroDeserializer(self.client, self.theirs, **options)


class JsonPay(AvroPay):
    money = JsonSchema({"type": "object", "properties": {"cents": {"type": "integer"}}})
    reference = "money.json"

    def build(self, added):
        properties = {"total": {"$ref": "money.json"}, "note": {"type": "string"}}
        properties |= {"added": {"type": "integer"}} if added else {}
        document = {"title": "Pay", "properties": properties, "additionalProperties": False}
        return JsonSchema(document, imports={"money.json": self.money})

    def serializer(self, conf=()):
        return JSONSerializer(self.theirs, self.client, conf=LOOK_UP | dict(conf))

    def deserializer(self):
        return JSONDeserializer(self.theirs, schema_registry_client=self.client)


class ProtobufPay:
    MONEY = 'syntax = "proto3"; message Money { int64 cents = 1; }'
    PAY = """syntax = "proto3"; import "money.proto"; import "google/protobuf/empty.proto";
        message Pay { map<string, google.protobuf.Empty> tags = 3; NESTED
        Money total = 1; string note = 2; ADDED }"""

    def __init__(self, client, added=False, nested="message Part {}"):
        text = self.PAY.replace("ADDED", "int32 added = 4;" * added).replace("NESTED", nested)
        self.client, self.ours = client, generated(text, "Pay", ("money.proto", self.MONEY))
        self.value = self.ours(**VALUE)

    def register(self, subject="pay-value"):
        conf = {"auto.register.schemas": True, "subject.name.strategy": lambda *_: subject}
        return id_in(self.serializer(conf)(self.value, CTX))

    def serializer(self, conf=()):
        conf = LOOK_UP | {"reference.subject.name.strategy": money_subject} | dict(conf)
        return ProtobufSerializer(self.ours, self.client, conf)

    def deserializer(self):
        return ProtobufDeserializer(self.ours, None, self.client)


def id_in(data):
    return int.from_bytes(data[1:5])


@pytest.fixture
def client(served_registry):
    with SchemaRegistryClient({"url": served_registry.url}) as client:
        yield client


@pytest.fixture
def registry(served_registry):
    with Registry(served_registry.url) as registry:
        registry.set_compatibility("BACKWARD")
        yield registry


@pytest.fixture(params=[AvroPay, JsonPay, ProtobufPay])
def pay(request, client, registry):
    return request.param(client)


@pytest.fixture
def avro(client, registry):
    pay = AvroPay(client)
    pay.register()
    return pay


def assert_interchangeable(pay, registry, conf=(), **options):
    """Each reads what the other wrote, under one id, which is returned."""
    subjects = {name: len(registry.history(name)) for name in registry.subjects()}
    theirs = pay.serializer(conf)(pay.value, CTX)
    ours = Serializer(registry, pay.ours, auto_register=False, **options)(pay.value, CTX)
    assert ours[:5] == theirs[:5]
    assert Deserializer(registry, pay.ours)(theirs, CTX) == pay.value
    assert pay.deserializer()(ours, CTX) == pay.value
    assert {name: len(registry.history(name)) for name in registry.subjects()} == subjects
    return id_in(ours)


@row("Schema")
@row("AvroSerializer")
@row("AvroDeserializer")
@row("ProtobufSerializer")
@row("JSONSerializer")
def test_the_serdes_of_each_format(pay, registry):
    assert pay.register() == assert_interchangeable(pay, registry)


@row("SchemaRegistryClient")
def test_confluents_client_is_refused_with_what_to_pass(avro, client, served_registry):
    for given in (client, AsyncSchemaRegistryClient({"url": served_registry.url})):
        for serde in (Serializer, Deserializer, AsyncSerializer, AsyncDeserializer):
            with pytest.raises(RegistryError, match=r"Pass wiretag\.Registry\(url\)"):
                serde(given, avro.ours)
    for given, advice in [(client, "Pass wiretag"), ({"url": served_registry.url}, "not a dict")]:
        with pytest.raises(RegistryError, match=advice):
            Registry(given)


@row("await AsyncAvroSerializer")
def test_the_async_serdes(avro, registry, served_registry):
    async def exchange():
        async with AsyncSchemaRegistryClient({"url": served_registry.url}) as client:
            serialize = await AsyncAvroSerializer(client, avro.theirs, conf=LOOK_UP)
            deserialize = await AsyncAvroDeserializer(client)
            ours = await AsyncSerializer(registry, avro.ours, auto_register=False)(VALUE, CTX)
            assert await serialize(VALUE, CTX) == ours
            return await deserialize(ours, CTX), await AsyncDeserializer(registry)(ours, CTX)

    assert asyncio.run(exchange()) == (VALUE, VALUE)


@dataclass
class Money:
    cents: int


@dataclass
class Pay:
    total: Money
    note: str


@row("to_dict=")
def test_instances(avro, registry):
    def from_dict(fields, _):
        return Pay(Money(**fields["total"]), fields["note"])

    pay = Pay(Money(1999), "größe")
    data = avro.serializer(to_dict=lambda each, _: asdict(each))(pay, CTX)
    assert Serializer(registry, avro.ours, auto_register=False)(pay, CTX) == data
    assert Serializer(registry, Pay, use_latest=True)(pay, CTX) == data
    assert Deserializer(registry, avro.ours, into=Pay)(data, CTX) == pay
    assert avro.deserializer(from_dict=from_dict)(data, CTX) == pay


@row("return_record_name=True")
def test_the_names_of_records(client, registry):
    paid, lost = record("Paid", n="long"), record("Lost", n="long")
    for each in (paid, lost):
        client.register_schema(f"{each.name}-value", Schema(each.text, "AVRO"))
    references = [SchemaReference(name, f"{name}-value", 1) for name in ("Paid", "Lost")]
    holder = record("Holder", what=["Paid", "Lost"], imports=[paid, lost])
    theirs = Schema(holder.text, "AVRO", references)
    client.register_schema("pay-value", theirs)
    value = {"what": ("Lost", {"n": 1})}
    data = AvroSerializer(client, theirs, conf=LOOK_UP)(value, CTX)
    assert Serializer(registry, holder, auto_register=False)(value, CTX) == data
    assert AvroDeserializer(client, return_record_name=True)(data, CTX) == value
    event = Deserializer(registry).read(data, CTX)
    assert (event.name, event.value["what"].branch) == ("Holder", "Lost")


@row("auto.register.schemas")
def test_registering_or_not(pay, registry):
    with pytest.raises(SchemaRegistryError):
        pay.serializer()(pay.value, CTX)
    with pytest.raises(SchemaError, match="auto_register is off"):
        Serializer(registry, pay.ours, auto_register=False)(pay.value, CTX)
    theirs = pay.serializer({"auto.register.schemas": True})(pay.value, CTX)
    assert Serializer(registry, pay.ours)(pay.value, CTX)[:5] == theirs[:5]
    assert registry.subjects() == ["money-value", "pay-value"]


@row("subject.name.strategy")
@pytest.mark.parametrize(
    ("kind", "subject"), [("topic", "pay-value"), ("record", "Pay"), ("topic_record", "pay-Pay")]
)
def test_subject_strategies(pay, registry, kind, subject):
    function = getattr(confluent, f"{kind}_subject_name_strategy")
    schema_id = pay.register(subject)
    for conf, ours in [
        ({"subject.name.strategy": function}, function),
        ({"subject.name.strategy.type": kind.upper()}, getattr(wiretag, f"{kind}_subject")),
    ]:
        assert assert_interchangeable(pay, registry, conf, subject=ours) == schema_id


@row("normalize.schemas")
def test_both_ask_the_server_to_normalize(avro, served_registry):
    with FaultyRegistry(served_registry.url) as front:
        avro.client = SchemaRegistryClient({"url": front.url})
        assert_interchangeable(
            avro, Registry(front.url, normalize=True), {"normalize.schemas": True}
        )
    lookups = [each for each in front.requests if each.method == "POST"]
    assert len({each.port for each in lookups}) == 2
    assert all("normalize=true" in each.path.lower() for each in lookups)


@row("use.latest.version")
def test_the_latest_version(pay, client, registry):
    first, latest = pay.register(), type(pay)(client, added=True).register()
    conf = {"use.latest.version": True}
    assert assert_interchangeable(pay, registry, conf, use_latest=True) == latest != first
    schema = registry.version("pay-value").schema
    assert id_in(Serializer(registry, schema, auto_register=False)(pay.value, CTX)) == latest


@row("use.schema.id")
def test_a_chosen_id(pay, client, registry):
    chosen = type(pay)(client, added=True).register()
    registry.set_compatibility("NONE")
    assert pay.register() != chosen
    ours = Serializer(registry, registry.schema(chosen), auto_register=False)(pay.value, CTX)
    assert id_in(ours) == id_in(pay.serializer({"use.schema.id": chosen})(pay.value, CTX)) == chosen
    assert pay.deserializer()(ours, CTX) == pay.value


@row("schema.id.deserializer")
@row("schema.id.serializer")
def test_the_id_in_a_header(pay, registry):
    pay.register()
    theirs, ours = (SerializationContext("pay", "value", []) for _ in range(2))
    conf = {"schema.id.serializer": confluent.header_schema_id_serializer}
    body = pay.serializer(conf)(pay.value, theirs)
    assert Deserializer(registry, pay.ours)(body, theirs) == pay.value
    [(_, guid)] = theirs.headers
    assert Deserializer(registry, pay.ours)(guid + body, CTX) == pay.value
    body = Serializer(registry, pay.ours, auto_register=False, schema_id="header")(pay.value, ours)
    assert pay.deserializer()(body, ours) == pay.value


@row("validate")
@pytest.mark.parametrize(
    ("kind", "lax", "strict"),
    [(AvroPay, {}, {"validate.strict": True}), (JsonPay, {"validate": False}, {})],
)
def test_values_are_always_validated(client, registry, kind, lax, strict):
    pay, misspelt = kind(client), VALUE | {"noet": ""}
    assert pay.register() == id_in(pay.serializer(lax)(misspelt, CTX))
    with pytest.raises((SerializationError, ValueError)):
        pay.serializer(strict)(misspelt, CTX)
    with pytest.raises(EncodeError):
        Serializer(registry, pay.ours, auto_register=False)(misspelt, CTX)


@row("reference.subject.name.strategy")
@pytest.mark.parametrize("subjects", [{"money.proto": "money-value"}, money_subject])
def test_the_subject_of_a_reference(client, registry, served_registry, subjects):
    pay = ProtobufPay(client, nested="")
    schema_id = Registry(served_registry.url, import_subjects=subjects).register(
        "pay-value", pay.ours
    )
    assert registry.subjects() == ["money-value", "pay-value"]
    assert assert_interchangeable(pay, registry) == schema_id


@row("skip.known.types")
def test_a_version_that_refers_to_well_known_files(client, registry):
    pay = ProtobufPay(client)
    by_name = {"reference.subject.name.strategy": confluent.reference_subject_name_strategy}
    conf = by_name | {"skip.known.types": False}
    pay.serializer(conf | {"auto.register.schemas": True})(pay.value, CTX)
    assert "google/protobuf/empty.proto" in registry.subjects()
    assert_interchangeable(pay, registry, conf, use_latest=True)


@row("use.latest.with.metadata")
@pytest.mark.parametrize(
    "option", ["use.latest.with.metadata", "use.deprecated.format", "validation.rules.execution"]
)
def test_an_option_that_is_not_supported_is_not_ignored(registry, option):
    assert option in ProtobufSerializer._default_conf
    for keyword in (option, option.replace(".", "_")):
        with pytest.raises(TypeError):
            Serializer(registry, Protobuf(ProtobufPay.MONEY), **{keyword: True})


@row("Field and payload encryption")
def test_a_rule_runs_without_use_latest(avro, registry):
    rule = Encrypt(tags=["PII"], key="local-kms://pay")
    avro.register()
    registry.register("pay-value", avro.ours, rules=[rule], tags={"Pay.note": ["PII"]})
    data = Serializer(registry, avro.ours, kms=LocalKms("s"), auto_register=False)(VALUE, CTX)
    assert VALUE["note"].encode() not in data
    assert Deserializer(registry, kms=LocalKms("s"))(data, CTX) == VALUE


@row("Migration rules")
def test_a_rule_is_not_run(avro, client, registry):
    rule = {
        "name": "hide",
        "kind": "TRANSFORM",
        "mode": "WRITEREAD",
        "type": "CEL",
        "expr": "message",
    }
    ruled = Schema.from_dict(avro.theirs.to_dict() | {"ruleSet": {"domainRules": [rule]}})
    schema_id = client.register_schema("pay-value", ruled)
    for options in ({"auto_register": False}, {"use_latest": True}):
        with pytest.raises(RuleError, match="'hide'"):
            Serializer(registry, avro.ours, **options)(VALUE, CTX)
    data = Serializer(registry, avro.ours, use_latest=True, ignore_rules={"hide"})(VALUE, CTX)
    assert id_in(data) == schema_id
    with pytest.raises(RuleError, match="'hide'"):
        Deserializer(registry)(data, CTX)


@row("Migration rules")
def test_a_migration_is_a_function(avro, registry):
    upgrades = {avro.ours: lambda old: {"cents": old["total"]["cents"]}}
    deserialize = Deserializer(registry, record("Pay", cents="long"), upgrades=upgrades)
    assert deserialize(avro.serializer()(VALUE, CTX), CTX) == {"cents": 1999}


@pytest.fixture
def front(avro, served_registry):
    with FaultyRegistry(served_registry.url) as front:
        yield front


def assert_both_reach(avro, url, conf, **options):
    with SchemaRegistryClient({"url": url} | conf) as avro.client:
        assert_interchangeable(avro, Registry(url, **options))


def requiring(**headers):
    def fault(handler):
        has_all = all(handler.headers[key.replace("_", "-")] == headers[key] for key in headers)
        (forward if has_all else reply(401, {"error_code": 401, "message": "who?"}))(handler)

    return fault


@row("url")
def test_several_urls(avro, front):
    front.always = reply(503, {"error_code": 50301, "message": "down"})
    assert_both_reach(avro, f"{front.url},{front.behind}", {"max.retries": 0})
    assert Registry([front.url, front.behind]).version("pay-value").schema == avro.ours


@row("basic.auth.user.info")
def test_basic_authentication(avro, front):
    front.always = requiring(Authorization="Basic bWU6YTpi")
    assert_both_reach(avro, front.url, {"basic.auth.user.info": "me:a:b"}, basic_auth=("me", "a:b"))


@row("bearer.auth.*")
@pytest.mark.parametrize("token", ["t", lambda: "t"])
def test_a_bearer_token(avro, front, token):
    headers = {"target-sr-cluster": "lsrc-1", "Confluent-Identity-Pool-Id": "pool-1"}
    front.always = requiring(Authorization="Bearer t", **headers)
    conf = {
        "bearer.auth.credentials.source": "STATIC_TOKEN",
        "bearer.auth.token": "t",
        "bearer.auth.logical.cluster": "lsrc-1",
        "bearer.auth.identity.pool.id": "pool-1",
    }
    assert_both_reach(avro, front.url, conf, token=token, headers=headers)


@row("ssl.ca.location")
@row("ssl.certificate.location")
def test_mutual_tls(avro, served_registry, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    ca, cert, key = (str(tmp_path / name) for name in ("ca.pem", "cert.pem", "key.pem"))
    issued = authority.issue_cert("client.test")
    authority.cert_pem.write_to_path(ca)
    issued.cert_chain_pems[0].write_to_path(cert)
    private = keys.load_pem_private_key(issued.private_key_pem.bytes(), None)
    locked = keys.BestAvailableEncryption(b"secret")
    Path(key).write_bytes(
        private.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, locked)
    )
    conf = {"ssl.ca.location": ca, "ssl.certificate.location": cert, "ssl.key.location": key}
    conf |= {"ssl.key.password": "secret"}
    with FaultyRegistry(served_registry.url, tls) as front:
        files = {"ca_file": ca, "cert_file": cert, "key_file": key}
        assert_both_reach(avro, front.url, conf, **files, key_password="secret")


@row("timeout")
def test_retries_and_the_deadline(avro, front):
    down = reply(503, {"error_code": 50301, "message": "down"})
    with SchemaRegistryClient({"url": front.url, "max.retries": 1, "retries.wait.ms": 1}) as client:
        front.cue(down)
        schema_id = client.get_latest_version("pay-value").schema_id
    front.cue(down)
    assert Registry(front.url).version("pay-value").id == schema_id
    front.always = hang
    with pytest.raises(RegistryUnavailable):
        Registry(front.url, timeout=0.2).version("pay-value")


@row("cache.capacity")
@pytest.mark.parametrize(("capacity", "fetches"), [(1, 2), (10, 1)])
def test_the_capacity_of_the_cache(avro, client, front, monkeypatch, capacity, fetches):
    first, second = avro.register(), AvroPay(client, added=True).register()
    monkeypatch.setattr(wiretag.limits, "cache_entries", capacity)
    registry = Registry(front.url)
    for schema_id in (first, second, first):
        registry.schema(schema_id)
    assert front.paths.count(f"/schemas/ids/{first}") == fetches


def test_every_row_has_a_test():
    rows = re.findall(r"(?m)^\| `?([^|`,(]+?)[`,(]", PAGE.read_text("utf-8"))
    cells = re.findall(r"(?m)^\| (?!Confluent \|)", PAGE.read_text("utf-8"))
    assert (set(rows), len(rows)) == (TESTED, len(cells))
