import re
import subprocess
import sys
from pathlib import Path

import pytest

import wiretag

HEAVY = {"aio_pika", "asyncio", "confluent_kafka", "httpx2", "rich", "sqlite3", "ssl", "typer"}


@pytest.mark.parametrize(
    ("use", "needed"),
    [
        ("Serializer, Avro('int')", set()),
        ("Registry('memory://').ping()", {"sqlite3"}),
    ],
)
def test_libraries_load_on_first_use(use, needed):
    program = (
        f"from wiretag import Avro, Registry, Serializer; {use}; import sys; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert HEAVY.intersection(loaded) == needed


def test_every_public_name_exists():
    assert all(getattr(wiretag, name) is not None for name in wiretag.__all__)
    assert not hasattr(wiretag, "Pickle")


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("adapters", r"wiretag\.cli"), ("cli", "confluent_kafka|aio_pika|aiormq|pamqp")],
)
def test_brokers_clients_and_the_commands_stay_apart(folder, forbidden):
    files = list((Path(wiretag.__file__).parent / folder).resolve().rglob("*.py"))
    imports = re.compile(rf"^\s*(from|import) ({forbidden})", re.MULTILINE)
    assert files
    assert [each for each in files if imports.search(each.read_text())] == []
