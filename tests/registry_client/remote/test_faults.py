"""The REST client against a server that misbehaves."""

import asyncio
import json
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from email.utils import formatdate
from random import Random
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

import pytest

from tests.registry_client.schemas import diamond, order, record
from tests.services.faulty import (
    FaultyRegistry,
    delay,
    disconnect,
    drip_body,
    drip_headers,
    flood,
    forward,
    hang,
    lose_answer,
    reply,
)
from wiretag import AsyncDeserializer, Avro, Deserializer, MessageContext, Registry, Serializer
from wiretag.registry_client import Code, Refused, schema_cache
from wiretag.registry_client.remote import failover
from wiretag.serdes.errors import (
    DecodeError,
    IncompatibleSchema,
    RegistryError,
    RegistryUnavailable,
    UnknownSchema,
)

SLACK = 10  # Seconds that a loaded machine may add. Each fault here would take far longer.


@pytest.fixture
def schema_id(faulty):
    return faulty.direct.register("orders", order(1))


@pytest.fixture
def registry(faulty):
    with Registry(faulty.url) as registry:
        yield registry


@contextmanager
def taking(least, most):
    start = time.monotonic()
    yield
    assert least <= time.monotonic() - start < most


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_have_connections_of_their_own(faulty, registry):
    ids = [faulty.direct.register(f"s{n}", order(n)) for n in range(41)]
    registry.schema(ids[40])
    forking = multiprocessing.get_context("fork")

    def child(numbers):
        right = all(registry.schema(ids[n]) == order(n) for n in numbers)
        registry.close()
        sys.exit(not right)

    children = [forking.Process(target=child, args=[range(n, 40, 4)]) for n in range(4)]
    for each in children:
        each.start()
    for each in children:
        each.join()
    assert [each.exitcode for each in children] == [0] * 4
    assert registry.schema(ids[0]) == order(0)
    first, *others, _ = faulty.requests
    assert len(others) == 40
    assert first.port not in {each.port for each in others}


def test_a_request_leaves_no_thread_ending_for_a_fork_to_meet(faulty):
    threads = []

    def token():
        threads.append(threading.current_thread())
        return "t"

    with Registry(faulty.url, token=token) as registry:
        registry.ping()
    threads[0].join(0.2)
    assert threads[0].is_alive()


def test_requests_share_a_connection(faulty, registry):
    registry.register("invoices", diamond())
    assert len({each.port for each in faulty.requests}) == 1


def test_32_threads_on_one_cold_id_make_one_request(faulty, registry, schema_id):
    faulty.cue(delay(0.3))
    start = threading.Barrier(32)

    def work(_):
        start.wait()
        return registry.schema(schema_id)

    with ThreadPoolExecutor(32) as pool:
        assert set(pool.map(work, range(32))) == {order(1)}
    assert faulty.paths == [f"/schemas/ids/{schema_id}"]


def test_100_tasks_on_one_cold_id_make_one_request(faulty, registry, schema_id):
    async def read_all(message):
        deserialize = AsyncDeserializer(registry)
        return await asyncio.gather(*(deserialize.read(message) for _ in range(100)))

    message = Serializer(Registry("memory://"), order(1))(order(1).sample(Random(0)))
    faulty.always = delay(0.2)
    assert {event.schema_id for event in asyncio.run(read_all(message))} == {schema_id}
    assert len(faulty.requests) == 1


def test_a_cut_listing_from_apicurio_is_refused(faulty):
    faulty.always = reply(200, [f"s{number}" for number in range(1000)])
    with pytest.raises(RegistryError, match="may have more"):
        Registry(f"{faulty.url}/apis/ccompat/v6").subjects()


def test_a_shared_reference_is_fetched_once(faulty, registry):
    assert registry.schema(faulty.direct.register("invoices", diamond())) == diamond()
    assert len(faulty.requests) == 4


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(forward, "no schema with that id"), (reply(200, {"schema": "{"}), "schema is unusable")],
)
def test_1000_messages_with_an_id_of_no_use_make_one_request(
    faulty, registry, monkeypatch, answer, reason
):
    monkeypatch.setattr(schema_cache, "FAILURE_SECONDS", 600)
    faulty.always, deserialize = answer, Deserializer(registry)
    for _ in range(1000):
        with pytest.raises(DecodeError, match=f"schema id 7: .*{reason}"):
            deserialize(b"\0\0\0\0\7\0")
    assert len(faulty.requests) == 1


