import signal
import time

import pytest
from confluent_kafka.admin import AdminClient

from tests.cli.command import cells, record, rehearse, start
from wiretag import Registry


@pytest.fixture
def leftovers(kafka, rabbitmq):
    admin = AdminClient({"bootstrap.servers": kafka.bootstrap})

    def on_kafka():
        groups = [group.group_id for group in admin.list_consumer_groups().result().valid]
        return [*admin.list_topics(timeout=30).topics, *groups]

    def on_rabbitmq():
        return (rabbitmq.ctl("list_queues") + rabbitmq.ctl("list_exchanges")).split()

    listings = {"kafka": on_kafka, "amqp": on_rabbitmq}
    return lambda broker: [name for name in listings[broker]() if "wiretag-rehearsal" in name]


def test_a_break_on_both_brokers(kafka, rabbitmq, leftovers, tmp_path):
    paths = record(tmp_path / "a.avsc", n="int"), record(tmp_path / "b.avsc", n="long")
    done = rehearse(*paths, "--kafka", kafka.bootstrap, "--amqp", rabbitmq.url)
    assert (done.returncode, done.stderr) == (1, "")
    assert f"on Kafka at {kafka.bootstrap} and RabbitMQ at 127.0.0.1:{rabbitmq.port}" in done.stdout
    assert cells(done.stdout) == cells(rehearse(*paths).stdout)
    assert leftovers("kafka") == leftovers("amqp") == []


@pytest.mark.parametrize(
    ("broker", "stop"),
    [("kafka", signal.SIGINT), ("kafka", signal.SIGTERM), ("amqp", signal.SIGINT)],
)
def test_an_interrupted_run_leaves_nothing(kafka, rabbitmq, leftovers, tmp_path, broker, stop):
    place, url = {"kafka": kafka.bootstrap, "amqp": rabbitmq.url}[broker], f"sqlite:///{tmp_path}/r"
    with start("rehearse", f"--{broker}", place, "--registry", url, "--count", 20_000) as process:
        while not leftovers(broker):
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(stop)
        assert process.communicate() == ("", "")
    assert process.returncode == 130
    assert leftovers(broker) == []
    with Registry(url) as registry:
        assert registry.subjects() == []


def test_a_wrong_password_is_not_shown(rabbitmq):
    done = rehearse("--amqp", rabbitmq.url.replace(":guest@", ":hunter2@"))
    assert done.returncode == 2
    assert "ACCESS_REFUSED" in done.stderr
    assert "hunter2" not in done.stderr


def test_a_registry_that_deletes_only_for_good_is_left_as_it_was(foreign_registry):
    with Registry(foreign_registry.url) as registry:
        before = registry.subjects()
        done = rehearse("--registry", foreign_registry.url, "--count", 5)
        assert (done.returncode, done.stderr, registry.subjects()) == (0, "", before)
