"""Copies messages to a topic, reaching the brokers just as the consumer does."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from wiretag.adapters.kafka.producer import SAFE, collect
from wiretag.adapters.triage import Letter
from wiretag.serdes.errors import BrokerError

# Naming what stays behind means that no security setting, present or future, is missed.
_NOT_SHARED = (
    *("auto.commit.", "auto.offset.", "check.crcs", "consume", "coordinator.", "enable.auto."),
    *("enable.partition.eof", "fetch.", "group.", "heartbeat.", "isolation.", "max.partition."),
    *("max.poll.", "offset.", "on_commit", "partition.assignment.", "queued.", "session."),
    *("default.topic.config", "max.in.flight", "on_delivery", "stat", "transaction"),
)
# Whatever the consumer could fetch must fit, and it may have got past a size limit compressed.
_ROOMY = {
    "compression.type": "gzip",
    "message.max.bytes": 1_000_000_000,
    "queue.buffering.max.kbytes": 2**31 - 1,
    "queue.buffering.max.messages": 0,
}


class DeadLetters:
    def __init__(self, config: Mapping[str, Any], topic: str, consumed: Sequence[str]) -> None:
        if any(re.match(each, topic) if each[:1] == "^" else each == topic for each in consumed):
            raise BrokerError(f"dead_letter {topic!r} is among the topics that are consumed")
        shared = {name: value for name, value in config.items() if not name.startswith(_NOT_SHARED)}
        self._topic = topic
        self._client = Producer(shared | _ROOMY | SAFE)

    def send(self, letter: Letter[Message]) -> None:
        """The copy has a new timestamp, since an old one would have retention delete it early."""

        def report(error: KafkaError | None, _: object = None) -> None:
            letter.settle(None if error is None else f"topic {self._topic!r}: {error.str()}")

        value, key = letter.message.value(), letter.message.key()
        try:
            self._client.produce(self._topic, value, key, headers=letter.headers, callback=report)
        except KafkaException as error:
            report(error.args[0])

    def poll(self) -> None:
        """Collects confirmations."""
        collect(self._client.poll, 0)

    def close(self) -> None:
        self._client.purge()  # The originals of any that are left stay uncommitted.
        self._client.close()
