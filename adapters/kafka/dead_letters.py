"""Sends dead letters to a topic, with the consumer's own connection settings."""

from collections.abc import Mapping, Sequence
from time import monotonic, sleep
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message

from wiretag.adapters.delivery.actions import RECHECK, TICK
from wiretag.adapters.delivery.dead_letters import DeadLetter
from wiretag.adapters.kafka import errors
from wiretag.adapters.kafka.client import ProducerClient, connection_settings
from wiretag.adapters.kafka.topics import matches
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.errors import BrokerError, DeliveryError

# Whatever the consumer could fetch must fit, and it may have got past a size limit compressed.
_ROOMY = {
    "compression.type": "gzip",
    "message.max.bytes": 1_000_000_000,
    "queue.buffering.max.kbytes": 2**31 - 1,
    "queue.buffering.max.messages": 0,
}
_SETTINGS: dict[str, dict[str, Any]] = {
    "batched": {},
    "alone": {"batch.num.messages": 1},
    "uncompressed": {"batch.num.messages": 1, "compression.type": "none"},
}
# For a copy that is too large: the settings to try next, and which of the choices of headers.
_ATTEMPTS = (("batched", 0), ("alone", 0), ("alone", 1), ("alone", 2), ("uncompressed", 2))
_CREATION_WAIT = 3.0


class DeadLetterTopic:
    """One consumer's dead-letter topic, and the producers that write to it."""

    def __init__(self, config: Mapping[str, Any], topic: str, consumed: Sequence[str]) -> None:
        if any(matches(each, topic) for each in consumed):
            raise BrokerError(f"dead_letter {topic!r} is among the topics that are consumed")
        self.transactional: ProducerClient | None = None
        """Sends the copies instead, so that they are committed with the offsets."""
        self._config = connection_settings(config)
        self._topic = topic
        self._clients: dict[str, ProducerClient] = {}
        self._next_attempts: dict[object, int] = {}
        self._client("batched")

    def check(self) -> bool:
        """Raises if the topic cannot take messages. False if the brokers have not said."""
        producer, deadline = self._client("batched").connected(), monotonic() + _CREATION_WAIT
        try:
            while error := producer.list_topics(self._topic, 1).topics[self._topic].error:
                if monotonic() < deadline:  # A broker may be creating it just now.
                    sleep(TICK)
                elif errors.is_passing(error):
                    return False
                else:
                    raise BrokerError(
                        f"the dead_letter topic {self._topic!r} cannot be used: {error.str()}. "
                        "Check its name, and create it first."
                    )
        except KafkaException:
            return False
        return True

    def send(self, letter: DeadLetter, attempt: int = 0) -> None:
        """The copy has a new timestamp, since an old one would have retention delete it early."""
        message, place = letter.message, (letter.record.partition, letter.message.offset())
        attempt = self._next_attempts.pop(place, attempt)
        settings, choice = _ATTEMPTS[attempt]
        letter.receipt.publisher = client = self.transactional or self._client(settings)

        def fail(failure: DeliveryError | BrokerError, error: KafkaError | None) -> None:
            if error and error.code() in errors.TOO_LARGE and attempt + 1 < len(_ATTEMPTS):
                if not (client.is_transactional and letter.receipt.is_sent):
                    return self.send(letter, attempt + 1)
                remember(self._next_attempts, place, attempt + 1)  # In the next transaction.
                return letter.settle(failure, retriable=True)
            is_aborted = client.is_transactional and getattr(failure, "retriable", False)
            return letter.settle(failure, retriable=is_aborted)

        def report(error: KafkaError | None, _: Message) -> None:
            if error is None:
                letter.settle()
            else:
                fail(client.failure(self._topic, error), error)

        headers, value, key = letter.header_choices()[choice], message.value(), message.key()
        try:
            while not client.produce(self._topic, value, key, -1, report, 0, headers):
                client.poll(RECHECK)
            letter.receipt.is_sent = True
        except (DeliveryError, BrokerError) as failure:
            cause = failure.__cause__
            fail(failure, cause.args[0] if isinstance(cause, KafkaException) else None)

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()  # The originals of any that are left stay uncommitted.

    def _client(self, settings: str) -> ProducerClient:
        if settings not in self._clients:
            self._clients[settings] = ProducerClient(self._config | _ROOMY | _SETTINGS[settings])
            self._clients[settings].name = f"the dead_letter topic {self._topic!r}"
        return self._clients[settings]
