"""Schemas kept in files, for a restart during an outage."""

import json
import multiprocessing
import shutil
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.registry_client.schemas import diamond, order
from tests.services.faulty import FaultyRegistry, forward, hang, reply
from wiretag import Avro, Deserializer, Registry, Serializer
from wiretag.registry_client.remote import cache_files, offline_cache
from wiretag.registry_client.remote.cache_files import CacheFiles
from wiretag.registry_client.schema_cache import SchemaKey
from wiretag.serdes.errors import RegistryError, RegistryUnavailable, UnknownSchema
from wiretag.serdes.schema_source import Registered

DOWN = reply(503)
UNKNOWN = reply(404, {"error_code": 40403, "message": "Schema not found"})


def holding(schema):
    """A registry in which every id is this schema's."""
    return reply(200, {"schema": schema.text})


def watching(registry):
    """An event that is set once the registry doubts its earlier answers."""
    told = threading.Event()
    registry.watch(told.set)
    return told


@pytest.fixture
def start(faulty, tmp_path, monkeypatch):
    """Starts a consumer's registry afresh, with the server behaving as told."""
    monkeypatch.setattr(offline_cache, "CONFIRM_SECONDS", 0.02)
    started = []

    def start(behaviour, url=faulty.url, **options):
        for each in started:
            each.close()
        faulty.always = behaviour
        started.append(Registry(url, cache_dir=tmp_path / "cache", **options))
        return started[-1]

    yield start
    for each in started:
        each.close()


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_a_consumer_restarts_during_an_outage(faulty, start, caplog):
    value = {"price": {"net": {"cents": 5}}, "tax": {"due": {"cents": 1}}}
    message = Serializer(faulty.direct, diamond())(value)
    Deserializer(start(forward))(message)
    deserialize = Deserializer(start(DOWN), diamond())
    deserialize.prepare()
    assert deserialize(message) == value
    assert "from cache_dir" in caplog.text
    with pytest.raises(RegistryUnavailable):
        deserialize(b"\0\0\0\0\7\0")


def test_a_guid_is_kept_too(faulty, start):
    faulty.direct.register("orders", order(1))
    guid = faulty.store.entry("orders", 1).guid
    start(forward).schema(guid)
    assert start(DOWN).schema(guid) == order(1)


def test_with_no_files_an_outage_still_fails_the_start(start):
    with pytest.raises(RegistryUnavailable):
        start(DOWN).ping()


def test_refused_credentials_are_not_an_outage(start):
    start(holding(order(1))).schema(1)
    registry = start(reply(401))
    for call in (registry.ping, lambda: registry.schema(1)):
        with pytest.raises(RegistryError, match="401"):
            call()


def test_a_reused_id_is_the_registrys_and_discredits_the_other_files(start):
    before = start(holding(order(1)))
    assert [before.schema(1), before.schema(2)] == [order(1)] * 2
    assert start(holding(order(2))).schema(1) == order(2)
    registry = start(DOWN)
    assert registry.schema(1) == order(2)
    with pytest.raises(RegistryUnavailable):
        registry.schema(2)


def test_an_id_that_the_registry_has_lost_is_unknown_and_leaves_the_files(start):
    start(holding(order(1))).schema(1)
    with pytest.raises(UnknownSchema):
        start(UNKNOWN).schema(1)
    with pytest.raises(RegistryUnavailable):
        start(DOWN).schema(1)


def test_an_outage_that_follows_half_an_answer_does_not_revive_the_old_schema(faulty, start):
    start(holding(order(1))).schema(1)
    references = [{"name": "Price", "subject": "Price", "version": 1}]
    faulty.cue(reply(200, {"schema": diamond().text, "references": references}))
    with pytest.raises(RegistryUnavailable):
        start(DOWN).schema(1)


@pytest.mark.parametrize("lost", [False, True])
def test_a_schema_from_the_files_gives_way_once_the_registry_is_back(faulty, start, lost):
    start(holding(order(1))).schema(1)
    registry = start(DOWN)
    told = watching(registry)
    assert registry.schema(1) == order(1)
    faulty.always = UNKNOWN if lost else holding(order(2))
    assert told.wait(60)
    if lost:
        with pytest.raises(UnknownSchema):
            registry.schema(1)
    else:
        assert registry.schema(1) == order(2)


def test_a_watcher_that_fails_leaves_no_borrowed_schema_unchecked(faulty, start, caplog):
    @dataclass
    class Unhashable:
        def fail(self):
            raise KeyError("a fault of the watcher's")

    before = start(holding(order(1)))
    assert before.schema(1) == before.schema(2)
    registry, watcher, told = start(DOWN), Unhashable(), threading.Semaphore(0)
    registry.watch(watcher.fail)
    registry.watch(lambda: told.release())
    assert registry.schema(1) == registry.schema(2) == order(1)
    faulty.always = UNKNOWN
    for _ in range(2):
        assert told.acquire(timeout=20)
    for schema_id in (1, 2):
        with pytest.raises(UnknownSchema):
            registry.schema(schema_id)
    assert "a fault of the watcher's" in caplog.text


def test_nothing_is_borrowed_that_no_thread_can_check(start, monkeypatch):
    def no_thread(work):
        raise RegistryUnavailable("cannot start a thread")

    start(holding(order(1))).schema(1)
    registry = start(DOWN)
    monkeypatch.setattr(offline_cache, "daemon_threads", SimpleNamespace(start=no_thread))
    for _ in range(2):
        with pytest.raises(RegistryUnavailable):
            registry.schema(1)


