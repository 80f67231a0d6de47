"""The brokers and a third-party registry, each in a container with one port on loopback."""

import logging
import os
import socket
import time
import uuid
from functools import cached_property
from pathlib import Path
from typing import ClassVar
from urllib.request import urlopen

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec
from docker.errors import DockerException
from testcontainers.core.container import DockerContainer

from tests.services import unavailable

HOST = "127.0.0.1"
START_TIMEOUT = 120  # seconds


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


class Service:
    image: str
    inner_port: int

    def __init__(self):
        # Chosen here, since a port that the engine chose would change on a restart.
        self.port = free_port()

    def __enter__(self):
        name = type(self).__name__
        try:
            self._container = DockerContainer(self.image)
        except DockerException:
            unavailable(f"{name}: no container engine is running")
        self._container.ports[self.inner_port] = (HOST, self.port)
        self._configure()
        try:
            self._container.start()
            self._wait_for(self._probe)
        except DockerException as error:
            self._container.stop()
            unavailable(f"{name}: cannot run {self.image}: {error}")
        except BaseException:
            self._container.stop()
            raise
        return self

    def __exit__(self, *_):
        self._container.stop()

    def restart(self):
        """Shuts down and comes back, at the same address and with the same data."""
        self._container.get_wrapped_container().restart(timeout=30)
        self._wait_for(self._probe)

    def _configure(self):
        pass

    def _probe(self):
        """Raises until the service can be used."""
        raise NotImplementedError

    def _wait_for(self, probe):
        container = self._container.get_wrapped_container()
        deadline = time.monotonic() + START_TIMEOUT
        while True:
            try:
                return probe()
            except (OSError, KafkaException) as error:
                container.reload()
                if container.status != "running" or time.monotonic() > deadline:
                    log = container.logs(tail=40).decode()
                    raise RuntimeError(f"{self.image} is not ready. Its log:\n{log}") from error
                time.sleep(0.1)


class Kafka(Service):
    image = os.environ.get("WIRETAG_KAFKA_IMAGE", "apache/kafka:4.1.1")
    inner_port = 9092

    @property
    def bootstrap(self):
        return f"{HOST}:{self.port}"

    def create_topic(self, prefix="t", partitions=1, config=()):
        name = f"{prefix}-{uuid.uuid4().hex[:12]}"
        admin = self._admin()
        admin.create_topics([NewTopic(name, partitions, config=dict(config))])[name].result()
        ends = {TopicPartition(name, n): OffsetSpec.latest() for n in range(partitions)}
        self._wait_for(lambda: [end.result() for end in admin.list_offsets(ends).values()])
        return name

    def _admin(self):
        # With a logger, refused connections stay off the terminal.
        return AdminClient({"bootstrap.servers": self.bootstrap}, logger=logging.getLogger("kafka"))

    def _configure(self):
        self._container.with_env_file(Path(__file__).parents[2] / "docker/kafka.env")
        listeners = f"CLIENT://{self.bootstrap},INTERNAL://localhost:9094"
        self._container.with_env("KAFKA_ADVERTISED_LISTENERS", listeners)

    def _probe(self):
        if not self._admin().list_topics(timeout=1).brokers:
            raise ConnectionError("no broker has registered")


class LockedKafka(Kafka):
    """Lets in only a client with the password."""

    login: ClassVar = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "PLAIN",
        "sasl.username": "me",
        "sasl.password": "s3cret",
    }

    def _configure(self):
        super()._configure()
        jaas = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_me="s3cret";'
        self._container.with_envs(
            KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=(
                "CLIENT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT"
            ),
            KAFKA_SASL_ENABLED_MECHANISMS="PLAIN",
            KAFKA_LISTENER_NAME_CLIENT_PLAIN_SASL_JAAS_CONFIG=jaas,
        )

    def _admin(self):
        return AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0, **self.login})


class RabbitMQ(Service):
    image = os.environ.get("WIRETAG_RABBITMQ_IMAGE", "rabbitmq:4.2")
    inner_port = 5672

    @property
    def url(self):
        return f"amqp://guest:guest@{HOST}:{self.port}/"

    @cached_property
    def management_url(self):
        """The plugin is enabled on first use, since it slows each restart."""
        status, output = self._container.exec(["rabbitmq-plugins", "enable", "rabbitmq_management"])
        assert status == 0, output.decode()
        url = f"http://{HOST}:{self._management_port}"
        self._wait_for(lambda: urlopen(url, timeout=5).close())
        return url

    def _configure(self):
        self._management_port = free_port()
        self._container.ports[15672] = (HOST, self._management_port)

    def ctl(self, *args):
        """Runs rabbitmqctl and returns what it printed."""
        status, output = self._container.exec(["rabbitmqctl", *args])
        assert status == 0, output.decode()
        return output.decode()

    def _probe(self):
        # The engine accepts connections before the broker does, so wait for a greeting.
        with socket.create_connection((HOST, self.port), timeout=5) as connection:
            connection.sendall(b"AMQP\0\0\x09\x01")
            if not connection.recv(1):
                raise ConnectionError("closed without a greeting")


class ActiveMQ(Service):
    image = os.environ.get("WIRETAG_ACTIVEMQ_IMAGE", "apache/activemq:6.3.2")
    inner_port = 61613

    @property
    def url(self):
        return f"stomp://guest:guest@{HOST}:{self.port}"

    def _configure(self):
        settings = Path(__file__).parents[2] / "docker/activemq.xml"
        self._container.with_volume_mapping(settings, "/opt/apache-activemq/conf/activemq.xml")

    def _probe(self):
        with socket.create_connection((HOST, self.port), timeout=5) as connection:
            connection.sendall(b"CONNECT\naccept-version:1.2\n\n\0")
            if not connection.recv(100).startswith(b"CONNECTED"):
                raise ConnectionError("closed without a greeting")


class ForeignRegistry(Service):
    """Apicurio Registry, in memory, through its Confluent-compatible API."""

    image = os.environ.get("WIRETAG_REGISTRY_IMAGE", "apicurio/apicurio-registry-mem:2.3.1.Final")
    inner_port = 8080

    @property
    def url(self):
        return f"http://{HOST}:{self.port}/apis/ccompat/v6"

    def _probe(self):
        urlopen(f"{self.url}/subjects", timeout=5).close()
