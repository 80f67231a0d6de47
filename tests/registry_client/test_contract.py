"""What every kind of registry must do."""

import json

import pytest

from tests.registry_client.schemas import diamond, order, record
from wiretag.registry_client import Code, Refused, Registry
from wiretag.serdes.avro import Avro
from wiretag.serdes.compatibility import LEVELS
from wiretag.serdes.errors import IncompatibleSchema, SchemaError, UnknownSchema


@pytest.fixture(params=["memory", "sqlite"])
def registry(request, tmp_path):
    url = {"memory": "memory://", "sqlite": f"sqlite:///{tmp_path}/schemas.db"}[request.param]
    with Registry(url) as registry:
        registry.set_compatibility("FULL_TRANSITIVE")
        yield registry


def refusal(call, *arguments, **options):
    with pytest.raises(Refused) as caught:
        call(*arguments, **options)
    return caught.value.code


def numbers(registry, subject):
    return [version.number for version in registry.history(subject)]


def test_versions_come_back_by_id_number_and_content(registry):
    ids = [registry.register("orders", order(n)) for n in (1, 2)]
    first, second = registry.history("orders")
    assert (first.subject, first.number, first.id, first.schema) == ("orders", 1, ids[0], order(1))
    assert [registry.schema(each) for each in ids] == [order(1), order(2)]
    assert registry.version("orders") == registry.lookup("orders", order(2)) == second
    assert registry.version("orders", 1) == first


def test_the_same_schema_has_one_id_and_one_version_whatever_its_spacing(registry):
    spaced = Avro(json.dumps(json.loads(order(1).text), indent=3).replace("\n", "\r\n"))
    schema_id = registry.register("b", order(1))
    assert registry.register("b", spaced) == registry.register("a", spaced) == schema_id
    assert numbers(registry, "b") == [1]
    assert registry.subjects() == ["a", "b"]


def test_a_changed_doc_or_default_is_a_new_version(registry):
    versions = [record("A", n=("int", 0)), record("A", n=("int", 1))]
    versions.append(record("A", n=("int", 1), doc="counts"))
    assert len({registry.register("a", each) for each in versions}) == 3


def test_what_is_not_there(registry):
    registry.register("orders", order(1))
    assert registry.history("other") == []
    assert registry.lookup("other", order(1)) is None
    assert registry.lookup("orders", order(2)) is None
    assert registry.lookup("orders", diamond()) is None
    assert registry.subjects() == ["orders"]
    assert refusal(registry.version, "other") == Code.UNKNOWN_SUBJECT
    assert refusal(registry.delete, "other") == Code.UNKNOWN_SUBJECT
    assert refusal(registry.version, "orders", 2) == Code.UNKNOWN_VERSION


@pytest.mark.parametrize("schema_id", [0, 7777, -1, 2**70])
def test_an_unknown_id(registry, schema_id):
    with pytest.raises(UnknownSchema) as caught:
        registry.schema(schema_id)
    assert caught.value.schema_id == schema_id


def test_bad_arguments(registry):
    registry.register("orders", order(1))
    for number in (0, "first", 2**70):
        assert refusal(registry.version, "orders", number) == Code.BAD_VERSION
    for subject in ("", "a\0b", "\ud800", None):
        assert refusal(registry.register, subject, order(1)) == Code.BAD_SUBJECT
    assert refusal(registry.set_compatibility, "NONE", "") == Code.BAD_SUBJECT
    assert refusal(registry.set_compatibility, "SIDEWAYS") == Code.BAD_LEVEL
    with pytest.raises(SchemaError, match="not str"):
        registry.register("orders", '"int"')


@pytest.mark.parametrize("subject", ["a/b.proto", "it's; --", "50% ?#", "заказы"])
def test_a_subject_is_only_text(registry, subject):
    schema_id = registry.register(subject, order(1))
    assert registry.subjects() == [subject]
    assert registry.version(subject).id == schema_id


def test_imports_are_registered_under_their_names_and_resolved(registry):
    schema_id = registry.register("invoices", diamond())
    assert registry.subjects() == ["Money", "Price", "Tax", "invoices"]
    assert registry.schema(schema_id) == diamond()
    assert registry.lookup("invoices", diamond()).id == schema_id


def test_a_changed_import_is_a_new_version_and_the_old_one_keeps_its_own(registry):
    versions = [record("Box", item="Order", imports=[order(n)]) for n in (1, 2)]
    ids = [registry.register("boxes", each) for each in versions]
    assert [registry.schema(each) for each in ids] == versions
    assert numbers(registry, "boxes") == numbers(registry, "Order") == [1, 2]


