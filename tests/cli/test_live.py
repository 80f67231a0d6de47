"""`readers` and `check --live`, against consumers that are really running."""

import json
import logging
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import pika
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, ConfigResource

from tests.cli.command import ENVIRONMENT, refuse, run, succeed
from tests.integration.streams import eventually
from tests.serdes.support import record
from wiretag import BrokerError, Deserializer, Serializer, WiretagError, live
from wiretag.adapters import kafka as on_kafka, rabbitmq as on_rabbitmq
from wiretag.adapters.readers import announcement

pytestmark = pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")

V1 = record("Order", id="long", coupon=("string", ""))
V2 = record("Order", id="long")


class Site:
    """A topic, or an exchange, with services that run on threads."""

    def __init__(self, registry, folder):
        self.registry, self.folder = registry, folder
        self.stack = ExitStack()

    def start(self, service, schema, group=None, **options):
        """Gives a function that stops the instance."""
        reader = Deserializer(self.registry, schema)
        consumer = self.consumer(group or service, reader, service=service, **options)
        thread = threading.Thread(target=consumer.run, args=[lambda event: None])
        consumer.__enter__()
        thread.start()

        def stop():
            consumer.stop()
            thread.join()
            consumer.close()

        stop.consumer = consumer
        self.stack.callback(stop)
        return stop

    def settle(self, **running):
        """Waits until so many instances of each service are known, and nothing is unknown."""

        def has_settled():
            census, found = self.readers(), {}
            for reader in census.readers:
                count = sum(each.state == "running" for each in reader.instances)
                found[reader.service] = found.get(reader.service, 0) + count
            return found == running and not census.unknown

        eventually(has_settled)

    def readers(self, **options):
        return live.readers(self.name, **self.connection, **options)

    def check(self, schema, **options):
        return live.check(schema, self.name, **self.connection, **options)

    def file(self, schema):
        path = self.folder / f"{schema.digest.hex()[:8]}.avsc"
        path.write_text(schema.text)
        return path


class KafkaSite(Site):
    def __init__(self, kafka, *more):
        super().__init__(*more)
        self.name = kafka.create_topic(partitions=2)
        self.config = {"bootstrap.servers": kafka.bootstrap}
        self.connection, self.options = {"kafka": self.config}, ["--kafka", kafka.bootstrap]

    def place(self, group):
        return f"{self.name}.{group}"

    def consumer(self, group, reader, **options):
        config = {"group.id": self.place(group), "heartbeat.interval.ms": 100}
        return on_kafka.EventConsumer(self.config | config, reader, topics=[self.name], **options)

    def publish(self, schema, value):
        with on_kafka.EventProducer(self.config, Serializer(self.registry, schema)) as producer:
            producer.publish(self.name, value)


class RabbitSite(Site):
    def __init__(self, rabbitmq, *more):
        super().__init__(*more)
        self.name, self.url = f"x-{uuid.uuid4().hex[:12]}", rabbitmq.url
        self.connection = {"amqp": self.url, "management": rabbitmq.management_url}
        self.options = ["--amqp", self.url, "--management", rabbitmq.management_url]
        with self.channel() as channel:
            channel.exchange_declare(self.name, "topic")

    @contextmanager
    def channel(self):
        with pika.BlockingConnection(pika.URLParameters(self.url)) as connection:
            yield connection.channel()

    def place(self, group):
        return f"{self.name}.{group}"

    def bind(self, group, key="order.#", exchange=None, **arguments):
        with self.channel() as channel:
            channel.queue_declare(self.place(group), durable=True, arguments=arguments)
            channel.queue_bind(self.place(group), exchange or self.name, key)
        return self.place(group)

    def consumer(self, group, reader, **options):
        return on_rabbitmq.BlockingEventConsumer(
            self.url, reader, queue=self.bind(group), **options
        )

    def publish(self, schema, value):
        writer = Serializer(self.registry, schema)
        with on_rabbitmq.BlockingEventProducer(self.url, writer, exchange=self.name) as producer:
            producer.publish("order.placed", value)


