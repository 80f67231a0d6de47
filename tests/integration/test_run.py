"""`consumer.run`, on both brokers and both drivers."""

import asyncio
import signal
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from tests.integration.drivers import DRIVERS, async_producer, blocking_producer, consumer_on, run
from tests.integration.rigs import RIGS, bodies
from tests.integration.streams import NOTED, TICK, in_event_loop, soon
from tests.integration.workers import Worker
from tests.services.faulty import FaultyRegistry, forward, reply
from wiretag import (
    Avro,
    DeliveryError,
    Deserializer,
    Registry,
    RegistryError,
    Serializer,
)
from wiretag.adapters import Retry, add_interceptor, remove_interceptor
from wiretag.adapters.delivery import state
from wiretag.adapters.kafka import AsyncEventProducer

QUICK = Retry(delay=0.01)
REGISTRY = Registry("memory://")
WRITE, READ = Serializer(REGISTRY, TICK), Deserializer(REGISTRY, TICK)

each_driver = pytest.mark.parametrize("driver", DRIVERS)


@pytest.fixture(params=RIGS)
def rig(request):
    return RIGS[request.param](request.getfixturevalue(request.param))


async def stream_of(rig, count):
    stream = await rig.stream()
    await rig.send(stream, [WRITE({"n": n}) for n in range(count)])
    return stream


async def left_in(rig, stream, read=READ):
    return [read(body)["n"] for body in bodies(await rig.read(stream))]


@each_driver
@in_event_loop
async def test_a_failure_is_retried_in_order_and_then_dead_lettered(rig, driver, caplog):
    calls = []

    def handle(event):
        calls.append(n := event.value["n"])
        event.value["n"] = -1  # No later attempt may see this.
        if n == 1 and calls.count(1) < 2:
            raise ConnectionError("s3cre" + "t")
        if n in (2, 3):
            raise {2: ConnectionError, 3: KeyError}[n]("s3cre" + "t")

    async with rig:
        stream, dead = await stream_of(rig, 5), await rig.stream()
        consumer = await consumer_on(rig, driver, stream, READ, dead_letter=dead)
        retry = [Retry(4, delay=0.01, on=ConnectionError), Retry(9, on=OSError)]
        await run(consumer, handle, retry=retry)
        letters = await rig.read(dead)
        assert await left_in(rig, stream) == []
    assert calls == [0, 1, 1, 2, 2, 2, 2, 3, 4]
    facts = [
        [each.headers[f"wiretag-dead-{name}"] for name in ("error", "reason", "attempts")]
        for each in letters
    ]
    assert facts == [["HandlerFailed", "ConnectionError", "4"], ["HandlerFailed", "KeyError", "1"]]
    assert "s3cret" not in caplog.text
    assert "in handle" in caplog.text


@each_driver
@in_event_loop
async def test_without_dead_letters_run_raises_and_the_message_stays(rig, driver):
    async with rig:
        stream = await stream_of(rig, 4)
        consumer = await consumer_on(rig, driver, stream, READ)
        with pytest.raises(ZeroDivisionError, match="dead_letter="):
            await run(consumer, lambda event: 1 / (event.value["n"] - 2), retry=QUICK)
        assert await left_in(rig, stream) == [2, 3]


@dataclass
class Paid:
    n: int


@dataclass
class Refund:
    n: int


@each_driver
@in_event_loop
async def test_handlers_by_class_and_by_name(rig, driver):
    seen = []
    write = Serializer(REGISTRY, [Paid, Refund])
    read = Deserializer(REGISTRY, [Paid, Refund, TICK])
    handlers = {
        Paid: lambda event: seen.append(("paid", event.value)),
        "Tick": lambda event: seen.append(("tick", event.value)),
    }
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        await rig.send(stream, sent := [write(Paid(1)), write(Refund(2)), WRITE({"n": 3})])
        with pytest.raises(ValueError, match=r"reads no 'Tock', only .*Tick"):
            await run(await consumer_on(rig, driver, stream, read), {"Tock": print})
        await run(await consumer_on(rig, driver, stream, read, dead_letter=dead), handlers)
        [letter] = await rig.read(dead)
    assert seen == [("paid", Paid(1)), ("tick", {"n": 3})]
    assert (letter.body, letter.headers["wiretag-dead-error"]) == (sent[1], "UnknownType")


