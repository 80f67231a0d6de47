import subprocess
import sys

import wiretag

HEAVY = {"aio_pika", "asyncio", "confluent_kafka", "httpx", "rich", "sqlite3", "ssl", "typer"}


def test_libraries_load_on_first_use():
    program = "from wiretag import Avro, Registry, Serializer; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "wiretag.serdes.avro" in loaded
    assert HEAVY.isdisjoint(loaded)


def test_every_public_name_exists():
    assert all(getattr(wiretag, name) is not None for name in wiretag.__all__)
    assert not hasattr(wiretag, "Pickle")