@pytest.fixture
def kafka_site(kafka, registry, tmp_path):
    with (site := KafkaSite(kafka, registry, tmp_path)).stack:
        yield site


@pytest.fixture
def rabbit_site(rabbitmq, registry, tmp_path):
    with (site := RabbitSite(rabbitmq, registry, tmp_path)).stack:
        yield site


@pytest.fixture(params=["kafka_site", "rabbit_site"])
def site(request):
    return request.getfixturevalue(request.param)


def test_a_field_can_be_removed_only_after_its_last_reader_is_upgraded(site):
    old = [site.start("billing", V1) for _ in range(2)]
    site.start("shipping", V2)
    site.settle(billing=2, shipping=1)
    site.publish(V1, {"id": 1, "coupon": "SPRING"})
    gate = ["check", site.file(V2), "--live", site.name, *site.options]

    done = run(*gate)
    assert done.returncode == 1
    assert "error: field-removed at coupon hurts billing (version " in done.stdout
    assert '"coupon": ""' in done.stdout
    assert done.stdout.endswith(f"Not compatible with the readers of {site.name}: billing.\n")
    listed = json.loads(
        succeed("readers", site.name, "--field=coupon", "--json", *site.options).stdout
    )
    assert [(e["service"], len(e["instances"])) for e in listed["readers"]] == [("billing", 2)]

    for number, stop in enumerate(old):
        site.start("billing", V2)
        site.settle(billing=3, shipping=1)
        assert [each.service for each in site.check(V2).findings] == ["billing"]
        if number == 0:
            shown = succeed("readers", site.name, *site.options).stdout
            assert "2 running" in shown
            assert "drops coupon" in shown
        stop()
        site.settle(billing=2, shipping=1)
        assert site.check(V2).compatible is (stop is old[-1])
    assert json.loads(succeed(*gate, "--json").stdout)["compatible"]
    assert site.readers(field="coupon").readers == ()


def test_a_stopped_service_still_counts(site):
    stop = site.start("nightly", V1)
    site.settle(nightly=1)
    stop()
    assert "hurts nightly (version" in str(report := site.check(V2))
    assert "1 stopped" in str(report)
    assert "Not seen: Whether a build with no service=" in str(report)
    assert site.check(V2, ignore=["nightly"])
    assert not site.check(V2, ignore=[site.place("nightly")])


def test_a_consumer_that_has_not_announced_itself_fails_the_check_until_it_is_excused(site):
    stop = site.start(None, V2, group="legacy")
    site.publish(V2, {"id": 1})
    eventually(lambda: stop.consumer.counts)
    stop()
    gate = ["check", site.file(V2), "--live", site.name, *site.options]
    done = run(*gate)
    assert done.returncode == 1
    assert f"--ignore {site.place('legacy')}" in done.stdout
    assert "Ignored" in succeed(*gate, "--ignore", site.place("legacy")).stdout


def test_one_instance_does_not_speak_for_the_rest_of_its_group(site):
    site.start("billing", V2)
    site.settle(billing=1)
    stop = site.start(None, V1, group="billing")
    eventually(lambda: [e.name for e in site.check(V2).unknown] == [site.place("billing")])
    stop()
    eventually(lambda: site.check(V2))


def test_a_consumer_announces_again_and_with_no_payload(site, monkeypatch):
    monkeypatch.setattr(announcement, "INTERVAL", 1.0)
    stop = site.start("billing", V1)
    site.settle(billing=1)
    site.publish(V1, {"id": 424242424242, "coupon": "SPRING"})
    eventually(lambda: stop.consumer.counts)
    handled = datetime.now(UTC)
    eventually(lambda: site.readers().readers[0].last_seen > handled)
    source = repr(site.readers().readers[0]._source)
    assert "coupon" in source
    assert "SPRING" not in source
    assert "424242424242" not in source
    done = succeed("check", site.file(V2), site.file(V2), "--live", site.name, *site.options)
    assert "warning: already-missing at coupon" in done.stdout


