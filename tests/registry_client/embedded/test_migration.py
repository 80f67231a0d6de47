"""A file in format 1 moves to format 2 with its first key, and not before."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.registry_client.schemas import order
from wiretag import Registry, RegistryError
from wiretag.registry_client.embedded import database
from wiretag.serdes.key_store import Dek, Kek

KEK = Kek("k", "local-kms", "k")
DEK = Dek("k", "orders", 1, "AES256_GCM", b"wrapped")


@pytest.fixture
def old(url, path):
    """The dump is of a file that the first release wrote."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text())
    return Registry(url)


def contents(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], set(connection.iterdump())


def test_the_first_key_migrates_the_file_and_changes_nothing_else(old, path):
    _, before = contents(path)
    history = old.history("invoices")
    assert old.keys.add_kek(KEK, "orders")
    assert old.keys.add_dek(DEK)
    version, after = contents(path)
    assert version == 2
    assert before < after
    assert old.history("invoices") == history
    assert old.keys.dek("k", "orders", "AES256_GCM", 1).wrapped == b"wrapped"


def test_nothing_else_migrates_it(old, path):
    old.register("orders", order(4))
    assert old.keys.kek("k", "orders") is None
    assert old.keys.dek("k", "orders", "AES256_GCM", 1) is None
    with pytest.raises(RegistryError, match="no KEK"):
        old.keys.add_dek(DEK)
    old.set_mode("READONLY")
    before = contents(path)
    with pytest.raises(RegistryError, match="READONLY"):  # After the new tables were made.
        old.keys.add_kek(KEK, "orders")
    assert contents(path) == before
    assert before[0] == 1


def test_code_for_format_1_shares_a_new_file_until_it_has_a_key(url, monkeypatch):
    registry = Registry(url)
    registry.register("orders", order(1))
    monkeypatch.setattr(database, "FORMAT_VERSION", 1)
    assert registry.subjects() == ["orders"]
    registry.keys.add_kek(KEK, "orders")
    with pytest.raises(RegistryError, match="Upgrade wiretag"):
        registry.subjects()
