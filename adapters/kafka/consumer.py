"""Consuming from Kafka: an offset is stored for commit only once the ledger releases it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from time import monotonic, sleep
from typing import Any, Self

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from wiretag.adapters.kafka.offsets import Offsets
from wiretag.adapters.ledger import PATIENCE, RECHECK, Ledger, logger
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError
from wiretag.serdes.event import Event
from wiretag.serdes.subjects import MessageContext

_DEFAULTS = {"auto.offset.reset": "earliest"}
_OWNED = {
    "enable.auto.offset.store": False,
    "enable.auto.commit": True,
    "enable.partition.eof": False,
}
_BATCH = 500
_TICK = 0.1  # Seconds between visits to the client while a batch is worked off.
_JOIN_TIMEOUT = 60  # Longer than a dead member holds up its group by default.
_PASSING_ERRORS = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._TRANSPORT,
}


class EventConsumer:
    """A member of a consumer group, to iterate over. Only `done` may be called by other threads."""

    def __init__(
        self,
        config: Mapping[str, Any],
        deserializer: Deserializer,
        *,
        topics: Sequence[str],
        key_deserializer: Callable[[bytes | None, Any], Any] | None = None,
        auto_done: bool = True,
        idle_timeout: float | None = None,
        max_uncommitted: int = 10_000,
    ) -> None:
        self._deserializer = deserializer
        self._deserialize_key = key_deserializer
        self._auto_done = auto_done
        self._idle_timeout = idle_timeout
        self._max_uncommitted = max_uncommitted
        self._ledger: Ledger[Message] = Ledger(Message.offset)
        self._offsets = Offsets()
        self._context = MessageContext(None)
        self._errors: list[KafkaError] = []
        self._joined_at: float | None = None
        self._paused: list[TopicPartition] = []
        self._closed = False
        try:
            self._client = Consumer({**_DEFAULTS, **config, **_OWNED})
            self._client.subscribe(
                [topics] if isinstance(topics, str) else list(topics),
                on_assign=self._on_assign,
                on_revoke=self._on_revoke,
                on_lost=self._on_lost,
            )
        except (KafkaException, TypeError, ValueError) as error:
            raise BrokerError(f"the Kafka consumer's settings are not valid: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(quietly=error is not None)

    def __iter__(self) -> Iterator[Event]:
        if self._closed:
            raise BrokerError("the Kafka consumer is closed")
        ledger, read, auto_done = self._ledger, self._read, self._auto_done
        waiting, in_hand, log = ledger.waiting, ledger.in_hand, ledger.log
        loop = ledger.begin_loop()
        due = 0.0
        while ledger.loop is loop:
            if not waiting or monotonic() > due:
                if not self._await_messages():
                    ledger.end_loop()
                    return
                due = monotonic() + _TICK
            event = read(waiting[0])  # If this raises, the message stays first in line.
            waiting.popleft()
            key = id(event)
            in_hand[key] = event
            yield event
            # `ledger.finish`, without the call and the lock that this thread can do without.
            if auto_done and in_hand.pop(key, None) is not None:
                log[key] = event

    def done(self, event: Event) -> None:
        """Finishes `event`. Does nothing if it is finished already, or was taken back."""
        self._ledger.finish(event)

    def close(self) -> None:
        """Commits what is done and leaves the group. Events in hand stay uncommitted."""
        self._close(quietly=False)

    def _read(self, message: Message) -> Event:
        context = self._context
        context.topic = message.topic()
        context.headers = headers = message.headers()
        event: Event = self._deserializer.read(message.value(), context)
        key = message.key()
        if self._deserialize_key is not None:
            event.key = self._deserialize_key(key, MessageContext(context.topic, "key", headers))
        elif key is not None:
            event.key = key.decode("utf-8", "surrogateescape")
        event.message = message
        return event

    def _await_messages(self) -> bool:
        """Serves the client until a message is waiting. False if the stream went quiet."""
        since = monotonic()
        self._serve(0)
        while not self._ledger.waiting:
            if self._ledger.awaits_output():
                since = monotonic()  # That may be why nothing is fetched.
            elif self._is_quiet(since):
                return False
            self._serve(RECHECK if self._paused else _TICK)
        return True

    def _is_quiet(self, since: float) -> bool:
        if self._idle_timeout is None:
            return False
        if self._joined_at is not None:
            return monotonic() > max(since, self._joined_at) + self._idle_timeout
        if monotonic() > since + self._idle_timeout + _JOIN_TIMEOUT:
            raise BrokerError("the Kafka consumer could not join its group. Check the brokers.")
        return False

    def _serve(self, timeout: float) -> None:
        """Stores offsets, keeps the place in the group, and fetches."""
        self._store()
        self._ledger.check_output()
        try:
            self._throttle()
            self._accept(self._fetch(timeout))
        except KafkaException as error:
            self._errors.append(error.args[0])
        while self._errors:
            # One that raises stays, since the client may have passed over what it could not fetch.
            self._judge(self._errors[0])
            del self._errors[0]

    def _fetch(self, timeout: float) -> list[Message]:
        # `consume` would wait for a full batch, so it only takes what has already arrived.
        if timeout or self._ledger.waiting:
            message = self._client.poll(timeout)
            return [] if message is None else [message]
        room = self._max_uncommitted - len(self._offsets)
        return self._client.consume(max(1, min(_BATCH, room)), 0)

    def _accept(self, batch: list[Message]) -> None:
        if errors := [error for error in map(Message.error, batch) if error is not None]:
            self._errors += errors
            batch = [message for message in batch if message.error() is None]
        self._ledger.waiting.extend(self._offsets.track(batch))

    def _judge(self, error: KafkaError) -> None:
        if error.fatal() or not (error.retriable() or error.code() in _PASSING_ERRORS):
            raise BrokerError(f"the Kafka consumer cannot go on: {error.str()}")
        logger.warning("Kafka: %s", error.str())
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and self._joined_at is None:
            self._joined_at = monotonic()  # A topic that is yet to be made is a quiet one.

    def _throttle(self) -> None:
        """Bounds memory. Pausing discards the client's own buffer, so resuming waits for half."""
        uncommitted = len(self._offsets)
        if not self._paused and uncommitted >= self._max_uncommitted:
            self._paused = self._client.assignment()
            self._client.pause(self._paused)
            logger.info("Fetching pauses, since %d events are uncommitted", uncommitted)
        elif uncommitted <= self._max_uncommitted // 2:
            self._resume()

    def _resume(self) -> None:
        if self._paused:
            self._client.resume(self._paused)
            self._paused = []

    def _store(self) -> None:
        for message in self._offsets.advance(self._ledger.release()):
            try:
                self._client.store_offsets(message)
            except KafkaException as error:
                logger.warning("An offset was not stored, so events may come again: %s", error)

    def _drain(self) -> None:
        deadline = monotonic() + PATIENCE
        self._store()
        while self._ledger.awaits_output() and monotonic() < deadline:
            sleep(RECHECK)
            self._store()

    def _on_assign(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        self._offsets.assign(partitions)
        self._joined_at = monotonic()
        self._resume()  # So that `_throttle` starts afresh, and takes in the new partitions.

    def _on_revoke(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        if not self._closed:
            self._drain()  # The client commits what is stored as it hands the partitions over.
            self._on_lost(client, partitions)

    def _on_lost(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        self._offsets.revoke(partitions)
        self._ledger.disown(self._offsets.is_foreign)
        if len(partitions) >= len(client.assignment()):
            self._joined_at = None

    def _close(self, *, quietly: bool) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            self._ledger.take_back()
            self._drain()
        finally:
            try:
                self._ledger.close(quietly=quietly)
            finally:
                self._client.close()
