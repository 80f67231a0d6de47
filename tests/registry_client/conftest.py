import pytest

from tests.services.faulty import FaultyRegistry
from wiretag.registry_client.remote import transport


@pytest.fixture
def faulty(monkeypatch):
    """With short pauses between retries."""
    monkeypatch.setattr(transport, "PAUSES", (0.002, 0.002, 0.002))
    with FaultyRegistry() as server:
        yield server
