"""An import may be registered under any subject."""

import pytest

from tests.registry_client.schemas import diamond, record
from tests.serdes.formats.protobuf.helpers import proto
from tests.services.faulty import forward, reply
from wiretag import Deserializer, JsonSchema, Protobuf, Registry, RegistryError, Serializer
from wiretag.registry_client.store import Reference, SchemaDocument

MONEY = record("Money", cents="long")
PAY = record("Pay", total="Money", imports=[MONEY])


def suffixed(name):
    return f"{name.lower()}-value"


@pytest.fixture
def theirs(served_registry):
    return Registry(served_registry.url, import_subjects=suffixed)


@pytest.fixture
def registry(served_registry):
    return Registry(served_registry.url)


def test_a_user_names_an_imports_subject():
    registry = Registry("memory://", import_subjects={"Money": "money-value"})
    schema_id = registry.register("invoices", diamond())
    assert registry.subjects() == ["Price", "Tax", "invoices", "money-value"]
    assert schema_id == Registry("memory://").register("invoices", diamond())
    changed = record("Pay", total="Money", imports=[record("Money", cents="string")])
    assert "'money-value'" in registry.verdict("pay", changed).messages[0]
    with pytest.raises(RegistryError, match="a dict or a function"):
        Registry("memory://", import_subjects="money-value")


def test_a_schema_is_found_whatever_the_subjects_of_its_imports(theirs, registry):
    schema_id = theirs.register("invoices", diamond())
    theirs.register("money-value", record("Money", cents="long", unit=("string", "")))
    subjects = registry.subjects()
    for same in (registry.version("invoices").schema, diamond()):
        assert registry.lookup("invoices", same).id == schema_id
        assert registry.verdict("invoices", same).compatible
        assert registry.register("invoices", same) == schema_id
        assert registry.accept("invoices", same, "consumers first") == schema_id
    assert registry.subjects() == subjects


def test_the_same_text_with_another_import_is_not_found(theirs, registry):
    theirs.register("pay", PAY)
    other = record("Pay", total="Money", imports=[record("Money", cents="int")])
    assert registry.lookup("pay", other) is None


def test_imports_that_have_swapped_names_are_not_found(theirs, registry):
    text, number = JsonSchema({"type": "string"}), JsonSchema({"type": "integer"})
    document = {"properties": {"a": {"$ref": "a.json"}, "b": {"$ref": "b.json"}}}
    held = JsonSchema(document, imports={"a.json": text, "b.json": number})
    swapped = JsonSchema(document, imports={"a.json": number, "b.json": text})
    theirs.register("s", held)
    assert registry.lookup("s", held).number == 1
    assert registry.lookup("s", swapped) is None


def test_an_avro_reference_may_have_any_name(served_registry, registry):
    registry.register("money-value", MONEY)
    references = (Reference("money.avsc", "money-value", 1),)
    schema_id = served_registry.store.register("pay", SchemaDocument("AVRO", PAY.text, references))
    assert registry.lookup("pay", PAY).id == schema_id


def test_forwarding_to_another_subject_keeps_the_subjects_of_the_imports(theirs, registry):
    event = Deserializer(registry).read(Serializer(theirs, PAY)({"total": {"cents": 1}}))
    Serializer(registry, PAY, subject="relayed").forward(event)
    assert registry.subjects() == ["Pay", "money-value", "relayed"]


LOCALIZED = proto(
    "google.type.LocalizedText title = 1;", more='import "google/type/localized_text.proto";'
)


def test_a_built_in_file_is_registered_only_where_the_registry_lacks_it(faulty):
    def without_that_file(handler):
        if b"google.type.LocalizedText" in handler.body and b"references" not in handler.body:
            return reply(422, {"error_code": 42201, "message": "Invalid schema"})(handler)
        return forward(handler)

    faulty.always, value = without_that_file, {"title": {"text": "Größe", "language_code": "de"}}
    registry, titled = Registry(faulty.url), Protobuf(LOCALIZED)
    data = Serializer(registry, titled, subject="s")(value)
    assert registry.subjects() == ["google/type/localized_text.proto", "s"]
    assert Serializer(registry, titled, subject="s", auto_register=False)(value) == data
    assert Deserializer(registry, titled)(data) == value == Deserializer(registry)(data)
    faulty.direct.register("plain", titled)
    assert not faulty.store.entry("plain", 1).document.references


def test_an_import_is_found_as_the_registry_reprints_it(faulty):
    money = 'syntax = "proto3"; package shop; message Money { int64 cents = 1; }'
    text = proto("Money total = 1;", more='import "money.proto";')
    order = Protobuf(text, imports={"money.proto": Protobuf(money)})
    schema_id = Registry(faulty.behind, import_subjects=suffixed).register("orders", order)

    def reprinting(handler):
        status, body = handler.answer()
        handler.send(status, body.replace(b"cents = 1", b"cents = 1 [deprecated = false]"))

    faulty.always = reprinting
    assert Registry(faulty.url).lookup("orders", order).id == schema_id
