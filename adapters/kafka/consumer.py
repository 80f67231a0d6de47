"""Consuming from Kafka: an offset is stored for commit only once the ledger releases it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from math import inf
from time import monotonic
from typing import Any, Generic, Self

from confluent_kafka import Message

from wiretag.adapters.counts import Count, Writer
from wiretag.adapters.kafka import waiting
from wiretag.adapters.kafka.member import Member
from wiretag.adapters.kafka.reader import KeyDeserializer, Reader
from wiretag.adapters.ledger import TICK
from wiretag.adapters.triage import GRACE, MAX_UNKNOWN_IDS, Letter, Triage
from wiretag.serdes.asynchronous import AsyncDeserializer, Miss
from wiretag.serdes.deserializer import Deserializer, T
from wiretag.serdes.errors import BrokerError, DecodeError, RegistryError, RegistryUnavailable
from wiretag.serdes.event import Event


class EventConsumer(Generic[T]):
    """A member of a consumer group, to iterate over.

    Other threads may use `done`, `reject`, `stop` and `counts`.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        deserializer: Deserializer[T] | AsyncDeserializer[T],
        *,
        topics: Sequence[str],
        key_deserializer: KeyDeserializer | None = None,
        dead_letter: str | None = None,
        skip_unknown_types: bool = False,
        unknown_id_grace: float = GRACE,
        max_unknown_ids: int | None = MAX_UNKNOWN_IDS,
        auto_done: bool = True,
        idle_timeout: float | None = None,
        max_uncommitted: int = 10_000,
    ) -> None:
        if max_uncommitted < 1:
            raise BrokerError(f"max_uncommitted must be at least 1, not {max_uncommitted}")
        serdes = deserializer, key_deserializer
        self._read = Reader(*map(waiting.never_waiting, serdes)).read
        self._auto_done = auto_done
        self._idle_timeout = inf if idle_timeout is None else idle_timeout
        self._serve_at = 0.0
        topics = [topics] if isinstance(topics, str) else topics
        self._member = Member(config, topics, dead_letter, max_uncommitted)
        self._ledger = self._member.ledger
        self._triage = Triage(
            self._ledger,
            partial(_origin, config.get("group.id")),
            _place,
            Reader(*map(waiting.blocking, serdes)).read,
            has_dead_letter=dead_letter is not None,
            skip_unknown_types=skip_unknown_types,
            unknown_id_grace=unknown_id_grace,
            max_unknown_ids=max_unknown_ids,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._member.close(quietly=error is not None)

    def __iter__(self) -> Iterator[Event[T]]:
        in_hand, log = self._ledger.in_hand, self._ledger.log
        with self._looping() as loop:
            while (event := self._next(loop)) is not None:
                yield event
                # `ledger.finish`, without the call and the lock that this thread can do without.
                if self._auto_done and in_hand.pop(key := id(event), None) is not None:
                    log[key] = event

    def batches(self, size: int, *, linger: float = 0.1) -> Iterator[list[Event[T]]]:
        """Lists of up to `size` events, each of which waits up to `linger` seconds to fill."""
        in_hand = self._ledger.in_hand
        with self._looping() as loop:
            while (event := self._next(loop)) is not None:
                batch, deadline = [event], monotonic() + linger
                while len(batch) < size and (event := self._next(loop, deadline)) is not None:
                    batch.append(event)
                if kept := [each for each in batch if id(each) in in_hand]:  # After a rebalance.
                    yield kept
                if self._auto_done:
                    for each in batch:
                        self.done(each)

    @property
    def counts(self) -> dict[Writer, Count]:
        """What this consumer has met so far, by the id of the writer's schema."""
        return self._triage.counts.snapshot()

    def done(self, event: Event) -> None:
        """Finishes `event`. Does nothing if it is finished already, or was taken back."""
        self._ledger.finish(event)

    def reject(self, event: Event, reason: str | BaseException) -> None:
        """Like `done`, but first copies the event's message to the dead letters."""
        if letter := self._triage.reject(event, reason):
            self._send(letter)

    def stop(self) -> None:
        """Ends the loop when it next asks for an event, or at once if it is waiting."""
        self._ledger.stop()

    def close(self) -> None:
        """Commits what is done and leaves the group. Events in hand stay uncommitted."""
        self._member.close(quietly=False)

    def _looping(self) -> AbstractContextManager[object]:
        if self._member.is_closed:
            raise BrokerError("the Kafka consumer is closed")
        self._serve_at = 0.0
        return self._ledger.looping()

    def _next(self, loop: object, deadline: float = inf) -> Event[T] | None:
        """With a `deadline` it adds to a batch, which no later message's trouble may hold up."""
        ledger = self._ledger
        while ledger.loop is loop:
            if not ledger.waiting or monotonic() > self._serve_at:
                if not self._member.await_messages(loop, self._idle_timeout, deadline):
                    break
                self._serve_at = monotonic() + TICK
            message = ledger.waiting[0]  # If anything raises, it stays first in line.
            try:
                return self._triage.take(self._read(message))
            except (Miss, DecodeError, RegistryError) as caught:
                trouble = caught
            if deadline < inf and not self._triage.is_quick(trouble):
                break
            self._overcome(message, trouble, partial(self._meanwhile, loop))
        return None

    def _overcome(self, message: Message, trouble: Exception, meanwhile: waiting.Meanwhile) -> None:
        try:
            if not isinstance(trouble, Miss):
                raise trouble
            waiting.fetch(trouble, meanwhile)
            return
        except (DecodeError, RegistryUnavailable) as caught:
            error = caught
        match self._triage.judge(message, error, self._member.backlog):
            case float(seconds):
                waiting.pause(seconds, meanwhile)
            case Letter() as letter:
                self._send(letter)
            case call if call is not None:
                if outcome := waiting.run(call, meanwhile):
                    outcome.result()

    def _meanwhile(self, loop: object) -> bool:
        self._member.serve()
        return self._ledger.loop is loop

    def _send(self, letter: Letter[Message]) -> None:
        assert self._member.dead_letters is not None
        self._member.dead_letters.send(letter)


def _origin(group: object, message: Message) -> dict[str, object]:
    return {
        "topic": message.topic(),
        "partition": message.partition(),
        "offset": message.offset(),
        "timestamp": message.timestamp()[1],
        "group": group,
    }


def _place(message: Message) -> str:
    return f"topic {message.topic()}, partition {message.partition()}, offset {message.offset()}"
