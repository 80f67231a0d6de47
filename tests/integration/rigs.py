"""The brokers behind RabbitMQ's interface, so that one test holds them to the same rule.

`send` and `read` go round wiretag, with other people's clients.
"""

import asyncio
import uuid
from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

import aio_pika
import stompman
from confluent_kafka import Consumer, Producer, TopicPartition

from wiretag import Deserializer, Registry
from wiretag.adapters import activemq, kafka, rabbitmq


class Raw(NamedTuple):
    body: bytes
    headers: dict


class Awaited:
    """A Kafka producer or consumer. Its calls block, but look like RabbitMQ's."""

    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        attribute = getattr(self._client, name)

        async def call(*arguments, **options):
            return attribute(*arguments, **options)

        return attribute if name in ("counts", "stop") else call

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        self._client.__exit__(*error)

    async def __aiter__(self):
        for event in self._client:
            yield event

    async def batches(self, *arguments, **options):
        for batch in self._client.batches(*arguments, **options):
            yield batch

    async def arrow_batches(self, *arguments, **options):
        for batch in self._client.arrow_batches(*arguments, **options):
            yield batch


class KafkaRig:
    name = "kafka"

    def __init__(self, service):
        self.service = service
        self.address = service.bootstrap
        self.config = {"bootstrap.servers": self.address, "fetch.wait.max.ms": 20, "log_level": 2}

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        pass

    async def stream(self, partitions=1):
        return self.service.create_topic(partitions=partitions)

    def window(self, size):
        return {"max_uncommitted": size}

    async def refusing_stream(self):
        return self.service.create_topic(config={"max.message.bytes": "1"})

    async def broadcast(self, groups):
        """A stream of which each of `groups` gets every message."""
        return await self.stream(partitions=3)

    async def broadcaster(self, stream, serializer):
        return self.producer(serializer)

    def producer(self, serializer):
        return Awaited(kafka.EventProducer(self.config, serializer))

    async def consumer(self, stream, deserializer, **options):
        return await self.listener(stream, stream, deserializer, **options)

    async def listener(self, stream, group, deserializer, **options):
        config = self.config | {"group.id": group}
        options = {"idle_timeout": 0.5, **options}
        return Awaited(kafka.EventConsumer(config, deserializer, topics=[stream], **options))

    async def send(self, stream, bodies, headers=None):
        client = Producer(self.config | {"sticky.partitioning.linger.ms": 0})
        for body in bodies:
            client.produce(stream, body, headers=headers)
        assert client.flush(60) == 0

    async def read(self, stream):
        """The messages that the stream's consumers have not finished."""
        with Consumer(self.config | {"group.id": stream, "enable.auto.commit": False}) as client:
            numbers = client.list_topics(stream, 30).topics[stream].partitions
            starts = client.committed([TopicPartition(stream, n) for n in numbers], 30)
            starts = [TopicPartition(stream, p.partition, max(p.offset, 0)) for p in starts]
            count = sum(client.get_watermark_offsets(p, 30)[1] - p.offset for p in starts)
            client.assign(starts)
            messages = client.consume(count, 30) if count else []
        assert len(messages) == count
        headers = [{k: v.decode() for k, v in each.headers() or ()} for each in messages]
        return list(map(Raw, [each.value() for each in messages], headers))


