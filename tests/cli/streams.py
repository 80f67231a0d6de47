"""Streams for the commands to work on, filled and read by clients that are not ours."""

from typing import NamedTuple
from uuid import uuid4
from warnings import catch_warnings

import pika
from confluent_kafka import Consumer, Producer, TopicPartition

from wiretag.adapters.kafka.tools.broker import KafkaBroker
from wiretag.adapters.rabbitmq.tools.broker import RabbitMQBroker


class Raw(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    headers: tuple = ()


class OnKafka:
    def __init__(self, kafka, registry_url):
        self.config = {"bootstrap.servers": kafka.bootstrap}
        self.address = "--kafka", kafka.bootstrap
        self.options = *self.address, "--registry", registry_url
        self.whole = "--stop-at-end", *self.options
        self.exporting = self.following = self.options
        self.create = kafka.create_topic
        self._watcher = Consumer(self.config | {"group.id": "unused"})

    def close(self):
        self._watcher.close()

    def as_the_commands_see_it(self):
        return KafkaBroker(self.config, print)

    def length(self, name):
        return self._watcher.get_watermark_offsets(TopicPartition(name, 0), 60)[1]

    def put(self, name, messages, partition=0):
        producer = Producer(self.config)
        for value, key, headers in messages:
            producer.produce(name, value, key, partition, headers=list(headers))
        assert producer.flush(60) == 0

    def take(self, name, partition=0):
        settings = {"group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 5}
        consumer = Consumer(self.config | settings | {"enable.partition.eof": True})
        consumer.assign([TopicPartition(name, partition, 0)])
        taken = []
        while not (message := consumer.poll(60)).error():
            taken.append(Raw(message.value(), message.key(), tuple(message.headers() or ())))
        consumer.close()
        return taken


class OnRabbitMQ:
    """A stream is a fanout exchange, and a queue of the same name."""

    def __init__(self, rabbitmq, registry_url):
        self.address = "--amqp", rabbitmq.url
        self.options = *self.address, "--registry", registry_url
        self.whole = self.exporting = "--peek", 10_000, *self.options
        self.following = "--bind", *self.options
        with catch_warnings(action="ignore", category=DeprecationWarning):
            connection = pika.BlockingConnection(pika.URLParameters(f"{rabbitmq.url}?heartbeat=0"))
        self.channel = connection.channel()
        self.channel.confirm_delivery()
        self.close = connection.close

    def as_the_commands_see_it(self):
        return RabbitMQBroker(self.address[1], print)

    def create(self, exchange=None, **arguments):
        name = f"q-{uuid4().hex[:12]}"
        arguments = {f"x-{key.replace('_', '-')}": value for key, value in arguments.items()}
        self.channel.exchange_declare(exchange or name, "fanout")
        self.channel.queue_declare(name, durable=True, arguments=arguments)
        self.channel.queue_bind(name, exchange or name)
        return name

    def put(self, name, messages):
        for value, key, headers in messages:
            properties = pika.BasicProperties(headers=dict(headers))
            self.channel.basic_publish(name, (key or b"").decode(), value or b"", properties)

    def take(self, name):
        taken = []
        while (got := self.channel.basic_get(name, auto_ack=True))[0]:
            method, properties, body = got
            headers = tuple((properties.headers or {}).items())
            taken.append(Raw(body or None, method.routing_key.encode() or None, headers))
        return taken

    def length(self, name):
        return self.channel.queue_declare(name, passive=True).method.message_count
