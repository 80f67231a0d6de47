"""`arrow_batches` follows the rules of `batches`, on every broker."""

import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import polars
import pyarrow
import pytest
from confluent_kafka import Producer

from tests.integration.queues import open_line
from tests.integration.rigs import ALL_RIGS, KafkaRig, bodies
from tests.integration.streams import NOTED, TICK, in_event_loop, numbers
from tests.integration.test_delivery import OTHER, outage, ticks
from tests.services.faulty import FaultyRegistry
from wiretag import (
    Avro,
    BrokerError,
    DecodeError,
    DeliveryError,
    Deserializer,
    Protobuf,
    Registry,
    RegistryError,
    SchemaError,
    Serializer,
)
from wiretag.adapters import add_interceptor, kafka, rabbitmq as amqp, remove_interceptor


@pytest.fixture(params=ALL_RIGS)
def rig(request):
    return ALL_RIGS[request.param](request.getfixturevalue(request.param))


@pytest.fixture
def on_kafka(request):
    return KafkaRig(request.getfixturevalue("kafka"))


@pytest.fixture
def registry():
    return Registry("memory://")


@pytest.fixture
def faulty():
    with FaultyRegistry() as faulty:
        yield faulty


def column(batch, name="n"):
    (table := pyarrow.table(batch)).validate(full=True)
    assert len(table) == len(batch)
    return table[name].to_pylist()


@in_event_loop
async def test_mixed_versions_arrive_in_order_and_bad_messages_are_set_aside(rig, registry):
    old, new = ticks(registry, range(10)), ticks(registry, range(10), NOTED, note="new")
    sent = [pair[n % 2] for n, pair in enumerate(zip(old, new, strict=True))]
    sent[4] += b"!"
    sent[6] += b"!"  # It takes the place of the first, and is bad too.
    sent[8:8] = [Serializer(registry, OTHER)({}), b"{}"]
    read = Deserializer(registry, TICK)
    for each in sent[0], sent[1], sent[8]:  # A batch would end where the registry is needed.
        read._writer_of(each)
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        await rig.send(stream, sent)
        options = {"dead_letter": dead, "skip_unknown_types": True}
        async with await rig.consumer(stream, read, **options) as consumer:
            batches = [each async for each in consumer.arrow_batches(6, linger=5)]
        assert list(map(column, batches)) == [[0, 1, 2, 3, 5, 7], [8, 9]]
        assert await rig.read(stream) == []
        letters = await rig.read(dead)
    assert bodies(letters) == [sent[4], sent[6], b"{}"]
    assert {each.headers["wiretag-dead-error"] for each in letters} == {"DecodeError"}
    counts = [(each.read, each.set_aside, each.skipped) for each in consumer.counts.values()]
    assert sorted(counts) == [(0, 0, 1), (0, 1, 0), (3, 2, 0), (5, 0, 0)]


@in_event_loop
async def test_a_batch_ends_before_a_message_that_raises_and_stays_until_it_is_done(rig, registry):
    async with rig:
        stream, sent = await rig.stream(), ticks(registry, range(5))
        sent[3] += b"!"
        await rig.send(stream, sent)
        async with await rig.consumer(stream, Deserializer(registry, TICK)) as consumer:
            assert column(await anext(consumer.arrow_batches(2, linger=5))) == [0, 1]
            assert numbers(await anext(consumer.batches(2, linger=5))) == [0, 1]
            batches = consumer.arrow_batches(5, linger=5)
            assert column(await anext(batches)) == [0, 1, 2]
            with pytest.raises(DecodeError, match="dead_letter=") as raised:
                await anext(batches)
        assert raised.value.index is None
        assert bodies(await rig.read(stream)) == sent[3:]


