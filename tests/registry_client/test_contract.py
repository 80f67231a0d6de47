"""What every kind of registry must do. Where Apicurio 2.3.1 differs, the test says how."""

import json
from contextlib import suppress
from uuid import UUID

import pytest

from tests.registry_client.schemas import diamond, order, record
from wiretag.encryption import EncryptPayload
from wiretag.registry_client import Code, Refused, Registry, Verdict
from wiretag.serdes.compatibility.checker import LEVELS, check
from wiretag.serdes.errors import IncompatibleSchema, RegistryError, SchemaError, UnknownSchema
from wiretag.serdes.formats.avro import Avro


@pytest.fixture(params=["memory", "sqlite", "served", "foreign"])
def kind(request):
    return request.param


@pytest.fixture
def url(kind, request, tmp_path):
    embedded = {"memory": "memory://", "sqlite": f"sqlite:///{tmp_path}/schemas.db"}
    return embedded.get(kind) or request.getfixturevalue(f"{kind}_registry").url


@pytest.fixture
def apicurio(url):
    return url.endswith("/apis/ccompat/v6")


@pytest.fixture
def registry(url, kind):
    with Registry(url) as registry:
        default = registry.compatibility() if kind == "foreign" else None
        if kind == "foreign":
            empty(registry)
        registry.set_compatibility("FULL_TRANSITIVE")
        yield registry
        if kind == "foreign":  # It serves the whole run.
            empty(registry)
            registry.set_compatibility(default)


@pytest.fixture
def importing(registry, apicurio):
    """Apicurio's compatibility check ignores references, so it fails any schema that has them."""
    if apicurio:
        with pytest.raises(SchemaError, match="not a defined name"):
            registry.register("invoices", diamond())
        empty(registry)
        registry.set_compatibility("NONE")


@pytest.fixture
def set_level(registry, apicurio):
    """On Apicurio a subject can be NONE only if the default is."""

    def set_level(level, subject):
        if apicurio and level == "NONE":
            assert refusal(registry.set_compatibility, level, subject) == Code.NOT_PERMITTED
            registry.set_compatibility(level)
        registry.set_compatibility(level, subject)

    return set_level


def empty(registry):
    """An import can go only after those that refer to it, so this takes several passes."""
    for _ in range(4):
        for subject in registry.subjects(deleted=True):
            for permanent in (False, True):
                with suppress(Refused):
                    registry.delete(subject, permanent=permanent)
    assert registry.subjects(deleted=True) == []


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
    assert refusal(registry.delete, "other", permanent=True) == Code.UNKNOWN_SUBJECT
    assert refusal(registry.version, "orders", 2) == Code.UNKNOWN_VERSION


@pytest.mark.parametrize("schema_id", [0, 7777, -1, 2**70, UUID(int=1)])
def test_an_unknown_id(registry, schema_id):
    with pytest.raises(UnknownSchema) as caught:
        registry.schema(schema_id)
    assert caught.value.schema_id == schema_id


def test_bad_arguments(registry):
    registry.register("orders", order(1))
    for number in (0, "first", 2**70):
        assert refusal(registry.version, "orders", number) == Code.BAD_VERSION
    for subject in ("", "a\0b", "\ud800", None, ["orders"], ":.other:orders"):
        assert refusal(registry.register, subject, order(1)) == Code.BAD_SUBJECT
        assert refusal(registry.version, subject) == Code.BAD_SUBJECT
    for schema_id in (str(registry.version("orders").id), 1.0, [1]):
        with pytest.raises(RegistryError, match="an int or a UUID"):
            registry.schema(schema_id)
    with pytest.raises(RegistryError, match="must be a Registry"):
        registry.copy_to("memory://")
    assert refusal(registry.set_compatibility, "NONE", "") == Code.BAD_SUBJECT
    assert refusal(registry.set_compatibility, "SIDEWAYS") == Code.BAD_LEVEL
    with pytest.raises(SchemaError, match="got str"):
        registry.register("orders", '"int"')


