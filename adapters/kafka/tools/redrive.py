"""`wiretag redrive` on Kafka. A topic keeps its messages, so a group's offsets record progress."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf
from typing import NamedTuple

from confluent_kafka import Consumer, TopicPartition

from wiretag.adapters.headers import carried
from wiretag.adapters.kafka.tools.partitions import as_message, bounds_of, checked, fetch
from wiretag.adapters.kafka.tools.redrive_progress import RedriveProgress
from wiretag.adapters.tools.broker import TIMEOUT, Broker, RawMessage
from wiretag.adapters.tools.errors import UsageError
from wiretag.adapters.tools.redrive import (
    DeadLetterInfo,
    RedriveRequest,
    RedriveResult,
    dead_letter_header,
)

_EPOCH = datetime.fromtimestamp(0, UTC)


class _Decided(NamedTuple):
    message: RawMessage
    outcome: RedriveResult | None
    """None if an earlier run sent it."""

    @property
    def destination(self) -> str | None:
        return self.outcome.destination if self.outcome else None


def send_back(
    broker: Broker, consumer: Consumer, topic: str, request: RedriveRequest
) -> Iterator[list[RedriveResult]]:
    bounds = bounds_of(consumer, topic)
    committed = consumer.committed([TopicPartition(topic, n) for n in bounds], TIMEOUT)
    progress = {
        c.partition: RedriveProgress(c, bounds[c.partition], request) for c in checked(committed)
    }
    bounds = {n: range(progress[n].offset, each.stop) for n, each in bounds.items()}
    left = request.count or inf
    for batch in fetch(consumer, topic, bounds, None, follow=False):
        decided = []
        for raw in batch:
            if left:
                letter = _dead_letter(message := as_message(topic, raw))
                was_sent = progress[message.metadata["partition"]].was_sent(letter)
                decided.append(
                    each := _Decided(message, None if was_sent else request.decide(letter))
                )
                left -= each.destination is not None
        for destination, run in _runs(decided):
            if destination == topic:
                raise UsageError(f"topic {topic!r} would be sent to itself")
            if destination and request.dry_run:
                broker.find(destination)
            elif destination:
                broker.send(destination, [_as_original(e.message) for e in run if e.destination])
            if not request.dry_run:
                _commit(consumer, progress, run)
            yield [each.outcome for each in run if each.outcome]
        if not left:
            return


def _runs(decided: list[_Decided]) -> Iterator[tuple[str | None, list[_Decided]]]:
    """Stretches with one destination. A letter that is not to be sent does not end a stretch."""
    destination, run = None, list[_Decided]()
    for each in decided:
        if each.destination not in (None, destination):
            yield destination, run
            destination, run = each.destination, []
        run.append(each)
    yield destination, run


def _commit(consumer: Consumer, progress: dict[int, RedriveProgress], run: list[_Decided]) -> None:
    for each in run:
        metadata, is_sent = each.message.metadata, each.outcome is None or bool(each.destination)
        progress[metadata["partition"]].add(metadata["offset"], is_sent=is_sent)
    if offsets := [each.to_commit() for each in progress.values() if each.has_changed]:
        checked(consumer.commit(offsets=offsets, asynchronous=False))


def _dead_letter(message: RawMessage) -> DeadLetterInfo:
    letter = DeadLetterInfo.from_headers(message.headers, "topic", message.position, message.key)
    if letter.time is None:  # The copy's timestamp is also when it was set aside.
        with suppress(OverflowError):
            return replace(
                letter, time=_EPOCH + timedelta(milliseconds=message.metadata["timestamp"])
            )
    return letter


def _as_original(message: RawMessage) -> RawMessage:
    if message.headers is None:
        raise UsageError(f"the {message.place} cannot be copied: a header's name is not UTF-8")
    partition = dead_letter_header(message.headers, "partition") or ""
    metadata = {
        "topic": dead_letter_header(message.headers, "topic"),
        "partition": int(partition) if partition.isdecimal() else None,
    }
    return RawMessage(message.value, message.key, carried(message), metadata)