@in_event_loop
async def test_metadata_columns_and_finishing_by_hand(rig, registry):
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        async with rig.producer(Serializer(registry, TICK)) as producer:
            for value in {"n": 0}, {"n": 1}, None, {"n": 3}, {"n": 4}:
                await producer.publish(stream, value)
        options = {"dead_letter": dead, "auto_done": False}
        async with await rig.consumer(stream, Deserializer(registry, TICK), **options) as consumer:
            with pytest.raises(SchemaError, match="already has a field named n"):
                await anext(consumer.arrow_batches(4, metadata={"key": "n"}))
            with pytest.raises(SchemaError, match=r"named n\..*'timestamp': 'message_timestamp'"):
                await anext(consumer.arrow_batches(4, metadata={"timestamp": "N"}))
            with pytest.raises(BrokerError, match="not 'headers'"):
                await anext(consumer.arrow_batches(4, metadata=["headers"]))
            batches = consumer.arrow_batches(
                4, linger=5, metadata=["key", "timestamp", "tombstone"]
            )
            batch = await anext(batches)
            await consumer.reject(batch.rows[1], "it is odd")
            await consumer.done(batch)
        assert (column(batch), batch.tombstones) == ([0, 1, None, 3], (2,))
        assert column(batch, "tombstone") == [False, False, True, False]
        assert column(batch, "key") == [stream.encode() if rig.name == "rabbitmq" else None] * 4
        if rig.name != "rabbitmq":  # Whose messages have a timestamp only if they are given one.
            assert datetime.now(UTC) - min(column(batch, "timestamp")) < timedelta(minutes=5)
        assert bodies(await rig.read(dead)) == ticks(registry, [1])
        assert bodies(await rig.read(stream)) == ticks(registry, [4])
        assert consumer.counts["tombstone"].read == 1


@in_event_loop
async def test_an_outage_is_waited_out_and_interceptors_get_events(on_kafka, faulty):
    class Watcher:
        @contextmanager
        def processing(self, messages):
            seen.append([(each.event.value["n"], each.origin["offset"]) for each in messages])
            yield

    stream, seen, registry = await on_kafka.stream(), [], Registry(faulty.url)
    await on_kafka.send(stream, ticks(registry, [0, 1]) + ticks(registry, [2], NOTED, note=""))
    read = Deserializer(Registry(faulty.url, timeout=0.2), TICK)
    read(ticks(registry, [0])[0])
    add_interceptor(watcher := Watcher())
    try:
        async with await on_kafka.consumer(stream, read) as consumer:
            outage(faulty, requests=3)
            batches = [column(each) async for each in consumer.arrow_batches(3, linger=0.3)]
    finally:
        remove_interceptor(watcher)
    assert batches == [[0, 1], [2]]
    assert seen == [[(0, 0), (1, 1)], [(2, 2)]]


@in_event_loop
async def test_a_wrong_fingerprint_raises_though_its_schema_was_read_before(on_kafka, registry):
    stream, [data] = await on_kafka.stream(), ticks(registry, [0])
    await on_kafka.send(stream, [data, data])
    await on_kafka.send(stream, [data], {"wiretag-schema": f"{int.from_bytes(data[:5])}:{0:016}"})
    async with await on_kafka.consumer(stream, Deserializer(registry, TICK)) as consumer:
        batches = consumer.arrow_batches(5, linger=5)
        assert column(await anext(batches)) == [0, 0]
        with pytest.raises(RegistryError, match="is not the one"):
            await anext(batches)
    assert len(await on_kafka.read(stream)) == 1


@in_event_loop
async def test_output_that_fails_keeps_the_batch_uncommitted(on_kafka, registry):
    stream, sink = await on_kafka.stream(), await on_kafka.refusing_stream()
    await on_kafka.send(stream, sent := ticks(registry, range(3)))
    config = on_kafka.config | {"group.id": stream}
    consumer = kafka.EventConsumer(config, Deserializer(registry, TICK), topics=[stream])

    def relay():
        with kafka.EventProducer(on_kafka.config, Serializer(registry, TICK)) as producer, consumer:
            for batch in consumer.arrow_batches(3, linger=5):
                producer.publish(sink, {"n": sum(column(batch))})

    with pytest.raises(DeliveryError, match="handled again"):
        relay()
    assert bodies(await on_kafka.read(stream)) == sent


