import socket
import threading

import pytest

from tests.services.faulty import FaultyRegistry
from tests.services.served import ServedRegistry
from wiretag.registry_client.remote import failover


@pytest.fixture
def faulty(monkeypatch):
    """With short pauses between retries."""
    monkeypatch.setattr(failover, "RETRY_DELAYS", (0.002, 0.002, 0.002))
    with FaultyRegistry() as server:
        yield server


@pytest.fixture
def served_registry():
    """Stopping takes uvicorn far longer than most tests take, so the next one does not wait."""
    server = ServedRegistry().__enter__()
    yield server
    threading.Thread(target=server.__exit__).start()


@pytest.fixture
def dead_url():
    """Refuses connections. The port is held, so that no other program can answer on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
