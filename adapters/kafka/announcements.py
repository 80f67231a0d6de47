"""Sends a consumer's announcements to a compacted topic, which it creates if it may."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import KafkaError, KafkaException, NewTopic, Producer

from wiretag.adapters.kafka.client import connection_settings
from wiretag.adapters.readers.announcement import NAME, Announcement
from wiretag.adapters.readers.announcer import SEND_TIMEOUT
from wiretag.serdes.errors import BrokerError

TOPIC_SETTINGS = {
    "cleanup.policy": "compact,delete",
    "retention.ms": str(8 * 24 * 3600_000),
    # The newest segment is never compacted, so a long one would hold every minute's announcements.
    "segment.ms": "600000",
    "min.cleanable.dirty.ratio": "0.1",
}
_PRODUCER = {
    "acks": "all",
    "allow.auto.create.topics": False,  # The broker's own settings would not compact it.
    "compression.type": "gzip",
    "linger.ms": 0,
    "log_level": 0,
    "message.max.bytes": 100_000_000,
    "message.timeout.ms": int(SEND_TIMEOUT * 1000),
}


class AnnouncementTopic:
    """The `Sender` for Kafka."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._config = connection_settings(config)
        self._config.pop("error_cb", None)  # Our troubles are not the consumer's.
        self._is_there = False

    def send(self, message: Announcement) -> None:
        errors: list[KafkaError | None] = []
        was_there, self._is_there = self._is_there, False
        try:
            if not was_there:
                self._create()
            report = lambda error, _: errors.append(error)  # noqa: E731
            self._producer.produce(NAME, message.encode(), message.key, on_delivery=report)
            self._producer.flush()
            if errors[0] is not None:
                raise KafkaException(errors[0])
        except KafkaException as error:
            raise BrokerError(f"Kafka: {error.args[0].str()}") from error
        self._is_there = True

    def close(self) -> None:
        vars(self).pop("_producer", None)

    def _create(self) -> None:
        self._producer.poll(0)  # It may need a new OAuth token.
        if self._producer.list_topics(NAME, SEND_TIMEOUT).topics[NAME].error is None:
            return
        admin = AdminClient(self._config | {"log_level": 0})
        wanted = NewTopic(NAME, num_partitions=1, config=TOPIC_SETTINGS)
        try:
            admin.create_topics([wanted], request_timeout=SEND_TIMEOUT)[NAME].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise BrokerError(
                    f"The topic cannot be created: {error.args[0].str()} "
                    "Create it, and let the consumer write to it."
                ) from error
        self.close()  # The client remembers for a while that the topic was missing.

    @cached_property
    def _producer(self) -> Producer:
        return Producer(self._config | _PRODUCER)