@pytest.mark.parametrize(
    "subject",
    ["a/b.proto", "it's; --", "50% ?#", "заказы", ".", "..", "../config", "a+b %2F", "a/versions"],
)
def test_a_subject_is_only_text(registry, subject):
    schema_id = registry.register(subject, order(1))
    assert registry.subjects() == [subject]
    assert registry.version(subject).id == registry.lookup(subject, order(1)).id == schema_id
    registry.set_compatibility("FULL", subject)
    assert [registry.compatibility(each) for each in (subject, None)] == ["FULL", "FULL_TRANSITIVE"]


def test_imports_are_registered_under_their_names_and_resolved(registry, importing):
    schema_id = registry.register("invoices", diamond())
    assert registry.subjects() == ["Money", "Price", "Tax", "invoices"]
    assert registry.schema(schema_id) == diamond()
    assert registry.lookup("invoices", diamond()).id == schema_id


def test_a_changed_import_is_a_new_version_and_the_old_one_keeps_its_own(
    registry, importing, apicurio
):
    versions = [record("Box", item="Order", imports=[order(n)]) for n in (1, 2)]
    if apicurio:  # It would answer with the first version's id, since the text is the same.
        registry.register("boxes", versions[0])
        with pytest.raises(SchemaError, match="with other imports"):
            registry.register("boxes", versions[1])
        assert registry.lookup("boxes", versions[1]) is None
        versions[1] = record("Box", item="Order", imports=[order(2)], doc="second")
    ids = [registry.register("boxes", each) for each in versions]
    assert [registry.schema(each) for each in ids] == versions
    assert numbers(registry, "boxes") == numbers(registry, "Order") == [1, 2]


def test_a_new_version_of_a_key_is_logged(registry, caplog):
    first, second = (record("Key", id="string", doc=doc) for doc in ("", "only a doc"))
    for schema, warned in [(first, False), (first, False), (second, True), (first, False)]:
        caplog.clear()
        registry.register("orders-value", schema)
        assert not caplog.messages
        registry.register("orders-key", schema)
        # A server in this process logs it too, from its own thread.
        ours = [each.message for each in caplog.records if each.threadName == "MainThread"]
        assert len(ours) == warned
        for warning in ours:
            [finding] = check(second, first, key=True).findings
            for part in ("'orders-key'", finding.rule.id, finding.detail, finding.rule.fix):
                assert part in warning


def test_ping_and_close(registry, url):
    with Registry(url) as other:
        other.ping()
    with pytest.raises(RegistryError, match="closed"):
        other.ping()


def test_contexts_are_apart(registry, url, kind):
    registry.register("a", order(1))
    assert registry.contexts() == ["."]
    with Registry(url, context=".staging") as staging:
        if kind == "foreign":  # It has none, and must not answer from the default one.
            with pytest.raises(RegistryError, match="no such route"):
                staging.schema(registry.version("a").id)
            return
        schema_id = staging.register("a", diamond())
        staging.set_compatibility("NONE")
        assert staging.schema(schema_id) == staging.version("a").schema == diamond()
        assert staging.subjects() == ["Money", "Price", "Tax", "a"]
        assert staging.contexts() == [".", ".staging"]
        assert [each.compatibility("a") for each in (staging, registry)] == [
            "NONE",
            "FULL_TRANSITIVE",
        ]
    assert registry.subjects() == ["a"]
    with pytest.raises(UnknownSchema):
        registry.schema(schema_id)


def test_a_read_only_registry_takes_no_new_version(registry, kind):
    assert registry.mode() == registry.mode("a") == "READWRITE"
    if kind == "foreign":  # It has no modes.
        assert refusal(registry.set_mode, "READONLY") == Code.NOT_PERMITTED
        return
    registry.set_mode("READONLY")
    try:
        assert registry.mode("a") == "READONLY"
        assert refusal(registry.register, "a", order(1)) == Code.NOT_PERMITTED
    finally:
        registry.set_mode("READWRITE")


