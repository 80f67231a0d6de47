"""Reads, sends and redrives on Kafka. Partitions are assigned, so no consumer group is joined."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from time import monotonic, sleep
from typing import Any
from uuid import uuid4

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from wiretag.adapters.headers import Pairs
from wiretag.adapters.kafka.client import SAFE, connection_settings
from wiretag.adapters.kafka.tools.connection import (
    QUIET,
    Config,
    client_config,
    connect,
    interruptible,
)
from wiretag.adapters.kafka.tools.partitions import (
    as_message,
    bounds_of,
    fetch,
    last,
    partitions_of,
    since,
)
from wiretag.adapters.kafka.tools.readers import census
from wiretag.adapters.kafka.tools.redrive import send_back
from wiretag.adapters.kafka.tools.rehearsal import rehearse
from wiretag.adapters.readers.census import Census
from wiretag.adapters.tools.broker import TIMEOUT, RawMessage, ReadRequest
from wiretag.adapters.tools.errors import UsageError
from wiretag.adapters.tools.redrive import RedriveRequest, RedriveResult
from wiretag.adapters.tools.rehearsal import Received, Scenario
from wiretag.serdes.errors import BrokerError, EncodeError
from wiretag.serdes.schema import Schema

_RECORD_OVERHEAD = 36
_PRODUCER = {"allow.auto.create.topics": False, "message.timeout.ms": 2 * TIMEOUT * 1000}
_CREATION_TIMEOUT = 10
_NOT_YET = {KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.LEADER_NOT_AVAILABLE}
# The client's defaults would hold several hundred megabytes of a backlog.
_CONSUMER = {
    "queued.min.messages": 10_000,
    "queued.max.messages.kbytes": 4096,
    "fetch.queue.backoff.ms": 5,
    "fetch.wait.max.ms": 100,
}
_NO_SIDE_EFFECTS = {
    "allow.auto.create.topics": False,
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
}
# A dead letter has been on the broker before, perhaps past a size limit by being compressed.
_FOR_REDRIVE = {"compression.type": "gzip", "message.max.bytes": 1_000_000_000}


def open_broker(options: Mapping[str, Any], note: Callable[[str], None]) -> "KafkaBroker":
    if isinstance(config := options.get("kafka"), Mapping):  # From Python.
        return KafkaBroker(QUIET | connection_settings(config), note)
    file, settings = options.get("kafka_config", ()), options.get("kafka_settings", ())
    return KafkaBroker(client_config(options.get("kafka"), file, settings), note)


class KafkaBroker:
    """The `Broker` for Kafka."""

    has_topics = True

    def __init__(self, config: Config, note: Callable[[str], None]) -> None:
        self._config = config
        self._note = note
        self._producer_defaults: Config = dict(_PRODUCER)
        self._partitions: dict[str, list[int]] = {}

    @property
    def description(self) -> str:
        return f"Kafka at {self._config['bootstrap.servers']}"

    def read(self, name: str, request: ReadRequest) -> Generator[list[RawMessage]]:
        start, follow = request.options, not request.stop_at_end
        if len(start) > 1:
            raise UsageError("give only one of --from-beginning, --last and --since")
        with _reporting(name), closing(self._consumer(f"wiretag-tail-{uuid4().hex}")) as consumer:
            bounds = bounds_of(consumer, name)
            if "last" in start:
                bounds = last(consumer, name, bounds, start["last"])
            elif "since" in start:
                bounds = since(consumer, name, bounds, start["since"])
            elif follow and "from_beginning" not in start:
                bounds = {n: each[len(each) :] for n, each in bounds.items()}
            if follow:
                self._note(f"Following topic {name}.")
            for batch in fetch(consumer, name, bounds, request.count, follow=follow):
                yield [as_message(name, each) for each in batch]

    def with_schema(self, message: RawMessage, schema: Schema, *, is_new: bool) -> RawMessage:
        return message

    def check(self, message: RawMessage) -> None:
        if any("\0" in name for name, _ in message.headers or ()):
            raise EncodeError(
                "a header's name has a NUL character, at which the client would cut it"
            )
        size = _RECORD_OVERHEAD + len(message.value or b"") + len(message.key or b"")
        size += sum(len(k.encode()) + len(_as_bytes(v) or b"") for k, v in message.headers or ())
        if size > self._largest:
            raise EncodeError(f"it takes {size:,} bytes; -X message.max.bytes is {self._largest}")

    def find(self, name: str) -> None:
        may_create = str(self._config.get("allow.auto.create.topics")).lower() == "true"
        deadline = monotonic() + _CREATION_TIMEOUT * may_create
        with _reporting(name):
            while name not in self._partitions:
                try:
                    self._partitions[name] = partitions_of(self._producer, name)
                except KafkaException as error:
                    # The request that makes the broker create a topic does not wait for that.
                    if error.args[0].code() not in _NOT_YET or monotonic() > deadline:
                        raise
                    sleep(0.1)

    def send(self, name: str, messages: Sequence[RawMessage]) -> None:
        """One that goes back to its own topic keeps its partition, whatever chose that."""
        self.find(name)
        producer, partitions = self._producer, self._partitions[name]
        errors: list[KafkaError] = []

        def report(error: KafkaError | None, _: object) -> None:
            if error is not None:
                errors.append(error)

        with _reporting(name):
            for value, key, headers, metadata in messages:
                is_back = metadata.get("topic") == name and metadata.get("partition") in partitions
                given: Pairs = [(header, _as_bytes(v)) for header, v in headers or ()]
                partition = int(metadata["partition"]) if is_back else -1
                producer.produce(name, value, key, partition, report, None, 0, given or None)
            while producer.flush(0.1):
                pass  # In short waits, so that signals are handled.
            if errors:
                raise KafkaException(errors[0])

    def redrive(self, name: str, request: RedriveRequest) -> Generator[list[RedriveResult]]:
        self._producer_defaults |= _FOR_REDRIVE
        with _reporting(name), closing(self._consumer(request.group)) as consumer:
            yield from send_back(self, consumer, name, request)

    def census(self, name: str, options: Mapping[str, Any]) -> Census:
        with _reporting(name), closing(self._consumer(f"wiretag-tail-{uuid4().hex}")) as consumer:
            return census(connect(self._config), consumer, name)

    def held(self, name: str) -> Iterator[RawMessage]:
        for batch in self.read(name, ReadRequest(stop_at_end=True)):
            yield from batch

    def rehearse(self, scenario: Scenario) -> Received:
        return rehearse(self._config, scenario)

    def close(self) -> None:
        if "_producer" in vars(self):
            self._producer.purge()  # Or it would linger over what was given up.

    @cached_property
    def _largest(self) -> int:
        given = str(self._config.get("message.max.bytes"))
        return int(given) if given.isdecimal() else 1_000_000

    @cached_property
    def _producer(self) -> Producer:
        connect(self._config)
        return Producer(self._producer_defaults | self._config | SAFE)

    def _consumer(self, group: str) -> Consumer:
        connect(self._config)
        return Consumer(_CONSUMER | self._config | _NO_SIDE_EFFECTS | {"group.id": group})


@contextmanager
def _reporting(topic: str) -> Iterator[None]:
    try:
        with interruptible():
            yield
    except KafkaException as error:
        raise BrokerError(f"Kafka, topic {topic!r}: {error.args[0].str()}") from error
    except UnicodeError as error:
        raise UsageError("a name or a Kafka setting is not UTF-8") from error
    except BufferError as error:
        raise BrokerError("the -X queue.buffering.max settings are too low") from error


def _as_bytes(header: Any) -> bytes | None:
    """RabbitMQ's headers have more types."""
    if isinstance(header, bytes | bytearray):
        return bytes(header)
    return None if header is None else str(header).encode()