def test_a_killed_instance_does_not_stand_in_for_one_that_has_not_announced_itself(rabbit_site):
    site = rabbit_site
    program = (
        "import sys; from wiretag import *; from wiretag.adapters.rabbitmq import *\n"
        "reader = Deserializer(Registry('memory://'), Avro(sys.argv[3]))\n"
        "BlockingEventConsumer(sys.argv[1], reader, queue=sys.argv[2], service='billing').run(id)"
    )
    arguments = site.url, site.bind("billing"), V2.text
    with subprocess.Popen([sys.executable, "-c", program, *arguments], env=ENVIRONMENT) as process:
        try:
            site.settle(billing=1)
        finally:
            process.kill()
    site.start(None, V1, group="billing")
    assert [each.name for each in site.check(V2).unknown] == [site.place("billing")]


def test_a_misspelt_topic_does_not_pass(site):
    assert "nowhere" in refuse("check", site.file(V2), "--live", "nowhere", *site.options)


def test_the_topic_is_compacted(kafka_site):
    kafka_site.start("billing", V2)
    kafka_site.settle(billing=1)
    admin = AdminClient(kafka_site.config)
    [found] = admin.describe_configs([ConfigResource("topic", announcement.NAME)]).values()
    assert "compact" in found.result()["cleanup.policy"].value


def test_a_refused_announcement_is_logged_and_consuming_goes_on(rabbit_site, rabbitmq, caplog):
    user = rabbit_site.name
    rabbitmq.ctl("add_user", user, "s3cret")
    rabbitmq.ctl("set_permissions", user, "^x-", "^x-", "^x-")
    queue, url = (
        rabbit_site.bind("billing"),
        rabbit_site.url.replace("guest:guest", f"{user}:s3cret"),
    )
    rabbit_site.publish(V2, {"id": 1})
    reader = Deserializer(rabbit_site.registry, V2)
    with on_rabbitmq.BlockingEventConsumer(
        url, reader, queue=queue, service="billing", idle_timeout=1.5
    ) as consumer:
        assert [event.value for event in consumer] == [{"id": 1}]
    [warning] = [e for e in caplog.records if "was not announced" in e.getMessage()]
    assert warning.levelno == logging.WARNING
    assert "ACCESS_REFUSED" in warning.getMessage()
    assert "s3cret" not in caplog.text


def test_closing_does_not_wait_long_for_a_broker_that_is_away(registry):
    config = {"bootstrap.servers": "127.0.0.1:1", "group.id": "g", "log_level": 0}
    reader = Deserializer(registry, V2)
    with on_kafka.EventConsumer(config, reader, topics=["orders"], service="billing") as consumer:
        thread = consumer._kafka._announcer._thread
    assert thread.is_alive()  # It is still trying, and was not waited for.


@pytest.mark.parametrize("name", ["", "a/b", "a b", "x" * 101, 7])
def test_a_service_has_a_plain_name(registry, name):
    with pytest.raises(BrokerError, match="service= takes"):
        on_rabbitmq.BlockingEventConsumer(
            "amqp://", Deserializer(registry), queue="q", service=name
        )


def test_without_the_management_api_an_exchange_fails_until_that_is_excused(rabbit_site):
    site, own = rabbit_site, record(f"T{uuid.uuid4().hex}", id="long", note=("string", ""))
    site.start("billing", own)
    site.settle(billing=1)
    site.bind("legacy")
    without = record(own.name, id="long")
    report = live.check(without, site.name, amqp=site.url)
    assert [each.service for each in report.findings] == ["billing"]
    assert "Not seen: Which queues are bound" in str(report)
    gate = ["check", site.file(own), "--live", site.name, "--amqp", site.url]
    done = run(*gate)
    assert done.returncode == 1
    assert "Give --management URL" in done.stdout
    assert "hidden-queues" in [e.name for e in live.readers(site.name, amqp=site.url).unknown]
    assert "Ignored: hidden-queues" in succeed(*gate, "--ignore", "hidden-queues").stdout
    assert (report := live.check(own, site.place("billing"), amqp=site.url))
    assert report.not_seen == ()
    assert not live.check(own, site.place("legacy"), amqp=site.url)


