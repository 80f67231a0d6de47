from functools import partial

import pytest

from tests.serdes.formats.json_schema.helpers import Stream
from wiretag import JsonSchema, MessagePack


@pytest.fixture(params=[JsonSchema, MessagePack])
def form(request):
    return request.param


@pytest.fixture
def stream(form):
    return partial(Stream, form)
