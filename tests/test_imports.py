import subprocess
import sys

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
