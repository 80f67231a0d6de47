"""The classes for code that has no event loop."""

import signal
import socket
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pika
import pytest

from tests.integration.queues import QUORUM, open_line, output_of, start_worker
from tests.integration.streams import TICK, eventually, in_event_loop, numbers
from tests.services.containers import HOST
from tests.services.link import Link
from wiretag import BrokerError, DeliveryError, Deserializer, Registry, Serializer
from wiretag.adapters import Retry
from wiretag.adapters.rabbitmq import BlockingEventConsumer, BlockingEventProducer

pytestmark = pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")


class Queue:
    registry = Registry("memory://")

    def __init__(self, rabbitmq, count=0, arguments=None):
        self.url, self.name = rabbitmq.url, f"q-{uuid.uuid4().hex}"
        with pika.BlockingConnection(pika.URLParameters(self.url)) as connection:
            connection.channel().queue_declare(self.name, durable=True, arguments=arguments)
        with self.producer() as producer:
            for n in range(count):
                producer.publish(self.name, {"n": n})

    def producer(self, url=None, **options):
        return BlockingEventProducer(url or self.url, Serializer(self.registry, TICK), **options)

    def consumer(self, url=None, **options):
        options = {"queue": self.name, "idle_timeout": 0.3, **options}
        return BlockingEventConsumer(url or self.url, Deserializer(self.registry, TICK), **options)

    def rest(self):
        with self.consumer() as consumer:
            return numbers(consumer)


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert "wiretag-rabbitmq" not in [each.name for each in threading.enumerate()]