def test_a_lost_id_is_restored(registry, kind):
    if kind == "foreign":  # It has no modes.
        assert refusal(registry.register, "a", order(1), id=7001) == Code.NOT_PERMITTED
        return
    with pytest.raises(UnknownSchema):
        registry.schema(7002)
    for _ in range(2):
        assert registry.register("a", order(2), id=7002) == 7002
        assert registry.register("a", diamond(), id=7001) == 7001
    assert [registry.schema(7001), registry.schema(7002)] == [diamond(), order(2)]
    assert [each.id for each in registry.history("a")] == [7002]
    for subject in ("a", "b"):
        assert refusal(registry.register, subject, order(3), id=7002) == Code.NOT_PERMITTED
    registry.register("a", order(3))
    registry.set_mode("READONLY")
    try:
        assert registry.mode("a") == registry.mode("b") == "READONLY"
        assert refusal(registry.register, "a", order(4), id=7004) == Code.NOT_PERMITTED
    finally:
        registry.set_mode("READWRITE")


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
def test_each_level(registry, set_level, level, change):
    (*history, new), refused_at = CHANGES[change]
    set_level(level, "a")
    for each in history:
        registry.register("a", each)
    verdict = registry.verdict("a", new)
    assert verdict.compatible == (level not in refused_at)
    assert len(registry.history("a")) == len(history)
    if level in refused_at:
        with pytest.raises(IncompatibleSchema):
            registry.register("a", new)
    else:
        registry.register("a", new)
        history.append(new)
    assert [version.schema for version in registry.history("a")] == history


def test_a_subjects_level_overrides_the_default(registry):
    registry.register("b", PLAIN)
    registry.set_compatibility("FULL", "a")
    registry.set_compatibility("FORWARD")
    levels = [registry.compatibility(each) for each in ("a", "b", "c", None)]
    assert levels == ["FULL", "FORWARD", "FORWARD", "FORWARD"]


def test_a_live_version_is_not_judged_again(registry, set_level):
    set_level("NONE", "a")
    ids = [registry.register("a", each) for each in (PLAIN, WITH_N)]
    registry.set_compatibility("FULL", "a")
    assert registry.verdict("a", PLAIN) == Verdict(True)
    assert registry.register("a", PLAIN) == ids[0]


def test_a_verdict_gives_reasons(registry, apicurio):
    assert registry.verdict("a", PLAIN) == Verdict(True)
    registry.register("a", PLAIN)
    verdict = registry.verdict("a", WITH_N)
    assert not verdict.compatible
    assert bool(verdict.messages) == (not apicurio)  # It gives none.


def test_a_verdict_covers_imports_that_are_not_yet_registered(registry):
    registry.register("Order", order(1))
    assert registry.verdict("boxes", record("Box", item="Order", imports=[order(2)])).compatible
    broken = record("Box", item="Order", imports=[record("Order", id="int")])
    assert not registry.verdict("boxes", broken).compatible
    registry.register("boxes", record("Box", item="int"))
    verdict = registry.verdict("boxes", record("Box", item="Order", imports=[order(2)]))
    assert not verdict.compatible
    assert "version 1 of 'boxes'" in verdict.messages[0]
    assert numbers(registry, "Order") == [1]


def test_a_format_that_the_registry_cannot_judge_is_judged_all_the_same(
    registry, set_level, monkeypatch
):
    monkeypatch.setattr(Avro, "registry_can_judge", False)
    first = registry.register("a", PLAIN)
    with pytest.raises(IncompatibleSchema) as caught:
        registry.register("a", WITH_N)
    assert caught.value.findings  # A registry's own refusal has only words.
    assert "version 1 of 'a'" in registry.verdict("a", WITH_N).messages[0]
    set_level("NONE", "a")
    registry.register("a", WITH_N)
    registry.set_compatibility("FULL", "a")
    assert registry.verdict("a", PLAIN).compatible
    assert registry.register("a", PLAIN) == first