def test_an_unknown_id_is_remembered_only_briefly(faulty, registry):
    schema_id = Registry("memory://").register("orders", order(1))
    with pytest.raises(UnknownSchema):
        registry.schema(schema_id)
    faulty.direct.register("orders", order(1))
    time.sleep(1.05)
    assert registry.schema(schema_id) == order(1)


def test_an_id_that_we_register_is_known_at_once(registry, monkeypatch):
    monkeypatch.setattr(schema_cache, "FAILURE_SECONDS", 600)
    with pytest.raises(UnknownSchema):
        registry.schema(Registry("memory://").register("orders", order(1)))
    assert registry.schema(registry.register("orders", order(1))) == order(1)


@pytest.mark.parametrize("fault", [hang, drip_headers, drip_body])
def test_a_server_that_never_finishes_meets_the_deadline(faulty, fault):
    faulty.always = fault
    with taking(0.3, SLACK), pytest.raises(RegistryUnavailable, match="timeout"):
        Registry(faulty.url, timeout=0.3).schema(1)


@pytest.mark.parametrize(
    "call",
    [
        lambda registry, schema_id: registry.schema(schema_id),
        lambda registry, _: registry.register("invoices", diamond()),
        lambda registry, _: registry.lookup("invoices", diamond()),
        lambda registry, _: registry.history("invoices"),
    ],
)
def test_the_deadline_is_on_the_whole_call(faulty, call):
    schema_id = faulty.direct.register("invoices", diamond())
    faulty.always = delay(0.15)
    with pytest.raises(RegistryUnavailable, match="timeout"):
        call(Registry(faulty.url, timeout=0.4), schema_id)


def test_the_deadline_covers_the_several_requests_that_set_a_level_on_apicurio(faulty):
    def slowly(handler):
        time.sleep(0.15)
        reply(200, {"compatibility": next(levels)})(handler)

    levels, faulty.always = iter(["NONE", "FULL", "NONE"]), slowly
    with pytest.raises(RegistryUnavailable, match="timeout"):
        Registry(f"{faulty.url}/apis/ccompat/v6", timeout=0.4).set_compatibility("NONE", "a")


def test_an_endless_answer_is_cut_off(faulty, registry):
    faulty.always = flood
    with pytest.raises(RegistryUnavailable, match="over 16,777,216 bytes"):
        registry.subjects()


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(faulty, registry, schema_id, as_date):
    with taking(1, SLACK):
        when = formatdate(time.time() + 2.01, usegmt=True) if as_date else 1
        faulty.cue(reply(429, Retry_After=when))
        assert registry.schema(schema_id) == order(1)
    assert len(faulty.requests) == 2


def test_retry_after_past_the_deadline_fails_at_once_and_binds_later_calls(faulty, registry):
    faulty.cue(reply(429, Retry_After=50))
    for _ in range(3):
        with taking(0, SLACK), pytest.raises(RegistryUnavailable, match=r"Retry-After|to wait"):
            registry.schema(1)
    assert len(faulty.requests) == 1


NOT_A_REGISTRY = {
    **{f"HTML {n}": reply(n, b"<html><h1>Oops</h1></html>") for n in (200, 400, 404, 502)},
    **{f"empty {n}": reply(n) for n in (200, 404, 429, 503)},
    "gateway's JSON": reply(404, {"message": "no Route matched"}),
    "wrong path": reply(404, {"error_code": 404, "message": "HTTP 404 Not Found"}),
    "registry's failure": reply(500, {"error_code": 50001, "message": "store"}),
    "other JSON": reply(200, {"status": "ok"}),
    "wrong types": reply(200, {"schema": 5, "id": "5", "compatibilityLevel": []}),
    "half a character": reply(
        200, {"schema": "{}", "references": [{"name": "a", "subject": ":.\ud800:a", "version": 1}]}
    ),
    "deep JSON": reply(200, b"[" * 100_000),
    "not UTF-8": reply(200, b'"\xff"'),
    "bad Retry-After": reply(503, Retry_After="soon"),
    "no answer": disconnect,
}