@each_driver
@in_event_loop
async def test_workers_overlap_and_keep_each_key_in_order_through_a_retry(rig, driver):
    together, has_failed = threading.Barrier(3, timeout=20), threading.Event()
    handled = defaultdict(list)

    def handle(event):
        n = event.value["n"]
        if n < 3:
            together.wait()
        if n == 6 and len(handled[1]) + len(handled[2]) < 200:  # Until the other keys are through.
            has_failed.set()
            raise ConnectionError
        if n % 3:
            assert has_failed.wait(20)
        handled[n % 3].append(n)

    async with rig:
        stream = await stream_of(rig, 300)
        await run(
            await consumer_on(rig, driver, stream, READ, **rig.window(400)),
            handle,
            workers=3,
            key=lambda event: event.value["n"] % 3,
            retry=Retry(None, delay=0.01, max_delay=0.05),
        )
        assert await left_in(rig, stream) == []
    assert handled == {key: list(range(key, 300, 3)) for key in range(3)}


@each_driver
@in_event_loop
async def test_a_relays_failed_output_counts_against_its_own_event(rig, driver):
    def relay(event):
        if event.value["n"] == 2:
            producer.forward(refusing, event)
        else:
            producer.forward(sink, event)

    async with rig:
        source, sink, dead = await stream_of(rig, 5), await rig.stream(), await rig.stream()
        # RabbitMQ's full queue would be an outage to wait out.
        refusing = await rig.refusing_stream() if rig.name == "kafka" else "no such queue"
        with blocking_producer(rig, WRITE) as producer:
            consumer = await consumer_on(rig, driver, source, READ, dead_letter=dead)
            await run(consumer, relay, retry=QUICK)
        assert set(await left_in(rig, sink)) == {0, 1, 3, 4}
        assert (await left_in(rig, source), await left_in(rig, dead)) == ([], [2])


@in_event_loop
async def test_an_async_relay_with_workers(rig):
    async def relay(event):
        with pytest.raises(DeliveryError):
            await producer.forward(refusing, event)
        await producer.forward(sink, event)

    async with rig:
        source, sink, refusing = await rig.stream(), await rig.stream(), await rig.refusing_stream()
        await rig.send(
            source, [Serializer(REGISTRY, NOTED)({"n": n, "note": "new"}) for n in range(40)]
        )
        consumer = await consumer_on(rig, "asyncio", source, READ)
        async with async_producer(rig, WRITE) as producer, consumer:
            await consumer.run(relay, workers=8, key=lambda _: None)
        values = list(map(Deserializer(REGISTRY), bodies(await rig.read(sink))))
        assert await left_in(rig, source) == []
    assert sorted(values, key=lambda v: v["n"]) == [{"n": n, "note": "new"} for n in range(40)]


@each_driver
@in_event_loop
async def test_a_fault_of_the_service_dead_letters_nothing(rig, driver):
    async with rig:
        stream, dead = await stream_of(rig, 2), await rig.stream()
        with FaultyRegistry() as faulty:
            faulty.always = reply(401)
            with blocking_producer(rig, Serializer(Registry(faulty.url), TICK)) as producer:
                consumer = await consumer_on(rig, driver, stream, READ, dead_letter=dead)
                with pytest.raises(RegistryError, match="credentials"):
                    await run(consumer, lambda event: producer.forward(dead, event))
        assert (await left_in(rig, stream), await left_in(rig, dead)) == ([0, 1], [])


@each_driver
@in_event_loop
async def test_status_tells_of_a_busy_handler_and_of_an_outage(rig, driver):
    may_return = threading.Event()
    async with rig:
        with FaultyRegistry() as faulty:
            stream, write = await rig.stream(), Serializer(faulty.direct, TICK)
            await rig.send(stream, [write({"n": n}) for n in range(5)])
            faulty.always, read = reply(502), Deserializer(Registry(faulty.url, timeout=0.2))
            consumer = await consumer_on(rig, driver, stream, read, idle_timeout=None)
            assert not consumer.status().ready
            task = asyncio.create_task(run(consumer, lambda _: may_return.wait(30)))
            try:
                await soon(lambda: consumer.status().waiting_for == "the registry")
                await soon(lambda: consumer.status().lag == 5)
                faulty.always = forward
                await soon(lambda: consumer.status().in_flight == 1)
                status = consumer.status()
                assert (status.ready, status.waiting_for) == (True, None)
                assert status.assignment in [(stream,), ((stream, 0),)]
                may_return.set()
                await soon(lambda: (consumer.status().lag, consumer.status().in_flight) == (0, 0))
            finally:
                may_return.set()
                consumer.stop()
                await task
        assert not consumer.status().ready


@in_event_loop
async def test_an_async_handler_on_a_blocking_consumer_finishes_nothing(rig):
    async def handle(event):
        pass

    async with rig:
        stream, dead = await stream_of(rig, 1), await rig.stream()
        with pytest.raises(TypeError, match="asyncio consumer"):
            await run(await consumer_on(rig, "blocking", stream, READ, dead_letter=dead), handle)
        assert await left_in(rig, stream) == [0]


