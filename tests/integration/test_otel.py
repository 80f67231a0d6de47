"""Traces and metrics, through real brokers and OpenTelemetry's own SDK."""

import asyncio
import subprocess
import sys
import uuid
from collections import Counter
from itertools import pairwise

import aio_pika
import pytest
from confluent_kafka import Producer
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from tests.cli.command import ENVIRONMENT
from tests.integration.streams import NOTED, TICK, Stream, in_event_loop, take
from wiretag import DeliveryError, Deserializer, Registry, Serializer, otel
from wiretag.adapters import (
    Retry,
    activemq as on_activemq,
    kafka as on_kafka,
    rabbitmq as on_rabbitmq,
)

SECRET = "s3cret"


class Recorded:
    def __init__(self):
        self._spans, self._metrics = InMemorySpanExporter(), InMemoryMetricReader()
        tracers = TracerProvider()
        tracers.add_span_processor(SimpleSpanProcessor(self._spans))
        self.tracer = tracers.get_tracer("test")
        otel.instrument(tracers, MeterProvider([self._metrics]))

    def spans(self, start=""):
        found = sorted(self._spans.get_finished_spans(), key=lambda each: each.start_time)
        return [each for each in found if each.name.startswith(start)]

    def points(self, name):
        [resource] = self._metrics.get_metrics_data().resource_metrics
        found = (e for scope in resource.scope_metrics for e in scope.metrics if e.name == name)
        return [point for each in found for point in each.data.data_points]

    def total(self, name):
        return sum(getattr(each, "value", None) or each.count for each in self.points(name))

    def text(self):
        spans = "".join(each.to_json() for each in self.spans())
        return spans + self._metrics.get_metrics_data().to_json()


@pytest.fixture
def recorded():
    yield Recorded()
    otel.uninstrument()


def is_chain(spans):
    return all(
        (later.context.trace_id, later.parent.span_id) == (e.context.trace_id, e.context.span_id)
        for e, later in pairwise(spans)
    )


async def declare(connection):
    channel = await connection.channel()
    return channel, await channel.declare_queue(f"q-{uuid.uuid4().hex}", durable=True)


@in_event_loop
async def test_one_trace_spans_a_producer_a_relay_and_a_consumer(kafka, rabbitmq, recorded):
    stream = Stream(kafka)
    reader, writer = Deserializer(stream.registry, TICK), Serializer(stream.registry, NOTED)
    token = context.attach(baggage.set_baggage("tenant", "acme"))
    producer = on_kafka.EventProducer(stream.config, writer)
    with producer, recorded.tracer.start_as_current_span("checkout"):
        producer.publish(stream.topic, {"n": 1, "note": SECRET}, key=SECRET)
    context.detach(token)
    tenants = []
    async with await aio_pika.connect(rabbitmq.url) as connection:
        channel, queue = await declare(connection)
        await queue.bind(exchange := await channel.declare_exchange(f"x-{queue.name}", "fanout"))
        async with (
            on_rabbitmq.EventProducer(exchange, writer) as relayed,
            on_kafka.AsyncEventConsumer(
                stream.group, reader, topics=[stream.topic], idle_timeout=0.5
            ) as relay,
        ):
            await relay.run(lambda event: relayed.forward(event.key, event))
        async with on_rabbitmq.EventConsumer(queue, reader, idle_timeout=0.3) as consumer:
            async for event in consumer:
                tenants.append(baggage.get_baggage("tenant"))
                schema_id = str(event.schema_id)

    spans = recorded.spans()
    assert [(each.name, each.kind) for each in spans[1:]] == [
        (f"send {stream.topic}", SpanKind.PRODUCER),
        (f"process {stream.topic}", SpanKind.CONSUMER),
        (f"send {exchange.name}", SpanKind.PRODUCER),
        (f"process {queue.name}", SpanKind.CONSUMER),
    ]
    assert is_chain(spans)
    assert [each.context.span_id for each in spans[2].links] == [spans[1].context.span_id]
    assert tenants == ["acme"]
    for each in spans[1:]:
        assert each.attributes["wiretag.schema.id"] == schema_id
        assert each.attributes["wiretag.schema.type"] == "Tick"
    assert spans[2].attributes["messaging.consumer.group.name"] == stream.topic
    assert spans[2].attributes["messaging.kafka.offset"] == 0
    for name in "sent.messages", "consumed.messages", "operation.duration":
        assert recorded.total(f"messaging.client.{name}") == 2
    assert recorded.total("messaging.process.duration") == 2
    assert {e.attributes["wiretag.schema.id"] for e in recorded.points("wiretag.reads")} == {
        schema_id
    }
    assert SECRET not in recorded.text()
    assert not trace.get_current_span().get_span_context().is_valid