def test_a_deserializer_gives_up_a_schema_from_the_files_too(faulty, start):
    message = b"\0\0\0\0\1\2"
    assert Deserializer(start(holding(Avro("int"))))(message) == 1
    deserialize = Deserializer(start(DOWN))
    assert deserialize(message) == 1
    faulty.always = holding(Avro({"type": "enum", "name": "E", "symbols": ["A", "B"]}))
    deadline = time.monotonic() + 20
    while deserialize(message) == 1 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert deserialize(message) == "B"


def test_a_schema_that_the_registry_confirms_stays_and_is_not_asked_for_again(faulty, start):
    start(holding(order(1))).schema(1)
    registry = start(DOWN)
    told, borrowed = watching(registry), registry.schema(1)
    faulty.always = holding(order(1))
    while registry._schemas._confirming:
        time.sleep(0.01)
    faulty.requests.clear()
    assert registry.schema(1) == borrowed
    assert not told.is_set()
    assert faulty.requests == []


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_keep_a_schema_from_the_files(faulty, start):
    start(holding(order(1))).schema(1)
    registry = start(DOWN)
    told = watching(registry)
    registry.schema(1)
    forking = multiprocessing.get_context("fork")
    back = forking.Event()
    child = forking.Process(
        target=lambda: sys.exit(
            not (back.wait(60) and told.is_set() and registry.schema(1) == order(2))
        )
    )
    child.start()
    faulty.always = holding(order(2))
    back.set()
    child.join()
    assert child.exitcode == 0


def test_in_a_known_outage_a_saved_id_does_not_wait_out_the_timeout(faulty, start, monkeypatch):
    monkeypatch.setattr(offline_cache, "OUTAGE_TIMEOUT", 0.1)
    before = start(holding(order(1)))
    assert before.schema(1) == before.schema(2)
    registry = start(DOWN, timeout=3600)
    registry.schema(1)
    faulty.always = hang
    assert registry.schema(2) == order(1)


def test_each_registry_and_context_has_files_of_its_own(faulty, start):
    start(holding(order(1))).schema(1)
    with FaultyRegistry(faulty.behind) as other:
        other.always = DOWN
        for options in ({"url": other.url}, {"context": ".staging"}):
            with pytest.raises(RegistryUnavailable):
                start(DOWN, **options).schema(1)


def test_the_files_neither_hold_nor_depend_on_credentials(faulty, start, tmp_path):
    start(holding(order(1)), faulty.url.replace("://", "://me:hunter2@")).schema(1)
    [path] = files(tmp_path)
    assert "hunter2" not in f"{path}{path.read_text()}"
    assert start(DOWN, f"{faulty.url}/", token="new").schema(1) == order(1)


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[:-9],
    "altered": lambda data: data.replace(b"extra1", b"extra7"),
    "newer": lambda data: data.replace(b"cache 2", b"cache 3"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_a_miss_and_is_mended(start, tmp_path, damage):
    start(holding(order(1))).schema(1)
    [path] = files(tmp_path)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with pytest.raises(RegistryUnavailable):
        start(DOWN).schema(1)
    start(holding(order(1))).schema(1)
    assert start(DOWN).schema(1) == order(1)


def test_a_file_under_another_ids_name_is_a_miss(start, tmp_path):
    start(holding(order(1))).schema(1)
    [path] = files(tmp_path)
    path.rename(path.with_stem("2"))
    with pytest.raises(RegistryUnavailable):
        start(DOWN).schema(2)


def test_a_tilde_is_the_home_folder(faulty, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    faulty.always = holding(order(1))
    Registry(faulty.url, cache_dir="~/cache").schema(1)
    assert [path.parents[1] for path in files(tmp_path)] == [tmp_path / "home/cache"]


def test_a_folder_that_cannot_be_written_costs_only_a_warning(start, tmp_path, caplog):
    (tmp_path / "cache").touch()
    assert start(holding(order(1))).schema(1) == order(1)
    assert "cannot keep schema 1" in caplog.text


def test_a_reader_never_meets_half_a_file(tmp_path):
    cache, schema = CacheFiles(tmp_path, ["https://registry"], "."), Registered(diamond())
    cache.write(SchemaKey(1), schema)
    writer = threading.Thread(target=lambda: [cache.write(SchemaKey(1), schema) for _ in range(50)])
    writer.start()
    while writer.is_alive():
        assert cache.read(SchemaKey(1)) == schema
    assert len(files(tmp_path)) == 1


def test_format_1_always_opens(tmp_path):
    shutil.copytree(Path(__file__).with_name("cache_format_1"), tmp_path, dirs_exist_ok=True)
    cache = CacheFiles(tmp_path, ["https://registry:8081"], ".")
    assert (
        cache.read(SchemaKey(7)) == cache.read(SchemaKey(7, ("t-value",))) == Registered(diamond())
    )


def test_a_file_keeps_the_metadata_and_without_it_is_no_use_for_rules(tmp_path):
    files, key = CacheFiles(tmp_path, ["http://a"], "."), SchemaKey(7)

    def written_without_metadata(found):
        files.write(key, found)
        assert files.read(key) == found
        [path] = files.files()
        held = json.loads(path.read_bytes().partition(b"\n")[2])
        del held["metadata"]
        body = json.dumps(held).encode()
        path.write_bytes(cache_files._header(b"wiretag schema cache 2", path, body) + b"\n" + body)
        return files.read(key)

    assert written_without_metadata(Registered(order(1))) == Registered(order(1))
    assert written_without_metadata(Registered(order(1), "{}", metadata='{"tags": {}}')) is None