@pytest.mark.parametrize("fault", NOT_A_REGISTRY)
def test_what_is_not_a_registrys_answer_is_an_outage(faulty, registry, schema_id, fault):
    faulty.always = NOT_A_REGISTRY[fault]
    for call in (
        lambda: registry.schema(schema_id),
        lambda: registry.schema(UUID(int=1)),
        lambda: registry.register("orders", order(1)),
        lambda: registry.lookup("orders", order(1)),
        lambda: registry.history("orders"),
        registry.contexts,
        registry.compatibility,
        registry.mode,
        registry.ping,
    ):
        with pytest.raises(RegistryUnavailable):
            call()
    faulty.always = forward
    assert registry.schema(schema_id) == order(1)


def test_a_bare_400_for_one_request_is_no_outage(faulty, registry):
    faulty.always = lambda handler: (reply(400) if "%2E" in handler.path else forward)(handler)
    with pytest.raises(Refused, match="HTTP 400") as caught:
        registry.register("..", order(1))
    assert caught.value.code == Code.BAD_SUBJECT
    faulty.cue(reply(400))
    assert registry.register("orders", order(1)) == registry.version("orders").id


def test_a_failure_to_restore_an_id_leaves_the_mode_as_it_was(faulty, registry):
    faulty.always = lambda handler: (disconnect if handler.command == "POST" else forward)(handler)
    with pytest.raises(RegistryUnavailable):
        registry.register("orders", order(1), id=7)
    assert faulty.store.inherits_mode("orders")


def test_a_passing_fault_is_retried(faulty, registry, schema_id):
    faulty.cue(reply(502), disconnect, reply(404, b"<html>"))
    assert registry.schema(schema_id) == order(1)


def test_a_lost_answer_does_not_delete_two_versions(faulty, registry, schema_id):
    faulty.direct.register("orders", order(2))

    def lose_one_deletion(handler):
        if handler.command != "DELETE":
            return forward(handler)
        faulty.always = forward
        return lose_answer(handler)

    faulty.always = lose_one_deletion
    with pytest.raises(RegistryError, match="already soft-deleted"):
        registry.delete("orders", "latest")
    assert faulty.direct.version("orders").id == schema_id


def test_a_servers_words_stay_text(faulty, registry):
    faulty.cue(forward, reply(409, {"error_code": 409, "message": "\x1b[2Jno\r" + "x" * 100_000}))
    with pytest.raises(IncompatibleSchema) as caught:
        registry.register("orders", order(1))
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 10_000


def test_a_known_id_needs_no_request_even_on_a_new_topic(faulty, registry):
    serialize, deserialize = Serializer(registry, order(1)), Deserializer(registry)
    value = {"id": "a", "extra1": 1}
    message = serialize(value, MessageContext("old", "value"))
    deserialize(message, MessageContext("old", "value"))
    faulty.always = reply(503)
    faulty.requests.clear()
    assert serialize(value, MessageContext("old", "value")) == message
    for each in (deserialize, Deserializer(registry)):
        assert each(message, MessageContext("new", "value")) == value
    assert faulty.requests == []


def test_a_fetch_holds_up_no_other_id(faulty, registry, schema_id):
    cold = faulty.direct.register("orders", order(2))
    registry.schema(schema_id)
    arrived, release = threading.Event(), threading.Event()
    faulty.cue(lambda handler: (arrived.set(), release.wait(), forward(handler)))
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(registry.schema, 7)
        assert arrived.wait(60)
        assert [registry.schema(schema_id), registry.schema(cold)] == [order(1), order(2)]
        assert not stuck.done()
        release.set()


@pytest.mark.parametrize("fault", [hang, reply(503), reply(404, {}), reply(429, Retry_After=50)])
def test_the_next_url_takes_over_and_stays(faulty, dead_url, schema_id, fault):
    with FaultyRegistry(faulty.behind) as broken:
        broken.always = fault
        urls = [dead_url, broken.url, faulty.url]
        registry = Registry(urls, timeout=4)
        assert registry.schema(schema_id) == order(1)
        assert registry.subjects() == ["orders"]
        assert len(broken.requests) == 1


@pytest.mark.parametrize("by_guid", [False, True])
def test_a_replica_that_lags_does_not_make_an_id_unknown(faulty, dead_url, monkeypatch, by_guid):
    monkeypatch.setattr(failover, "OTHER_URL_SECONDS", SLACK)
    faulty.direct.register("invoices", diamond())
    entry = faulty.store.entry("invoices", 1)
    with FaultyRegistry() as lagging:
        registry = Registry([lagging.url, dead_url, faulty.url])
        assert registry.schema(entry.guid if by_guid else entry.id) == diamond()