class RabbitRig:
    name = "rabbitmq"

    def __init__(self, service):
        self.service = service
        self.address = service.url

    async def __aenter__(self):
        self.connection = await aio_pika.connect_robust(self.address, reconnect_interval=0.1)
        self.channel = await self.connection.channel()
        return self

    async def __aexit__(self, *_):
        await self.connection.close()

    async def stream(self, partitions=1, **arguments):
        arguments = {f"x-{name.replace('_', '-')}": value for name, value in arguments.items()}
        name = f"q-{uuid.uuid4().hex}"
        return (await self.channel.declare_queue(name, durable=True, arguments=arguments)).name

    def window(self, size):
        return {"prefetch": size}

    async def refusing_stream(self):
        return await self.stream(max_length=0, overflow="reject-publish")

    async def broadcast(self, groups):
        """A stream of which each of `groups` gets every message."""
        exchange = await self.channel.declare_exchange(f"x-{uuid.uuid4().hex}", "fanout")
        for group in groups:
            await (await self.channel.declare_queue(group, durable=True)).bind(exchange)
        return exchange.name

    async def broadcaster(self, stream, serializer):
        return rabbitmq.EventProducer(await self.channel.get_exchange(stream), serializer)

    async def listener(self, stream, group, deserializer, **options):
        return await self.consumer(group, deserializer, **options)

    def producer(self, serializer):
        return rabbitmq.EventProducer(self.channel.default_exchange, serializer)

    async def consumer(self, stream, deserializer, **options):
        queue = await self.channel.get_queue(stream)
        return rabbitmq.EventConsumer(queue, deserializer, **{"idle_timeout": 0.3, **options})

    async def send(self, stream, bodies, headers=None):
        messages = [aio_pika.Message(body, headers=headers, delivery_mode=2) for body in bodies]
        await asyncio.gather(*(self.channel.default_exchange.publish(m, stream) for m in messages))

    async def read(self, stream):
        """The messages that the stream's consumers have not finished. It takes them out."""
        return [Raw(each.body, each.headers) for each in await self.messages(stream)]

    async def messages(self, stream):
        queue, messages = await self.channel.get_queue(stream), []
        while message := await queue.get(no_ack=True, fail=False, timeout=30):
            messages.append(message)
        return messages


STOMPS_OWN = {"ack", "content-length", "content-type", "destination", "expires", "message-id"}
STOMPS_OWN |= {"persistent", "priority", "redelivered", "subscription", "timestamp", "type"}


class ActiveMQRig:
    name = "activemq"

    def __init__(self, service):
        self.service = service
        self.address = service.url

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        pass

    async def stream(self, partitions=1):
        return f"q-{uuid.uuid4().hex}"

    def window(self, size):
        return {"prefetch": size}

    async def refusing_stream(self):
        await self.send(name := f"full.{uuid.uuid4().hex}", [b"fills it"])
        return name

    async def broadcast(self, groups):
        """A stream of which each of `groups` gets every message."""
        topic = f"/topic/t-{uuid.uuid4().hex}"
        for group in groups:
            async with await self.listener(topic, group, Deserializer(Registry("memory://"))):
                pass
        return topic

    async def broadcaster(self, stream, serializer):
        return self.producer(serializer)

    async def listener(self, stream, group, deserializer, **options):
        return await self.consumer(stream, deserializer, subscription=group, **options)

    def producer(self, serializer, **options):
        return activemq.EventProducer(self.address, serializer, **options)

    async def consumer(self, stream, deserializer, **options):
        options = {"idle_timeout": 0.5, "destination": stream, **options}
        return activemq.EventConsumer(self.address, deserializer, **options)

    @asynccontextmanager
    async def client(self):
        url = urlsplit(self.address)
        server = stompman.ConnectionParameters(url.hostname, url.port, url.username, url.password)
        patient = {"heartbeat": stompman.Heartbeat(60_000, 60_000), "connect_timeout": 30}
        async with stompman.Client([server], **patient, connection_confirmation_timeout=30) as one:
            yield one

    async def send(self, stream, bodies, headers=None, **options):
        options |= {"headers": {"persistent": "true", **(headers or {})}, "receipt_timeout": 60}
        async with self.client() as client:
            await asyncio.gather(*(client.send(each, stream, **options) for each in bodies))

    async def read(self, stream):
        """The messages that the stream's consumers have not finished."""
        return [
            Raw(each.body, {k: v for k, v in each.headers.items() if k not in STOMPS_OWN})
            for each in await self.messages(stream)
        ]

    async def messages(self, stream):
        frames = asyncio.Queue()
        async with self.client() as client:
            browser = await client.subscribe_with_manual_ack(
                stream, frames.put, ack="auto", headers={"browser": "true"}
            )
            messages = []
            while (frame := await asyncio.wait_for(frames.get(), 30)).headers["message-id"] != "0":
                messages.append(frame)
            await browser.unsubscribe()
        return messages


RIGS = {"kafka": KafkaRig, "rabbitmq": RabbitRig}
"""Those with blocking classes too."""
ALL_RIGS = RIGS | {"activemq": ActiveMQRig}


def bodies(messages):
    return [each.body for each in messages]