@in_event_loop
async def test_cancelling_run_keeps_the_event_that_was_being_handled(rig):
    async def handle(event):
        if event.value["n"] == 2:
            task.cancel()
            await asyncio.sleep(30)

    async with rig:
        stream = await stream_of(rig, 4)
        async with await consumer_on(rig, "asyncio", stream, READ) as consumer:
            task = asyncio.create_task(consumer.run(handle))
            with pytest.raises(asyncio.CancelledError):
                await task
        assert await left_in(rig, stream) == [2, 3]


@each_driver
@in_event_loop
async def test_sigterm_lets_the_handlers_finish_and_commits_them(rig, driver, tmp_path):
    async with rig:
        stream, registry = await rig.stream(), f"sqlite:///{tmp_path}/schemas.db"
        write = Serializer(Registry(registry), TICK)
        await rig.send(stream, [write({"n": n}) for n in range(6)])
        job = {"broker": rig.name, "address": rig.address, "registry": registry}
        with Worker("slow_worker", job | {"driver": driver, "source": stream}) as worker:
            await soon(lambda: len(worker.lines) == 2)
            worker.process.send_signal(signal.SIGTERM)
            await soon(lambda: "stopping\n" in worker.lines)
            assert await asyncio.to_thread(worker.stop) == 0
        assert sorted(worker.lines) == [
            "end 0\n",
            "end 1\n",
            "start 0\n",
            "start 1\n",
            "stopping\n",
        ]
        assert await left_in(rig, stream, Deserializer(Registry(registry))) == [2, 3, 4, 5]


class Tracer:
    def __init__(self):
        self.spans = []

    @contextmanager
    def publishing(self, message):
        message.headers.append(("trace", "t-1"))
        yield
        self.spans.append((message.broker, message.value))

    @contextmanager
    def handling(self, event):
        try:
            yield
        except KeyError:  # To swallow it must not finish the event.
            self.spans.append("failed")
        else:
            self.spans.append("handled")


@each_driver
@in_event_loop
async def test_an_interceptor_sees_each_publish_and_each_attempt_once(rig, driver):
    attempts = iter(["no such key", "n"])
    add_interceptor(tracer := Tracer())
    try:
        async with rig:
            stream, copy = await rig.stream(), await rig.stream()
            async with async_producer(rig, WRITE) as producer:
                await producer.publish(stream, {"n": 0})
            with blocking_producer(rig, WRITE) as producer:
                producer.publish(copy, {"n": 1})
            consumer = await consumer_on(rig, driver, stream, READ)
            await run(consumer, lambda event: event.value[next(attempts)], retry=QUICK)
            [message] = await rig.read(copy)
    finally:
        remove_interceptor(tracer)
    assert tracer.spans == [(rig.name, {"n": 0}), (rig.name, {"n": 1}), "failed", "handled"]
    assert message.headers["trace"] == "t-1"


def pay(*names):
    return Avro(
        {"type": "record", "name": "Pay", "fields": [{"name": n, "type": "long"} for n in names]}
    )


@each_driver
@in_event_loop
async def test_a_registry_with_another_schema_under_the_id_raises_and_the_message_stays(
    rig, driver
):
    right, wrong, seen = pay("account", "cents"), pay("cents", "account"), []
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        async with async_producer(rig, Serializer(REGISTRY, right, subject="pay")) as producer:
            await producer.publish(stream, {"account": 4711, "cents": 5})
        with FaultyRegistry() as faulty:
            faulty.always = reply(200, {"schema": wrong.text})
            read = Deserializer(Registry(faulty.url), right)
            with pytest.raises(RegistryError, match="same registry"):
                await run(
                    await consumer_on(rig, driver, stream, read, dead_letter=dead), seen.append
                )
        await run(
            await consumer_on(rig, driver, stream, Deserializer(REGISTRY, right)), seen.append
        )
    assert [event.value for event in seen] == [{"account": 4711, "cents": 5}]


@each_driver
@in_event_loop
async def test_an_error_in_the_key_function_is_the_handlers(rig, driver, caplog):
    seen = []
    async with rig:
        stream, dead = await stream_of(rig, 3), await rig.stream()
        consumer = await consumer_on(rig, driver, stream, READ, dead_letter=dead)
        options = {"workers": 2, "key": lambda event: 1 / (event.value["n"] - 1), "retry": QUICK}
        await run(consumer, lambda event: seen.append(event.value["n"]), **options)
        [letter] = await rig.read(dead)
    assert (sorted(seen), letter.headers["wiretag-dead-error"]) == ([0, 2], "HandlerFailed")
    assert "<lambda>" in caplog.text