def test_retries_and_dead_letters_stay_in_the_trace(kafka, recorded):
    stream, letters = Stream(kafka, 1), Stream(kafka)
    [sent] = recorded.spans("send")
    bare, hostile = Producer(stream.config), [("traceparent", b"\xff"), ("baggage", None)]
    bare.produce(stream.topic, SECRET.encode(), headers=hostile)
    bare.flush()

    def fail(event):
        raise ValueError(SECRET)

    with stream.consumer(dead_letter=letters.topic) as consumer:
        consumer.run(fail, retry=Retry(attempts=2, delay=0.01), workers=2)
    attempts = recorded.spans("process")
    assert [each.attributes["wiretag.attempt"] for each in attempts] == [1, 2]
    for each in attempts:
        assert is_chain([sent, each])
        assert each.status.status_code is StatusCode.ERROR
        assert each.attributes["error.type"] == "ValueError"
    dead = {each.attributes["error.type"]: each for each in recorded.spans("dead-letter")}
    assert dead.keys() == {"HandlerFailed", "DecodeError"}
    assert is_chain([sent, dead["HandlerFailed"]])
    totals = [recorded.total(f"wiretag.{name}") for name in ("reads", "retries", "dead_letters")]
    assert totals == [1, 1, 2]
    assert SECRET not in recorded.text()

    letters.registry = stream.registry
    with letters.consumer(dead_letter=kafka.create_topic()) as consumer:
        consumer.run(lambda event: None)
    assert is_chain([sent, *recorded.spans(f"process {letters.topic}")])
    assert len(recorded.spans(f"process {letters.topic}")) == 1


def test_a_batch_links_to_its_messages_and_each_forward_stays_in_its_own_trace(kafka, recorded):
    stream, onward = Stream(kafka, 3), kafka.create_topic()
    with stream.consumer() as consumer, stream.producer() as producer:
        for batch in consumer.batches(3, linger=5):
            for event in batch:
                producer.forward(onward, event, keep_headers=event.value["n"] > 0)
            consumer.stop()
    sent, [processed] = recorded.spans(f"send {stream.topic}"), recorded.spans("process")
    assert processed.attributes["messaging.batch.message_count"] == 3
    assert [e.context.span_id for e in processed.links] == [e.context.span_id for e in sent]
    forwarded = recorded.spans(f"send {onward}")
    assert all(map(is_chain, zip(sent, forwarded, strict=True)))


def test_a_queued_message_that_fails_later_fails_its_span(kafka, recorded):
    stream = Stream(kafka)
    topic = kafka.create_topic(config={"max.message.bytes": "200"})
    producer = on_kafka.EventProducer(stream.config, Serializer(stream.registry, NOTED))
    with producer, pytest.raises(DeliveryError):
        producer.publish(topic, {"n": 1, "note": "x" * 1000}).result()
    [span] = recorded.spans("send")
    assert span.status.status_code is StatusCode.ERROR
    [point] = recorded.points("messaging.client.sent.messages")
    assert "error.type" in point.attributes


