"""Each example runs as it is, and an old consumer reads what a new producer wrote."""

import asyncio
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from pathlib import Path

import aio_pika
import httpx2
import pytest

from tests.cli.command import ENVIRONMENT
from tests.integration.streams import eventually
from tests.services.containers import HOST, free_port
from wiretag import Avro, Deserializer, Registry
from wiretag.adapters.kafka import EventConsumer
from wiretag.adapters.rabbitmq import BlockingEventConsumer

EXAMPLES = Path(__file__).parents[2] / "examples"
SERVERS = {"fastapi_on_kafka", "flask_on_kafka", "flask_on_rabbitmq"}
SCRIPTS = {each.stem for each in EXAMPLES.glob("*.py")} - SERVERS - {"shop"}
AS_V1 = "{'id': 17, 'total': Decimal('19.99'), 'coupon': None}"
AS_V2 = "{'id': 17, 'total': Decimal('19.99'), 'coupon': 'WELCOME', 'currency': 'GBP'}"
EDITED_BY_V1 = {"id": 17, "total": Decimal("14.99"), "coupon": None, "currency": "GBP"}


@pytest.fixture
def environment(kafka, rabbitmq):
    return ENVIRONMENT | {"WIRETAG_KAFKA": kafka.bootstrap, "WIRETAG_AMQP": rabbitmq.url}


@pytest.mark.parametrize("name", sorted(SCRIPTS))
def test_example(request, name, environment, tmp_path):
    if name == "on_activemq":
        environment["WIRETAG_ACTIVEMQ"] = request.getfixturevalue("activemq").url
    command = [sys.executable, EXAMPLES / f"{name}.py"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=90
    )
    assert done.returncode == 0, done.stderr
    assert AS_V1 in done.stdout.splitlines()
    if name == "on_kafka":
        assert AS_V2 in done.stdout.splitlines()
    if name in ("with_grpc", "with_sqlalchemy"):  # Old code has edited it.
        assert str(EDITED_BY_V1) in done.stdout.splitlines()
    if name == "outbox":
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
            assert database.execute("SELECT * FROM outbox").fetchall() == []


class Site:
    """A web server's folder, with the registry that it shares with the test."""

    def __init__(self, folder, environment):
        self.port, self._folder = free_port(), folder
        registry = f"sqlite:///{folder}/schemas.db"
        self._environment = environment | {"WIRETAG_REGISTRY": registry}
        self.deserializer = Deserializer(Registry(registry), Avro.load(EXAMPLES / "order.v1.avsc"))
        self.http = httpx2.Client(
            base_url=f"http://{HOST}:{self.port}", timeout=30, trust_env=False
        )

    @contextmanager
    def serving(self, *command):
        """Ends with SIGTERM, which must be enough."""
        with open(self._folder / "out", "w") as out, open(self._folder / "log", "w") as log:
            server = subprocess.Popen(
                [sys.executable, "-m", *command],
                cwd=self._folder,
                env=self._environment,
                stdout=out,
                stderr=log,
            )
        try:
            with self.http:
                eventually(lambda: server.poll() is not None or self.status("/"), 60)
                yield
        finally:
            server.terminate()
            try:
                server.wait(20)
            finally:
                server.kill()
                print(self.log())
        assert server.returncode in (0, -signal.SIGTERM)  # uvicorn raises it again at the end.
        assert "Traceback" not in self.log()

    def status(self, path):
        with suppress(httpx2.ConnectError):
            return self.http.get(path).status_code

    def order(self, numbers):
        def post(n):
            order = {"id": n % 3, "total": f"{n}.99", "currency": "GBP"}
            return self.http.post("/orders", json=order).status_code

        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(post, numbers)) == {202}

    def printed(self):
        return (self._folder / "out").read_text().splitlines()

    def log(self):
        return (self._folder / "log").read_text()


@pytest.fixture
def site(tmp_path, environment):
    return Site(tmp_path, environment)


def as_v1(numbers):
    return [{"id": n % 3, "total": Decimal(f"{n}.99"), "coupon": None} for n in numbers]


def test_fastapi_stops_on_sigterm_with_each_event_handled_or_left(site, kafka):
    options = f"--host={HOST}", f"--port={site.port}", f"--app-dir={EXAMPLES}", "--no-access-log"
    with site.serving("uvicorn", *options, "fastapi_on_kafka:app"):
        site.order([0])
        eventually(site.printed)
        assert site.http.get("/health").raise_for_status().json()["ready"] is True
        site.order(range(1, 100))  # With three keys, these take seven seconds to handle.
        eventually(lambda: len(site.printed()) > 3)
    assert "Application shutdown complete" in site.log()

    config = {"bootstrap.servers": kafka.bootstrap, "group.id": "shipping"}
    with EventConsumer(config, site.deserializer, topics=["checkouts"], idle_timeout=1) as consumer:
        left = [(event.message.partition(), str(event.value)) for event in consumer]
    handled = site.printed()
    assert {*handled, *(value for _, value in left)} == set(map(str, as_v1(range(100))))
    # Each partition is committed up to its first unhandled event. Workers may have got past that.
    firsts = dict(reversed(left)).values()
    assert firsts
    assert not set(firsts) & set(handled)
    assert len(handled) == len(set(handled))


@pytest.mark.parametrize("broker", ["kafka", "rabbitmq"])
def test_flask_publishes_from_each_forked_worker(site, broker, kafka, rabbitmq):
    if broker == "kafka":
        config = {"bootstrap.servers": kafka.bootstrap, "group.id": "web"}
        consumer = EventConsumer(config, site.deserializer, topics=["web-orders"], idle_timeout=1)
    else:
        asyncio.run(declare(rabbitmq, "web-orders"))
        consumer = BlockingEventConsumer(
            rabbitmq.url, site.deserializer, queue="web-orders", idle_timeout=1
        )
    options = "--preload", "--workers=3", f"--bind={HOST}:{site.port}", f"--pythonpath={EXAMPLES}"
    logging = "--access-logfile=-", "--access-logformat=%(m)s %(p)s", "--no-control-socket"
    with site.serving("gunicorn", *options, *logging, f"flask_on_{broker}:app"):
        count = 0
        while len({line for line in site.printed() if line.startswith("POST")}) < 3:
            assert count < 900
            site.order(range(count, count := count + 60))
    with consumer:
        values = [event.value for event in consumer]
    assert sorted(values, key=lambda order: order["total"]) == as_v1(range(count))


async def declare(rabbitmq, queue):
    async with await aio_pika.connect(rabbitmq.url) as connection:
        await (await connection.channel()).declare_queue(queue, durable=True)
