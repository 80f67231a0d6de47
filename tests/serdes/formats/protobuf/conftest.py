from functools import partial

import pytest

from tests.serdes.formats.protobuf.helpers import Stream
from wiretag import limits


@pytest.fixture(params=["dicts", "classes"])
def stream(request):
    """Makes a `Stream`, whose reader gives dicts in one run and generated messages in the other."""
    return partial(Stream, classes=request.param == "classes")


@pytest.fixture
def limit(monkeypatch):
    return partial(monkeypatch.setattr, limits)
