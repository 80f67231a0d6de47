"""A member of a consumer group: it fetches for a `ConsumerState`, and stores its offsets."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import compress
from math import inf
from time import monotonic, sleep
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.cimpl import Consumer  # Not one that an instrumentor has put in its place.

from wiretag.adapters import forks
from wiretag.adapters.delivery.actions import (
    RECHECK,
    AbortTransaction,
    Commit,
    CommitTransaction,
    Poll,
    Work,
)
from wiretag.adapters.delivery.blocking import drain
from wiretag.adapters.delivery.metadata_columns import Getter, Metadata
from wiretag.adapters.delivery.options import Settings
from wiretag.adapters.delivery.state import ConsumerState
from wiretag.adapters.delivery.transport import Backlog
from wiretag.adapters.kafka import errors
from wiretag.adapters.kafka.announcements import AnnouncementTopic
from wiretag.adapters.kafka.dead_letters import DeadLetterTopic
from wiretag.adapters.kafka.decoder import KafkaDecoder
from wiretag.adapters.kafka.lag import Lag
from wiretag.adapters.kafka.seeks import Partition, Seeks
from wiretag.adapters.kafka.transactions import Transactions
from wiretag.adapters.log import logger
from wiretag.adapters.readers.announcer import Announcer
from wiretag.adapters.telemetry.stock import follow_instrumentor
from wiretag.serdes.errors import BrokerError

Listener = Callable[[list[Partition]], object]

_DEFAULTS = {"auto.offset.reset": "earliest"}
_OWNED = {
    "enable.auto.offset.store": False,
    "enable.auto.commit": True,
    "enable.partition.eof": False,
}
_BATCH = 500
_JOIN_TIMEOUT = 60  # Longer than a dead member holds up its group by default.
_LAG_INTERVAL = 0.5
_PAUSE_DELAY = 0.2
_REJOIN_DELAY = 0.5


class KafkaTransport:
    """Connects a `ConsumerState` to confluent-kafka's `Consumer`."""

    broker = "kafka"
    commits_offsets = True

    def __init__(
        self,
        config: Mapping[str, Any],
        topics: Sequence[str],
        reader: KafkaDecoder,
        settings: Settings,
        dead_letter: str | None,
        max_uncommitted: int,
        service: str | None,
    ) -> None:
        self.read, self.reader_with = reader.read, reader.reader_with
        self.has_dead_letter = dead_letter is not None
        self.assignment: tuple[Partition, ...] | None = None
        self.lag: int | None = None
        self.seeks = Seeks()
        self.on_assign: Listener = lambda _: None
        self.on_revoke: Listener = lambda _: None
        self.state: ConsumerState[Message] = ConsumerState(self, settings)
        self._config, self._topics = {**_DEFAULTS, **config, **_OWNED}, list(topics)
        self._max_uncommitted = max_uncommitted
        self._lag = Lag(
            starts_at_end=self._config["auto.offset.reset"] in ("latest", "largest", "end")
        )
        self._errors: list[KafkaError | BaseException] = []
        self._paused: list[TopicPartition] = []
        self._transactions: Transactions | None = None
        self._dead_letters: DeadLetterTopic | None = None
        self._is_open = self._is_closed = self._is_cut_off = False
        self._missing_topic: str | None = None
        self._must_check_dead_letters = self.has_dead_letter
        self._join_by = self._rejoin_at = self._pause_at = inf
        self._measure_at = 0.0
        self._announcer = None
        if service is not None:
            self._announcer = Announcer(service, reader.by_subscription(topics), settings)
        try:
            for pattern in (each for each in topics if each.startswith("^")):
                re.compile(pattern)
            self._connect()
            if dead_letter is not None:
                self._dead_letters = DeadLetterTopic(config, dead_letter, topics)
        except (KafkaException, TypeError, ValueError, re.error) as error:
            raise BrokerError(f"the Kafka consumer's settings are not valid: {error}") from error
        forks.watch(self)
        follow_instrumentor(self.broker)

    @property
    def is_paused(self) -> bool:
        return bool(self._paused) or min(self._pause_at, self._rejoin_at) < inf

    @property
    def is_ready(self) -> bool:
        return self.assignment is not None and not self._is_cut_off

    @property
    def waiting_for(self) -> str | None:
        if self._is_cut_off:
            return "the broker"
        if self.assignment is None:
            return "the group to assign partitions"
        return None if self.assignment else self._missing_topic

    @property
    def metadata(self) -> dict[Metadata, Getter]:
        return {
            "key": Message.key,
            "topic": Message.topic,
            "partition": Message.partition,
            "offset": Message.offset,
            "timestamp": lambda each: None if (sent := each.timestamp()[1]) == -1 else sent,
        }

    def key(self, message: Message) -> Hashable:
        return message.key()

    def place(self, message: Message) -> str:
        return (
            f"topic {message.topic()}, partition {message.partition()}, offset {message.offset()}"
        )

    def origin(self, message: Message) -> dict[str, object]:
        return {
            "topic": message.topic(),
            "partition": message.partition(),
            "offset": message.offset(),
            "timestamp": message.timestamp()[1],
            "group": self._config.get("group.id"),
        }

    def backlog(self) -> Backlog:
        """Goes by the ends that the latest fetches reported, which takes no request."""
        ends = {
            each: self._client.get_watermark_offsets(TopicPartition(*each), cached=True)[1]
            for each in self.assignment or ()
        }
        return lambda each: bool(each.offset() < ends.get((each.topic(), each.partition()), 0))

    def after_fork(self) -> None:
        if self._is_open:
            self._errors.append(BrokerError("a Kafka consumer cannot be started before a fork"))
            self._is_closed = True
        forks.abandon(self._client)
        self._is_inherited = True

    def open(self) -> None:
        if not self._is_open:
            self._is_open = True
            if self._is_inherited:
                self._connect()
            self._subscribe()
            if self._announcer is not None:
                connect = partial(AnnouncementTopic, self._config)
                self._announcer.start(connect, self._config.get("group.id"))
        elif self._is_inherited:
            self._raise_errors()

    def poll(self, request: Poll) -> None:
        self.open()
        self._serve(request.timeout)
        self._raise_errors()
        now = monotonic()
        if now >= self._rejoin_at:
            self._rejoin_at = inf
            self._client.unsubscribe()
            self._subscribe()
        if self.assignment is None:
            return self._await_joining(now)
        self._join_by = inf
        if self._must_check_dead_letters and self._dead_letters is not None:
            self._must_check_dead_letters = not self._dead_letters.check()
        while self.seeks.asked and self.assignment:
            offsets = self.seeks.asked.popleft().offsets(self._client, self.assignment)
            drain(self.state, self.perform)
            self.state.revoked(offsets)
            self.seeks.pending |= offsets
        if self.seeks.pending:
            self._lag.starts |= self.seeks.apply(self._client)
        if now >= self._measure_at:
            if self._is_cut_off and not self.state.buffer:
                self._probe(self.assignment)
            self.lag = self._lag.measure(self._client, self.assignment)
            self._measure_at = now + _LAG_INTERVAL
        return None

    def keep_alive(self) -> None:
        if not self._is_closed:
            self.perform(Commit(self.state.committable()))
            self._serve(0)

    def perform(self, work: Work) -> None:
        match work:
            case Commit(messages):
                for message in messages:
                    try:
                        self._client.store_offsets(message)
                    except KafkaException as error:
                        logger.warning(
                            "An offset was not stored, so events may be delivered again: %s", error
                        )
            case CommitTransaction() | AbortTransaction():
                self._end_transaction(work)
            case _:
                assert self._dead_letters is not None
                self._dead_letters.send(work)

    def use_transactions(self, producer: Any) -> None:
        last, self._transactions = self._transactions, None
        if self._dead_letters is not None:
            self._dead_letters.transactional = None
        if last is not None:
            last.close()
        if producer is not None:
            self.open()
            if self.assignment:  # Or the client might later commit an older offset over ours.
                with suppress(KafkaException):
                    self._client.commit(asynchronous=False)
            self._transactions = Transactions(producer, self._client, self.state.output)
            if self._dead_letters is not None:
                self._dead_letters.transactional = self._transactions.client

    def close(self) -> None:
        was_closed, self._is_closed = self._is_closed, True
        with ExitStack() as last:
            if self._announcer is not None:
                last.callback(self._announcer.close)
            if self._dead_letters is not None:
                last.callback(self._dead_letters.close)
            if not (was_closed or self._is_inherited):
                self._errors.clear()
                self._client.close()
        self.assignment = None
        for error in self._errors:
            if isinstance(error, BaseException) and not was_closed:
                raise error  # A rebalance callback's.

    def _connect(self) -> None:
        self._client = Consumer({**self._config, "error_cb": self._note_error})
        self._is_inherited = False

    def _subscribe(self) -> None:
        try:
            self._client.subscribe(
                self._topics, on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
            )
        except (KafkaException, TypeError, ValueError) as error:
            raise BrokerError(f"the Kafka consumer's settings are not valid: {error}") from error

    def _serve(self, timeout: float) -> None:
        """Keeps the place in the group, and fetches."""
        if self._transactions is not None:
            self._transactions.note_membership()
        try:
            if self._throttle():
                sleep(min(timeout, RECHECK))
                return
            room = min(
                _BATCH - len(self.state.buffer), self._max_uncommitted - self.state.uncommitted
            )
            # `consume` would wait for a full batch, so it only takes what has already arrived.
            batch = self._client.consume(room, 0) if room > 0 else []
            if not batch and (timeout or room < 1):
                batch = [] if (message := self._client.poll(timeout)) is None else [message]
        except KafkaException as error:
            self._errors.append(error.args[0])
            return
        if faults := [error for error in map(Message.error, batch) if error is not None]:
            self._errors += faults
            batch = [message for message in batch if message.error() is None]
        if batch:
            self._is_cut_off = False
        # A partition may be revoked during the fetch itself. Its records share one tuple.
        ours: dict[object, Partition] = {
            each: each for each in self.assignment or () if each not in self.seeks.pending
        }
        places = zip(map(Message.topic, batch), map(Message.partition, batch), strict=True)
        partitions = list(map(ours.get, places))
        self.state.received(compress(zip(partitions, batch, strict=True), partitions))

    def _note_error(self, error: KafkaError) -> None:
        if errors.is_refused_login(error):
            self._errors.append(error)
        self._is_cut_off |= error.code() == KafkaError._ALL_BROKERS_DOWN
        if callback := self._config.get("error_cb"):
            self._call(callback, error)

    def _probe(self, assignment: tuple[Partition, ...]) -> None:
        """The client says when all brokers are down, but not when one is back."""
        with suppress(KafkaException):
            self._client.committed([TopicPartition(*each) for each in assignment[:1]], 1)
            self._is_cut_off = False

    def _raise_errors(self) -> None:
        while self._errors:
            error = self._errors[0]
            if isinstance(error, BrokerError):
                raise error
            if isinstance(error, BaseException):
                raise self._errors.pop(0)  # type: ignore[misc]
            if not errors.consumer_recovers_from(error):
                # It stays, since the client may have passed over what it could not fetch.
                raise BrokerError(f"the Kafka consumer cannot go on: {error.str()}")
            del self._errors[0]
            logger.warning("Kafka: %s", errors.explained(error))
            if "Failed to fetch committed offset" in error.str():
                # The client never asks again, and so never fetches. It reports each partition.
                self._rejoin_at = monotonic() + _REJOIN_DELAY
            elif error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and self.assignment is None:
                self.assignment = ()  # A topic that is yet to be made is a quiet one.
                self._missing_topic, self._is_cut_off = f"a topic ({error.str()})", False

    def _await_joining(self, now: float) -> None:
        if self._announcer is not None:  # It is a member while the group waits for a dead one.
            self._announcer.joined(self._client.memberid())
        if (idle_timeout := self.state.settings.idle_timeout) is not None:
            self._join_by = min(self._join_by, now + idle_timeout + _JOIN_TIMEOUT)
        if now > self._join_by:
            self._join_by = inf
            raise BrokerError("the Kafka consumer could not join its group. Check the brokers.")

    def _throttle(self) -> bool:
        """Bounds memory. True if the client should not be polled just now.

        Pausing discards the client's own buffer, so it is put off briefly, and lasts until half
        the room is free.
        """
        uncommitted, now = self.state.uncommitted, monotonic()
        load = max(uncommitted / self._max_uncommitted, len(self.state.buffer) / (2 * _BATCH))
        self._pause_at = min(self._pause_at, now + _PAUSE_DELAY) if load >= 1 else inf
        if not self._paused and load >= 1:
            if now < self._pause_at:
                return True
            self._paused = self._client.assignment()
            self._client.pause(self._paused)
            logger.info("Fetching pauses, since %d events are uncommitted", uncommitted)
        elif load <= 0.5:
            self._resume()
        return False

    def _resume(self) -> None:
        if self._paused:
            self._client.resume(self._paused)
            self._paused = []

    def _end_transaction(self, work: CommitTransaction | AbortTransaction) -> None:
        assert self._transactions is not None
        try:
            if isinstance(work, AbortTransaction):
                self._transactions.abort()
            else:
                self.state.transaction_ended(is_committed=self._transactions.commit(work.messages))
        except BaseException as error:
            # Whether it was committed is unknown, so only the broker can say where to go on.
            self._errors.append(BrokerError(f"the Kafka consumer cannot go on: {error}"))
            raise

    def _assigned(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        added = [(each.topic, each.partition) for each in partitions]
        self.assignment = tuple(sorted({*(self.assignment or ()), *added}))
        self.lag, self._measure_at = None, monotonic() + _LAG_INTERVAL
        self._is_cut_off, self._missing_topic = False, None if added else self._missing_topic
        self._resume()  # So that `_throttle` starts afresh, and takes in the new partitions.
        if self._transactions is not None:
            self._transactions.note_membership()
        if self._announcer is not None:
            self._announcer.joined(client.memberid())
        if added:
            self._call(self.on_assign, added)

    def _revoked(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        if self._transactions is not None:
            self._transactions.note_membership()
        if not self._is_closed:
            # The client commits what is stored as it hands the partitions over.
            self._call(drain, self.state, self.perform)
        self._lost(client, partitions)

    def _lost(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        gone = {(each.topic, each.partition) for each in partitions}
        self.state.revoked(gone)
        self.assignment = tuple(each for each in self.assignment or () if each not in gone) or None
        for partition in gone:
            self.seeks.pending.pop(partition, None)
            self._lag.starts.pop(partition, None)
        if gone:
            self._call(self.on_revoke, sorted(gone))

    def _call(self, function: Callable[..., object], *arguments: object) -> None:
        """An error that passed through the client would make it drop what it has fetched."""
        try:
            function(*arguments)
        except BaseException as error:
            self._errors.append(error)