def test_threads_share_a_producer_and_each_has_its_own_errors(rabbitmq):
    def publish(thread):
        for n in range(thread * 25, thread * 25 + 25):
            producer.publish(queue.name, {"n": n})
            if thread % 2:
                with pytest.raises(DeliveryError, match=f"nobody-{n}'"):
                    producer.publish(f"nobody-{n}", {"n": n})

    queue = Queue(rabbitmq)
    with Link(rabbitmq) as link:
        with queue.producer(link.url) as producer, ThreadPoolExecutor(8) as pool:
            list(pool.map(publish, range(8)))
        assert link.connections == 1
    assert sorted(queue.rest(), key=lambda n: n // 25) == list(range(200))
    with pytest.raises(DeliveryError, match="closed"):
        producer.publish(queue.name, {"n": 0})


def test_a_slow_handler_and_an_idle_producer_keep_their_connections(rabbitmq):
    def handle(event):
        producer.publish(onward.name, {"n": 1})
        time.sleep(4)  # The broker hangs up after three seconds of silence.
        producer.forward(onward.name, event)

    queue, onward = Queue(rabbitmq, 1), Queue(rabbitmq)
    with Link(rabbitmq) as link:
        url = f"{link.url}?heartbeat=1"
        with queue.producer(url) as producer, queue.consumer(url) as consumer:
            consumer.run(handle)
        assert link.connections == 2
    assert (queue.rest(), onward.rest()) == ([], [1, 0])


def test_a_relay_outlasts_a_lost_connection(rabbitmq):
    def handle(event):
        if event.value["n"] == 5 and link.connections == 2:
            link.cut()
            threading.Timer(0.3, link.mend).start()
        producer.forward(onward.name, event)

    queue, onward = Queue(rabbitmq, 20, QUORUM), Queue(rabbitmq)
    with (
        Link(rabbitmq) as link,
        queue.producer(link.url) as producer,
        queue.consumer(link.url) as consumer,
    ):
        consumer.run(handle)
        assert link.connections == 4
    assert (queue.rest(), list(dict.fromkeys(onward.rest()))) == ([], list(range(20)))


def test_a_publish_raises_in_an_outage_and_works_after_it(rabbitmq):
    queue = Queue(rabbitmq)
    with Link(rabbitmq) as link, queue.producer(link.url, timeout=2) as producer:
        for n, complaint in enumerate(["cannot connect", "has not confirmed a message in 2 s"]):
            link.cut()
            with pytest.raises(DeliveryError, match=complaint) as raised:
                producer.publish(queue.name, {"n": -1})
            assert raised.value.retriable
            link.mend()
            eventually(lambda n=n: link.connections == n * 2)
            producer.publish(queue.name, {"n": n})
        assert link.connections == 2
    assert queue.rest() == [0, 1]


def test_a_producer_closes_after_a_broker_that_never_answered():
    with (
        socket.create_server((HOST, 0)) as silent,
        BlockingEventProducer(f"amqp://{HOST}:{silent.getsockname()[1]}/", timeout=0.2) as producer,
        pytest.raises(TimeoutError),
    ):
        producer.publish_encoded("q", b"")


def test_both_close_during_an_outage(rabbitmq):
    queue = Queue(rabbitmq, 1)
    with (
        Link(rabbitmq) as link,
        queue.producer(link.url) as producer,
        queue.consumer(link.url, idle_timeout=None) as consumer,
    ):
        producer.publish(queue.name, {"n": 1})
        threading.Timer(0.5, consumer.stop).start()
        consumer.run(lambda _: link.cut())
    assert queue.rest() == [0, 1]


@pytest.mark.parametrize(
    ("right", "wrong"), [(":guest@", ":s3cret@"), ("/?", "/nowhere?")], ids=["password", "vhost"]
)
def test_a_refused_login_raises_without_another_try(rabbitmq, right, wrong, caplog):
    queue = Queue(rabbitmq)
    with Link(rabbitmq) as link:
        url = f"{link.url}?".replace(right, wrong)
        with queue.producer(url) as producer, pytest.raises(DeliveryError) as publishing:
            producer.publish(queue.name, {"n": 0})
        with pytest.raises(BrokerError) as consuming, queue.consumer(url):
            pass
        assert link.connections == 2
    assert not publishing.value.retriable
    assert "s3cret" not in f"{publishing.value} {consuming.value} {caplog.text}"


def test_a_missing_queue_or_dead_letter_raises_at_the_start(rabbitmq):
    queue = Queue(rabbitmq)
    for option in "queue", "dead_letter", "dead_letter_exchange":
        with pytest.raises(BrokerError, match="misspelt"), queue.consumer(**{option: "misspelt"}):
            pass


def test_a_consumer_that_failed_to_start_raises_again(rabbitmq):
    consumer = Queue(rabbitmq).consumer(queue="misspelt")
    for _ in range(2):
        with pytest.raises(BrokerError, match="misspelt"):
            consumer.run(print)
    consumer.close()


def test_dead_letters_may_go_through_an_exchange(rabbitmq):
    queue, dead = Queue(rabbitmq, 1), Queue(rabbitmq)
    with pika.BlockingConnection(pika.URLParameters(rabbitmq.url)) as connection:
        connection.channel().queue_bind(dead.name, "amq.topic", queue.name)
    with queue.producer(exchange="amq.topic") as producer:
        producer.publish(queue.name, {"n": 1})
    with queue.consumer(dead_letter_exchange="amq.topic") as consumer:
        for event in consumer:
            consumer.reject(event, "no")
    assert (queue.rest(), dead.rest()) == ([], [1, 0])


def test_workers_keep_the_order_of_a_key_through_retries(rabbitmq):
    def handle(event):
        n = event.value["n"]
        if n in (4, 5):
            together.wait()
        elif n == 7 or (n % 10 == 0 and n not in failed):
            failed.add(n)
            raise KeyError
        handled.append(n)

    queue, dead = Queue(rabbitmq, 60, QUORUM), Queue(rabbitmq)
    handled, failed, together = [], set(), threading.Barrier(2, timeout=10)
    with queue.consumer(dead_letter=dead.name) as consumer:
        consumer.run(handle, retry=Retry(delay=0.01), workers=4, key=lambda e: e.value["n"] % 4)
    expected = [n for key in range(4) for n in range(key, 60, 4) if n != 7]
    assert sorted(handled, key=lambda n: n % 4) == expected
    assert (queue.rest(), dead.rest()) == ([], [7])


@in_event_loop
async def test_a_producer_works_on_both_sides_of_a_fork(rabbitmq):
    async with open_line(rabbitmq, 1) as line:
        await line.drain()
        with Link(rabbitmq) as link:
            await output_of(await start_worker("forking", link.url, line.name))
            assert link.connections == 3
        assert await line.rest() == [0, 1, 2, 3]


@pytest.mark.parametrize("workers", ["1", "4"])
@in_event_loop
async def test_sigterm_lets_the_handlers_finish(rabbitmq, workers):
    async with open_line(rabbitmq, 30) as line:
        worker = await start_worker("slow", rabbitmq.url, line.name, workers)
        first = (await worker.stdout.readline()).decode()
        worker.send_signal(signal.SIGTERM)
        lines = [each.split() for each in (first, *await output_of(worker))]
        began, ended = ([int(n) for word, n in lines if word == w] for w in ("began", "ended"))
        assert sorted(began) == sorted(ended)
        assert len(ended) < 30
        assert sorted(ended + await line.rest()) == list(range(30))