def test_bindings_are_followed_through_exchanges_and_by_routing_key(rabbit_site):
    site = rabbit_site
    with site.channel() as channel:
        channel.exchange_declare(inner := site.place("inner"), "fanout")
        channel.exchange_bind(inner, site.name, "order.*")
    behind, refunds = site.bind("behind", exchange=inner), site.bind("refunds", "refund.#")
    assert {each.name for each in site.check(V2).unknown} == {behind, refunds}
    assert {e.name for e in site.check(V2, routing_keys=["order.paid"]).unknown} == {behind}
    with pytest.raises(WiretagError, match="no queue is bound"):
        site.check(V2, routing_keys=["ordre.paid"])
    wrong = site.connection["management"].replace("//", "//guest:wr0ng@")
    said = refuse("readers", site.name, "--amqp", site.url, "--management", wrong)
    assert "401" in said
    assert "wr0ng" not in said


def test_a_new_consumer_is_judged_against_what_the_topic_still_holds(kafka_site, registry_url):
    site, strict = kafka_site, record("Order", id="long", coupon="string")
    site.registry.register(f"{site.name}-value", V2)  # A version that nobody has written.
    site.publish(V1, {"id": 1})
    gate = ["check", site.file(strict), "--live", site.name, "--as-reader", *site.options]
    assert "Compatible with the messages" in succeed(*gate, "--registry", registry_url).stdout
    site.publish(V2, {"id": 2})
    done = run(*gate, "--registry", registry_url)
    assert done.returncode == 1
    assert "error: default-missing at coupon against schema id" in done.stdout

    (site.folder / "service.py").write_text(
        "from wiretag import Avro, Deserializer, Registry\n"
        f"old, new = Avro({V2.text!r}), Avro({strict.text!r})\n"
        f"reader = Deserializer(Registry({registry_url!r}), new, "
        "upgrades={old: lambda order: order | {'coupon': ''}})\n"
    )
    succeed("check", f"{site.folder}/service.py:reader", *gate[2:])


def test_a_message_with_no_schema_id_needs_a_fallback(kafka_site):
    site, producer = kafka_site, Producer(kafka_site.config)
    producer.produce(site.name, b'{"id": 1}')
    producer.produce(site.name, None, b"a tombstone")
    producer.flush()
    report = live.check_reader(Deserializer(site.registry, V2), site.name, kafka=site.config)
    assert [each.rule.id for each in report.findings] == ["writer-unknown"]
    reader = Deserializer(site.registry, V2, fallback=json.loads)
    assert live.check_reader(reader, site.name, kafka=site.config)


def test_a_stream_is_read_like_a_topic_and_another_queue_is_refused(rabbit_site):
    site = rabbit_site
    stream, queue = site.bind("stream", **{"x-queue-type": "stream"}), site.bind("classic")
    site.publish(V2, {"id": 1})
    reader = Deserializer(site.registry, record("Order", id="long", coupon="string"))
    report = live.check_reader(reader, stream, amqp=site.url)
    assert [each.rule.id for each in report.findings] == ["default-missing"]
    with pytest.raises(WiretagError, match="is not a stream"):
        live.check_reader(reader, queue, amqp=site.url)


def test_options_that_do_not_go_together_are_refused(tmp_path):
    (path := tmp_path / "order.avsc").write_text(V2.text)
    assert "need --live" in refuse("check", path, path, "--as-reader")
    assert "does not go with" in refuse("check", path, "--level", "FULL", "--live", "orders")
    assert "name one broker" in refuse("check", path, "--live", "orders")