@in_event_loop
async def test_rows_that_are_taken_back_while_a_batch_fills_are_left_out(on_kafka, registry):
    stream, dead = await on_kafka.stream(partitions=2), await on_kafka.stream()
    write, client = Serializer(registry, TICK, schema_id="header"), Producer(on_kafka.config)
    with kafka.EventProducer(on_kafka.config, write) as producer:
        for n in range(6):
            producer.publish(stream, {"n": n}, key=b"\xff", partition=n % 2, timestamp=1000 + n)
    client.produce(stream, ticks(registry, [6])[0] + b"!", partition=1)
    assert client.flush(30) == 0

    async def take_back_and_fill():
        while not any(each.set_aside for each in consumer.counts.values()):
            await asyncio.sleep(0.01)
        consumer.seek("latest", partition=0)  # By now the builder has the rows of both.
        client.produce(stream, ticks(registry, [7])[0], b"\xff", partition=1, timestamp=1007)
        client.flush(30)

    read, config = Deserializer(registry, TICK), on_kafka.config | {"group.id": stream}
    consumer = kafka.AsyncEventConsumer(config, read, topics=[stream], dead_letter=dead)
    async with consumer:
        metadata = ["key", "topic", "partition", "offset", "timestamp"]
        filling = anext(consumer.arrow_batches(7, linger=60, metadata=metadata))
        batch, _ = await asyncio.gather(filling, take_back_and_fill())
    assert polars.DataFrame(batch).rows() == [
        (n, b"\xff", stream, 1, offset, datetime.fromtimestamp(1 + n / 1000, UTC))
        for n, offset in [(1, 0), (3, 1), (5, 2), (7, 4)]
    ]


@in_event_loop
async def test_a_blocking_consumer_of_a_stream_has_offsets_and_can_truncate(rabbitmq):
    at = {"name": "at", "type": {"type": "long", "logicalType": "timestamp-nanos"}, "default": 1999}
    reader = Avro({"type": "record", "name": "Tick", "fields": [{"name": "n", "type": "long"}, at]})

    def tables():
        read = Deserializer(line.registry, reader)
        options = {"queue": line.name, "offset": 2, "idle_timeout": 0.5}
        with amqp.BlockingEventConsumer(rabbitmq.url, read, **options) as consumer:
            batches = consumer.arrow_batches(3, metadata=["offset"], truncate_timestamps=True)
            return polars.concat(map(polars.DataFrame, batches))

    async with open_line(rabbitmq, 7, arguments={"x-queue-type": "stream"}) as line:
        found = await asyncio.to_thread(tables)
    assert found.rows() == [(n, datetime.fromtimestamp(1e-6, UTC), n) for n in range(2, 7)]


@in_event_loop
async def test_a_year_that_needs_truncated_timestamps_is_not_dead_lettered(on_kafka, registry):
    schema = Protobuf(
        'syntax = "proto3"; import "google/protobuf/timestamp.proto"; '
        "message A { google.protobuf.Timestamp at = 1; }"
    )
    moments = [datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 1)]
    stream, dead = await on_kafka.stream(), await on_kafka.stream()
    await on_kafka.send(stream, [Serializer(registry, schema)({"at": each}) for each in moments])
    read = Deserializer(registry, schema)
    async with await on_kafka.consumer(stream, read, dead_letter=dead) as consumer:
        batches = consumer.arrow_batches(2, linger=5)
        assert len(await anext(batches)) == 1
        with pytest.raises(SchemaError, match="truncate_timestamps=True"):
            await anext(batches)
        batch = await anext(consumer.arrow_batches(1, truncate_timestamps=True))
    assert column(batch, "at") == moments[1:]
    assert await on_kafka.read(dead) == []


def test_topics_with_different_deserializers_are_refused(registry):
    readers = {"a": Deserializer(registry, TICK), "b": Deserializer(registry, NOTED)}
    consumer = kafka.EventConsumer({"group.id": "g"}, readers, topics=["a", "b"])
    with pytest.raises(BrokerError, match="the same deserializer"):
        next(consumer.arrow_batches(10))
    consumer.close()
