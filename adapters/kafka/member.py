"""A place in a consumer group: it fetches into a ledger, and stores the offsets that come out."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from time import monotonic, sleep
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from wiretag.adapters.kafka.dead_letters import DeadLetters
from wiretag.adapters.kafka.offsets import Offsets, Partition
from wiretag.adapters.ledger import PATIENCE, RECHECK, TICK, Ledger, logger
from wiretag.adapters.triage import Backlog
from wiretag.serdes.errors import BrokerError

_DEFAULTS = {"auto.offset.reset": "earliest"}
_OWNED = {
    "enable.auto.offset.store": False,
    "enable.auto.commit": True,
    "enable.partition.eof": False,
}
_BATCH = 500
_JOIN_TIMEOUT = 60  # Longer than a dead member holds up its group by default.
_PASSING_ERRORS = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._TRANSPORT,
}


class Member:
    def __init__(
        self,
        config: Mapping[str, Any],
        topics: Sequence[str],
        dead_letter: str | None,
        max_uncommitted: int,
    ) -> None:
        self.ledger: Ledger[Message] = Ledger(Message.offset, self.keep_alive)
        self.dead_letters: DeadLetters | None = None
        self.is_closed = False
        self._max_uncommitted = max_uncommitted
        self._offsets = Offsets()
        self._errors: list[KafkaError] = []
        self._joined_at: float | None = None
        self._paused: list[TopicPartition] = []
        try:
            if dead_letter is not None:
                self.dead_letters = DeadLetters(config, dead_letter, topics)
            self._client = Consumer({**_DEFAULTS, **config, **_OWNED})
            self._client.subscribe(
                list(topics),
                on_assign=self._on_assign,
                on_revoke=self._on_revoke,
                on_lost=self._on_lost,
            )
        except (KafkaException, TypeError, ValueError, re.error) as error:
            raise BrokerError(f"the Kafka consumer's settings are not valid: {error}") from error

    def await_messages(self, loop: object, idle_timeout: float, deadline: float) -> bool:
        """Serves the client until a message is waiting. False if none came in time."""
        ledger, since = self.ledger, monotonic()
        self.serve()
        while not ledger.waiting and ledger.loop is loop:
            if ledger.is_busy():
                since = monotonic()
            elif self._is_quiet(since, idle_timeout):
                return False
            if (left := deadline - monotonic()) <= 0:
                return False
            self.serve(min(left, RECHECK if self._paused else TICK))
        return ledger.loop is loop

    def serve(self, timeout: float = 0) -> None:
        """`keep_alive`, and then raises whatever ends the loop."""
        self.keep_alive(timeout)
        self.ledger.check_output()
        while self._errors:
            # One that raises stays, since the client may have passed over what it could not fetch.
            self._judge(self._errors[0])
            del self._errors[0]

    def keep_alive(self, timeout: float = 0) -> None:
        """Stores offsets, keeps the place in the group, and fetches."""
        if self.is_closed:
            return
        self._store()
        try:
            self._throttle()
            self._accept(self._fetch(timeout))
        except KafkaException as error:
            self._errors.append(error.args[0])

    def backlog(self) -> Backlog:
        """Goes by the ends that the latest fetches reported, which takes no request."""
        ends: dict[Partition, int] = {}
        for partition in self._client.assignment():
            _, end = self._client.get_watermark_offsets(partition, cached=True)
            ends[partition.topic, partition.partition] = end
        return lambda each: bool(each.offset() < ends.get((each.topic(), each.partition()), 0))

    def close(self, *, quietly: bool) -> None:
        if self.is_closed:
            return
        self.is_closed = True
        with ExitStack() as last:
            if self.dead_letters is not None:
                last.callback(self.dead_letters.close)
            last.callback(self._client.close)
            last.callback(self.ledger.close, quietly=quietly)
            self.ledger.stop()
            self.ledger.take_back()
            self._drain()

    def _is_quiet(self, since: float, idle_timeout: float) -> bool:
        if self._joined_at is not None:
            return monotonic() > max(since, self._joined_at) + idle_timeout
        if monotonic() > since + idle_timeout + _JOIN_TIMEOUT:
            raise BrokerError("the Kafka consumer could not join its group. Check the brokers.")
        return False

    def _fetch(self, timeout: float) -> list[Message]:
        # `consume` would wait for a full batch, so it only takes what has already arrived.
        room = min(_BATCH - len(self.ledger.waiting), self._max_uncommitted - len(self._offsets))
        if timeout or room < 1:
            message = self._client.poll(timeout)
            return [] if message is None else [message]
        return self._client.consume(room, 0)

    def _accept(self, batch: list[Message]) -> None:
        if errors := [error for error in map(Message.error, batch) if error is not None]:
            self._errors += errors
            batch = [message for message in batch if message.error() is None]
        self.ledger.waiting.extend(self._offsets.track(batch))

    def _judge(self, error: KafkaError) -> None:
        if error.fatal() or not (error.retriable() or error.code() in _PASSING_ERRORS):
            raise BrokerError(f"the Kafka consumer cannot go on: {error.str()}")
        logger.warning("Kafka: %s", error.str())
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and self._joined_at is None:
            self._joined_at = monotonic()  # A topic that is yet to be made is a quiet one.

    def _throttle(self) -> None:
        """Bounds memory. Pausing discards the client's own buffer, so resuming waits for half."""
        uncommitted = len(self._offsets)
        load = max(uncommitted / self._max_uncommitted, len(self.ledger.waiting) / (2 * _BATCH))
        if not self._paused and load >= 1:
            self._paused = self._client.assignment()
            self._client.pause(self._paused)
            logger.info("Fetching pauses, since %d events are uncommitted", uncommitted)
        elif load <= 0.5:
            self._resume()

    def _resume(self) -> None:
        if self._paused:
            self._client.resume(self._paused)
            self._paused = []

    def _store(self) -> None:
        if self.dead_letters is not None:
            self.dead_letters.poll()
        for message in self._offsets.advance(self.ledger.release()):
            try:
                self._client.store_offsets(message)
            except KafkaException as error:
                logger.warning("An offset was not stored, so events may come again: %s", error)

    def _drain(self) -> None:
        deadline = monotonic() + PATIENCE
        self._store()
        while self.ledger.awaits_output() and monotonic() < deadline:
            sleep(RECHECK)
            self._store()

    def _on_assign(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        self._offsets.assign(partitions)
        self._joined_at = monotonic()
        self._resume()  # So that `_throttle` starts afresh, and takes in the new partitions.

    def _on_revoke(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        if not self.is_closed:
            self._drain()  # The client commits what is stored as it hands the partitions over.
            self._on_lost(client, partitions)

    def _on_lost(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        self._offsets.revoke(partitions)
        self.ledger.disown(self._offsets.is_foreign)
        if len(partitions) >= len(client.assignment()):
            self._joined_at = None