@in_event_loop
async def test_a_reply_is_in_its_request_s_trace(rabbitmq, recorded, caplog):
    registry = Registry("memory://")
    reader, writer = Deserializer(registry, TICK), Serializer(registry, TICK, schema_id="header")
    async with await aio_pika.connect(rabbitmq.url) as connection:
        channel, queue = await declare(connection)
        async with (
            on_rabbitmq.EventProducer(channel.default_exchange, writer) as producer,
            on_rabbitmq.EventConsumer(queue, reader, idle_timeout=0.5) as server,
        ):
            serving = asyncio.create_task(server.run(lambda event: producer.reply(event, {"n": 2})))
            reply = await producer.request(queue.name, {"n": 1}, reply=reader, timeout=10)
            await serving
            spans = recorded.spans()
            await producer.publish(queue.name, {"n": 3})
            await take(server, 1)  # It leaves the loop, which asyncio closes in another task.
    assert [each.name for each in spans] == [
        "send amq.default",
        f"process {queue.name}",
        "send amq.default",
    ]
    assert is_chain(spans)
    assert f"{spans[2].context.span_id:016x}" in reply.message.headers["traceparent"]
    assert len(recorded.spans("process")) == 2
    assert "Failed to detach" not in caplog.text


@in_event_loop
async def test_a_trace_goes_through_activemq(activemq, recorded):
    registry, name = Registry("memory://"), f"q-{uuid.uuid4().hex}"
    async with on_activemq.EventProducer(activemq.url, Serializer(registry, TICK)) as producer:
        await producer.publish(name, {"n": 1})
    reader = Deserializer(registry, TICK)
    async with on_activemq.EventConsumer(activemq.url, reader, destination=name) as consumer:
        await consumer.run(lambda event: consumer.stop())
    assert [each.name for each in recorded.spans()] == [f"send {name}", f"process {name}"]
    assert is_chain(recorded.spans())
    assert {each.attributes["wiretag.schema.type"] for each in recorded.spans()} == {"Tick"}


STOCK = """
import asyncio, sys, aio_pika, confluent_kafka
from opentelemetry import trace
from opentelemetry.instrumentation.aio_pika import AioPikaInstrumentor
from opentelemetry.instrumentation.confluent_kafka import ConfluentKafkaInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

servers, topic, url, order = sys.argv[1:]
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(spans := InMemorySpanExporter()))
if order == "imported first":
    import wiretag.adapters.kafka
ConfluentKafkaInstrumentor().instrument()
AioPikaInstrumentor().instrument(skip_dep_check=True)  # Old ones do not know aio-pika 10.

from tests.integration.streams import TICK
from wiretag import Deserializer, Registry, Serializer
from wiretag.adapters import kafka, rabbitmq

async def main():
    registry, config = Registry("memory://"), {"bootstrap.servers": servers}
    reader, writer = Deserializer(registry, TICK), Serializer(registry, TICK)
    with kafka.EventProducer(config, writer) as producer:
        with trace.get_tracer("test").start_as_current_span("checkout"):
            producer.publish(topic, {"n": 1}, timestamp=1_700_000_000_000)
    async with await aio_pika.connect(url) as connection:
        channel = await connection.channel()
        queue = await channel.declare_queue(topic, durable=True)
        config["group.id"] = topic
        async with (
            rabbitmq.EventProducer(channel.default_exchange, writer) as producer,
            kafka.AsyncEventConsumer(config, reader, topics=[topic], idle_timeout=0.5) as relay,
        ):
            await relay.run(lambda event: producer.forward(topic, event))
        received = asyncio.Queue()
        await queue.consume(received.put)  # Bare aio-pika, which the instrumentor itself traces.
        await received.get()

asyncio.run(main())
for each in spans.get_finished_spans():
    print(each.context.trace_id, each.name.replace(topic, "T"), sep=",")
"""


@pytest.mark.parametrize("order", ["imported first", "instrumented first"])
def test_the_stock_instrumentors_carry_a_trace(kafka, rabbitmq, order):
    arguments = kafka.bootstrap, kafka.create_topic(), rabbitmq.url, order
    output = subprocess.check_output([sys.executable, "-c", STOCK, *arguments], env=ENVIRONMENT)
    traces, names = zip(*(line.split(",") for line in output.decode().splitlines()), strict=True)
    assert len(set(traces)) == 1
    assert Counter(names) == {
        "checkout": 1,
        "send T": 1,
        "send amq.default": 1,
        "process T": 1,
        "T receive": 1,
    }