def test_a_replica_that_hangs_holds_up_neither_an_unknown_id_nor_a_ping(faulty, monkeypatch):
    monkeypatch.setattr(failover, "OTHER_URL_SECONDS", 0.1)
    faulty.always = hang
    registry = Registry([faulty.behind, faulty.url], timeout=3600)
    registry.ping()
    assert faulty.requests == []
    with taking(0, SLACK), pytest.raises(UnknownSchema):
        registry.schema(7)


def test_a_lost_reference_is_named_and_is_no_fault_of_the_message(faulty, registry):
    references = [{"name": "Price", "subject": "prices", "version": 3}]
    faulty.cue(reply(200, {"schema": diamond().text, "references": references}))
    with pytest.raises(RegistryError, match="refers to version 3 of 'prices'"):
        Deserializer(registry)(b"\0\0\0\0\7\0")


def test_an_outage_names_each_url_and_its_fault(faulty, dead_url):
    faulty.always = reply(502)
    with pytest.raises(RegistryUnavailable, match=f"{dead_url}: .*refused.*{faulty.url}: HTTP 502"):
        Registry([dead_url, faulty.url]).ping()


@pytest.mark.parametrize("pages", [True, False])
def test_a_listing_is_complete_whether_or_not_the_server_pages(faulty, registry, pages):
    names = [f"s{n:02}" for n in range(25)]

    def listing(handler):
        offset = int(parse_qs(urlsplit(handler.path).query).get("offset", [0])[0])
        reply(200, names[offset : offset + 10] if pages else names)(handler)

    faulty.always = listing
    assert registry.subjects() == names
    assert len(faulty.requests) == (4 if pages else 2)


def test_a_guid_is_fetched_with_its_references_from_any_context(faulty, registry):
    Registry(faulty.url, context=".staging").register("invoices", diamond())
    faulty.direct.register("Money", record("Money", euros="string"))
    entry = faulty.store.within(".staging").entry("invoices", 1)
    assert registry.schema(entry.guid) == diamond()


def test_a_reference_into_another_context_keeps_its_own_references_there(faulty):
    Registry(f"{faulty.url}/contexts/.shared/").register("invoices", diamond())
    faulty.direct.register("Money", record("Money", euros="string"))
    price = diamond().imports["Price"]
    box = record("Box", price="Price", imports=[price])
    references = [{"name": "Price", "subject": ":.shared:Price", "version": 1}]

    def as_stored(handler):  # Our own server would name every reference's context.
        status, body = handler.answer()
        handler.send(status, body.replace(b":.shared:Money", b"Money"))

    faulty.cue(reply(200, {"schema": box.text, "references": references}), as_stored)
    assert Registry(faulty.url).schema(1) == box


def test_the_client_judges_what_the_registry_cannot(faulty, registry, schema_id, monkeypatch):
    monkeypatch.setattr(Avro, "registry_can_judge", False)
    faulty.direct.register("Order", order(1))
    broken = record("Order", id="int")
    for subject, schema in [("orders", broken), ("b", record("B", x="Order", imports=[broken]))]:
        with pytest.raises(IncompatibleSchema, match="version 1"):
            registry.register(subject, schema)
    assert {each.path for each in faulty.requests if each.method == "POST"} == {
        "/subjects/orders",
        "/subjects/Order",
    }


def test_a_producer_that_may_only_register_still_registers_a_key(faulty, registry):
    faulty.cue(*[reply(403, {"error_code": 40301, "message": "denied"})] * 2)
    assert registry.register("orders-key", order(1)) == faulty.direct.version("orders-key").id


@pytest.mark.parametrize(("normalize", "query"), [(False, ""), (True, "?normalize=true")])
def test_a_registration_is_a_look_for_rules_and_one_plain_request(faulty, normalize, query):
    bodies = []
    faulty.cue(forward, lambda handler: (bodies.append(json.loads(handler.body)), forward(handler)))
    registry = Registry(faulty.url, normalize=normalize)
    registry.register("a/b", order(1))
    registry.lookup("a/b", order(1))
    assert faulty.paths == [
        "/subjects/a%2Fb/versions/latest",
        f"/subjects/a%2Fb/versions{query}",
        f"/subjects/a%2Fb{query}",
    ]
    assert bodies == [{"schema": order(1).text, "schemaType": "AVRO"}]