PLAIN, WITH_N, DEFAULT_N = record("A"), record("A", n="int"), record("A", n=("int", 0))
CHANGES = {
    "safe": ([PLAIN, DEFAULT_N], set()),
    "adds a required field": (
        [PLAIN, WITH_N],
        {"BACKWARD", "BACKWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE"},
    ),
    "drops a required field": (
        [WITH_N, PLAIN],
        {"FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE"},
    ),
    "adds it in two steps": (
        [PLAIN, DEFAULT_N, WITH_N],
        {"BACKWARD_TRANSITIVE", "FULL_TRANSITIVE"},
    ),
    "drops it in two steps": (
        [WITH_N, DEFAULT_N, PLAIN],
        {"FORWARD_TRANSITIVE", "FULL_TRANSITIVE"},
    ),
}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("change", CHANGES)
def test_each_level(registry, level, change):
    (*history, new), refused_at = CHANGES[change]
    registry.set_compatibility(level, "a")
    for each in history:
        registry.register("a", each)
    if level in refused_at:
        with pytest.raises(IncompatibleSchema):
            registry.register("a", new)
    else:
        registry.register("a", new)
        history.append(new)
    assert [version.schema for version in registry.history("a")] == history


def test_a_subjects_level_overrides_the_default(registry):
    registry.set_compatibility("NONE", "a")
    registry.set_compatibility("FORWARD")
    assert [registry.compatibility(each) for each in ("a", "b", None)] == [
        "NONE",
        "FORWARD",
        "FORWARD",
    ]


def test_a_live_version_is_not_judged_again(registry):
    registry.set_compatibility("NONE", "a")
    ids = [registry.register("a", each) for each in (PLAIN, WITH_N)]
    registry.set_compatibility("FULL", "a")
    assert registry.register("a", PLAIN) == ids[0]


def test_a_soft_deleted_version_is_unlisted_and_unjudged_but_readable(registry):
    schema_id = registry.register("a", PLAIN)
    assert registry.delete("a", 1) == [1]
    assert registry.subjects() == []
    assert registry.lookup("a", PLAIN) is None
    assert registry.schema(schema_id) == PLAIN
    registry.register("a", WITH_N)
    assert numbers(registry, "a") == [2]


def test_a_soft_deleted_schema_returns_with_its_id_and_a_new_number(registry):
    schema_id = registry.register("a", PLAIN)
    registry.delete("a")
    assert registry.register("a", PLAIN) == schema_id
    assert numbers(registry, "a") == [2]


def test_a_version_is_deleted_softly_then_for_good(registry):
    ids = [registry.register("a", order(n)) for n in (1, 2, 3)]
    registry.register("b", order(2))
    assert refusal(registry.delete, "a", 3, permanent=True) == Code.VERSION_NOT_SOFT_DELETED
    assert registry.delete("a", "latest") + registry.delete("a", "latest") == [3, 2]
    assert refusal(registry.delete, "a", 3) == Code.VERSION_SOFT_DELETED
    assert registry.schema(ids[2]) == order(3)
    registry.delete("a", 2, permanent=True)
    registry.delete("a", 3, permanent=True)
    assert registry.schema(ids[1]) == order(2)
    with pytest.raises(UnknownSchema):
        registry.schema(ids[2])


def test_a_subject_is_deleted_softly_then_for_good_with_its_level(registry):
    registry.set_compatibility("NONE", "a")
    for n in (1, 2):
        registry.register("a", order(n))
    assert refusal(registry.delete, "a", permanent=True) == Code.SUBJECT_NOT_SOFT_DELETED
    assert registry.delete("a") == [1, 2]
    assert refusal(registry.delete, "a") == Code.SUBJECT_SOFT_DELETED
    assert registry.delete("a", permanent=True) == [1, 2]
    assert registry.compatibility("a") == "FULL_TRANSITIVE"
    registry.register("a", order(3))
    assert numbers(registry, "a") == [1]


def test_a_referenced_version_outlives_those_that_refer_to_it(registry):
    box = record("Box", item="Order", imports=[order(1)])
    schema_id = registry.register("boxes", box)
    registry.register("Order", order(2))
    assert refusal(registry.delete, "Order") == Code.STILL_REFERENCED
    assert numbers(registry, "Order") == [1, 2]
    registry.delete("boxes")
    registry.delete("Order")
    assert refusal(registry.delete, "Order", permanent=True) == Code.STILL_REFERENCED
    assert registry.schema(schema_id) == box
    registry.delete("boxes", permanent=True)
    assert registry.delete("Order", permanent=True) == [1, 2]