@in_event_loop
async def test_status_tells_of_a_retry(rig):
    async with rig:
        consumer = await consumer_on(rig, "asyncio", await stream_of(rig, 1), READ)
        task = asyncio.create_task(run(consumer, lambda _: 1 / 0, retry=Retry(delay=60)))
        await soon(lambda: "another attempt" in (consumer.status().waiting_for or ""))
        consumer.stop()
        await task


@in_event_loop
async def test_a_stop_does_not_wait_for_ever_for_a_silent_broker(rig, monkeypatch):
    async def relay(event):
        consumer.stop()
        await producer.forward("anywhere", event)

    monkeypatch.setattr(state, "DRAIN_TIMEOUT", 0.3)
    silent = {"test.mock.num.brokers": 1, "test.mock.broker.rtt": 60_000, "log_level": 0}
    producer = AsyncEventProducer(silent, WRITE)
    async with rig, asyncio.timeout(25):
        stream = await stream_of(rig, 2)
        async with producer, await consumer_on(rig, "asyncio", stream, READ) as consumer:
            await consumer.run(relay)
        assert await left_in(rig, stream) == [0, 1]


@in_event_loop
async def test_a_serializer_in_place_of_a_deserializer_is_named(rig):
    async with rig:
        with pytest.raises(TypeError, match=r"expected a Deserializer.*got Serializer"):
            await consumer_on(rig, "asyncio", await rig.stream(), WRITE)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("call", ["publish", "forward", "reject"])
@pytest.mark.parametrize("style", ["run", "loop"])
@in_event_loop
async def test_a_forgotten_await_commits_nothing(rig, style, call):
    async def handle(event):
        if event.value["n"] == 1:
            {
                "publish": lambda: producer.publish(dead, event.value),
                "forward": lambda: producer.forward(dead, event),
                "reject": lambda: consumer.reject(event, "no use"),
            }[call]()

    async def loop():
        async for event in consumer:
            await handle(event)

    async with rig, async_producer(rig, WRITE) as producer:
        stream, dead = await stream_of(rig, 3), await rig.stream()
        async with await consumer_on(rig, "asyncio", stream, READ, dead_letter=dead) as consumer:
            with pytest.raises(DeliveryError, match=rf"{call}\(\) did nothing.*Add `await`"):
                await (consumer.run(handle) if style == "run" else loop())
        assert (await left_in(rig, stream), await left_in(rig, dead)) == ([1, 2], [])


@in_event_loop
async def test_a_handler_whose_task_is_cancelled_has_failed_like_any_other(rig):
    async def handle(event):
        task = asyncio.create_task(producer.forward(out, event))
        if event.value["n"] == 1:
            task.cancel()
        await task

    async with rig, async_producer(rig, WRITE) as producer:
        stream, out, dead = await stream_of(rig, 3), await rig.stream(), await rig.stream()
        async with await consumer_on(rig, "asyncio", stream, READ, dead_letter=dead) as consumer:
            await consumer.run(handle, retry=QUICK)
        [letter] = await rig.read(dead)
        assert await left_in(rig, out) == [0, 2]
    assert letter.headers["wiretag-dead-attempts"] == "3"


@each_driver
@in_event_loop
async def test_dead_letters_keep_their_order(rig, driver):
    def handle(event):
        if event.value["n"] % 2 == 0:
            raise KeyError
        consumer.reject(event, "odd")

    async def handle_awaiting(event):
        if event.value["n"] % 2 == 0:
            raise KeyError
        await consumer.reject(event, "odd")

    async with rig:
        stream, dead = await stream_of(rig, 6), await rig.stream()
        consumer = await consumer_on(rig, driver, stream, READ, dead_letter=dead)
        if driver == "blocking":
            await run(consumer, handle, retry=Retry(attempts=1))
        else:
            async with consumer:
                await consumer.run(handle_awaiting, retry=Retry(attempts=1))
        assert await left_in(rig, dead) == list(range(6))


@each_driver
@in_event_loop
async def test_an_event_whose_key_function_fails_once_still_waits_for_its_key(rig, driver):
    failures, steps = [ConnectionError()], []

    def key(event):
        if event.value["n"] == 1 and failures:
            raise failures.pop()
        return "one key"

    def handle(event):
        steps.append(("start", event.value["n"]))
        time.sleep(0.3)
        steps.append(("end", event.value["n"]))

    async with rig:
        consumer = await consumer_on(rig, driver, await stream_of(rig, 2), READ)
        await run(consumer, handle, workers=2, key=key, retry=QUICK)
    assert steps == [("start", 0), ("end", 0), ("start", 1), ("end", 1)]