@pytest.fixture
def soft_deletion(apicurio, request):
    reason = "Apicurio 2.3.1 deletes only for good; the last test here covers that"
    request.applymarker(pytest.mark.xfail(apicurio, reason=reason, strict=True))


def test_a_soft_deleted_version_is_unlisted_and_unjudged_but_readable(registry, soft_deletion):
    schema_id = registry.register("a", PLAIN)
    assert registry.delete("a", 1) == [1]
    assert (registry.subjects(), registry.subjects(deleted=True)) == ([], ["a"])
    assert registry.lookup("a", PLAIN) is None
    assert registry.schema(schema_id) == PLAIN
    registry.register("a", WITH_N)
    assert numbers(registry, "a") == [2]


def test_a_soft_deleted_schema_returns_with_its_id_and_a_new_number(registry, soft_deletion):
    schema_id = registry.register("a", PLAIN)
    registry.delete("a")
    assert registry.register("a", PLAIN) == schema_id
    assert numbers(registry, "a") == [2]


def test_a_version_is_deleted_softly_then_for_good(registry, soft_deletion):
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


def test_a_subject_is_deleted_softly_then_for_good_with_its_level(registry, soft_deletion):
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


def test_a_referenced_version_outlives_those_that_refer_to_it(registry, soft_deletion):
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


def test_only_a_permanent_deletion_makes_messages_unreadable(registry, url, apicurio):
    first, second = (registry.register("a", order(n)) for n in (1, 2))
    if apicurio:  # It would delete for good, so the client does not ask it to.
        assert refusal(registry.delete, "a", 2) == Code.NOT_PERMITTED
    else:
        registry.delete("a", 2)
    assert registry.schema(second) == order(2)
    assert registry.delete("a", "latest", permanent=True) == [2]
    assert registry.schema(first) == order(1)
    with pytest.raises(UnknownSchema):
        registry.schema(second)


@pytest.mark.parametrize("own_level", [None, "FULL"])
def test_one_version_is_accepted_and_the_level_stays(registry, apicurio, own_level):
    def counter(kind):
        return Avro({"type": "record", "name": "Count", "fields": [{"name": "n", "type": kind}]})

    registry.register("counts", counter("int"))
    if own_level:
        registry.set_compatibility(own_level, "counts")
    with pytest.raises(IncompatibleSchema):
        registry.accept("counts", counter("long"), "producers first")
    with pytest.raises(IncompatibleSchema):
        registry.register("counts", counter("long"))
    accepted = registry.accept("counts", counter("long"), "consumers first")
    assert registry.register("counts", counter("long")) == accepted
    with pytest.raises(IncompatibleSchema):
        registry.register("counts", counter("double"))
    assert registry.compatibility("counts") == (own_level or "FULL_TRANSITIVE")
    if not apicurio:  # It does not say whether a subject's level is its own.
        registry.set_compatibility("FORWARD")
        assert registry.compatibility("counts") == (own_level or "FORWARD")


def test_a_break_in_an_import_is_accepted_with_it():
    def bill(kind):
        money = Avro({"type": "record", "name": "Money", "fields": [{"name": "n", "type": kind}]})
        fields = [{"name": "total", "type": "Money"}]
        return Avro({"type": "record", "name": "Bill", "fields": fields}, imports=[money])

    with Registry("memory://") as registry:
        registry.register("bills", bill("int"))
        registry.accept("bills", bill("long"), "consumers first")
        assert [len(registry.history(each)) for each in ("Money", "bills")] == [2, 2]


def test_encryption_is_declared_or_refused_outright(registry, apicurio):
    rule = EncryptPayload(key="local-kms://contract")
    if apicurio:
        with pytest.raises(Refused, match="cannot keep encryption keys"):
            registry.register("orders", order(1), rules=[rule])
        assert registry.subjects() == []
    else:
        schema_id = registry.register("orders", order(1), rules=[rule])
        assert "ENCRYPT_PAYLOAD" in registry.registered(schema_id).rule_set
        assert registry.subjects_of(schema_id) == ["orders"]
