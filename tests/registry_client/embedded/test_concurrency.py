"""One store under threads, processes, fork and SIGKILL."""

import multiprocessing
import os
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest

from tests.registry_client.schemas import order, record
from tests.services.served import ServerProcess
from wiretag.registry_client import Registry
from wiretag.registry_client.embedded import EmbeddedStore
from wiretag.registry_client.embedded.tables import Tables
from wiretag.serdes.errors import IncompatibleSchema, RegistryUnavailable, UnknownSchema

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
forking = multiprocessing.get_context("fork")


def in_processes(count, work):
    """What `work(n)` returns or raises in each of `count` children that start together."""
    start, results = forking.Barrier(count), forking.Queue()

    def child(n):
        start.wait()
        try:
            results.put(work(n))
        except Exception as error:
            results.put(type(error).__name__)

    children = [forking.Process(target=child, args=[n], daemon=True) for n in range(count)]
    for each in children:
        each.start()
    found = [results.get(timeout=120) for _ in children]
    for each in children:
        each.join()
    return found


@pytest.fixture
def served_url(path):
    with ServerProcess(path) as server:
        yield server.url


@pytest.mark.parametrize("way", ["url", "served_url"])
def test_16_processes_register_the_same_50_schemas(request, way):
    url = request.getfixturevalue(way)

    def work(seed):
        registry = Registry(url, timeout=100)
        shuffled = Random(seed).sample(range(50), 50)
        return {n: registry.register("orders", order(n)) for n in shuffled}

    results = in_processes(16, work)
    history = Registry(url).history("orders")
    assert [version.number for version in history] == list(range(1, 51))
    ids = {version.schema: version.id for version in history}
    assert results == [{n: ids[order(n)] for n in range(50)}] * 16


def test_of_rival_versions_that_break_each_other_one_wins(url):
    kinds = ["int", "string", "boolean", "null"]
    results = in_processes(4, lambda n: Registry(url).register("a", record("A", x=kinds[n])))
    assert results.count(IncompatibleSchema.__name__) == 3
    assert len(Registry(url).history("a")) == 1


@pytest.mark.parametrize("earlier", [0, 2])
def test_sigkill_with_a_registration_half_written(url, path, earlier):
    ids = [Registry(url).register("a", order(n)) for n in range(earlier)]
    size = path.stat().st_size if earlier else 0
    big = record("Big", doc="x" * 500_000)

    def die_before_commit():
        add_version = Tables.add_version

        def add_and_die(tables, *arguments):
            tables._run("PRAGMA cache_size = 1")  # Makes uncommitted pages reach the file.
            add_version(tables, *arguments)
            os.kill(os.getpid(), signal.SIGKILL)

        Tables.add_version = add_and_die
        Registry(url).register("big", big)

    child = forking.Process(target=die_before_commit)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert path.stat().st_size > size
    registry = Registry(url)
    if earlier:
        assert registry.subjects() == ["a"]
        assert [version.id for version in registry.history("a")] == ids
    else:
        with pytest.raises(RegistryUnavailable):
            registry.subjects()
    assert registry.schema(registry.register("big", big)) == big


def test_sigkill_at_any_moment_loses_no_acknowledged_registration(url, path):
    def register_for_ever(subject, acknowledgements):
        registry = Registry(url, compatibility="NONE")
        for n in range(10**6):
            acknowledgements.send(registry.register(subject, order(n)))

    random = Random(1)
    for subject in "abcdefgh":
        received, sent = forking.Pipe(duplex=False)
        child = forking.Process(target=register_for_ever, args=[subject, sent], daemon=True)
        child.start()
        assert received.poll(60)
        time.sleep(random.uniform(0, 0.03))
        child.kill()
        child.join()
        acknowledged = []
        while received.poll():
            acknowledged.append(received.recv())
        stored = [version.id for version in Registry(url).history(subject)]
        assert acknowledged in (stored, stored[:-1])
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []


@pytest.mark.parametrize("in_memory", [False, True])
def test_fork_while_another_thread_is_registering(url, in_memory, monkeypatch):
    registry = Registry("memory://" if in_memory else url, timeout=10)
    first = registry.register("a", order(1))
    inside, add_version = threading.Event(), Tables.add_version

    def slowly(*arguments):
        inside.set()
        time.sleep(0.2)
        return add_version(*arguments)

    def work(n):
        return registry.schema(first) == order(1), registry.register("a", order(2))

    monkeypatch.setattr(Tables, "add_version", slowly)
    with ThreadPoolExecutor() as pool:
        second = pool.submit(registry.register, "a", order(2))
        assert inside.wait(60)
        assert in_processes(2, work) == [(True, second.result())] * 2
    assert len(registry.history("a")) == 2


@pytest.mark.parametrize("in_memory", [False, True])
def test_threads_share_one_registry(url, in_memory):
    registry = Registry("memory://" if in_memory else url)
    with ThreadPoolExecutor(8) as pool:
        read = pool.map(lambda n: registry.schema(registry.register("a", order(n % 10))), range(80))
        assert list(read) == [order(n % 10) for n in range(80)]
    assert len(registry.history("a")) == 10


@pytest.mark.parametrize("case", ["known id", "unknown id", "registration"])
def test_concurrent_misses_share_one_call(case, monkeypatch):
    registry = Registry("memory://")
    schema_id, new = registry.register("a", order(1)), order(2)

    def unknown():
        with pytest.raises(UnknownSchema):
            registry.schema(5)

    verb, call = {
        "known id": ("document", lambda: registry.schema(schema_id)),
        "unknown id": ("document", unknown),
        "registration": ("register", lambda: registry.register("a", new)),
    }[case]
    calls, original, start = [], getattr(EmbeddedStore, verb), threading.Barrier(32)

    def slowly(*arguments):
        calls.append(arguments)
        time.sleep(0.5)
        return original(*arguments)

    def work(_):
        start.wait()
        return call()

    monkeypatch.setattr(EmbeddedStore, verb, slowly)
    with ThreadPoolExecutor(32) as pool:
        assert len(set(pool.map(work, range(32)))) == 1
    assert len(calls) == 1
