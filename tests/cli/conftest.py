from contextlib import closing

import pytest

from tests.cli.streams import OnKafka, OnRabbitMQ
from wiretag import Registry


@pytest.fixture
def registry_url(tmp_path):
    return f"sqlite:///{tmp_path}/schemas.db"


@pytest.fixture
def registry(registry_url):
    with Registry(registry_url) as opened:
        yield opened


@pytest.fixture
def on_kafka(kafka, registry_url):
    with closing(OnKafka(kafka, registry_url)) as streams:
        yield streams


@pytest.fixture
def on_rabbitmq(rabbitmq, registry_url):
    with closing(OnRabbitMQ(rabbitmq, registry_url)) as streams:
        yield streams


@pytest.fixture(params=["on_kafka", "on_rabbitmq"])
def broker(request):
    return request.getfixturevalue(request.param)
