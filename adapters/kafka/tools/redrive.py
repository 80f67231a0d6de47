"""Sends a topic's dead letters back. The topic keeps them, so a group records which are done."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf
from typing import NamedTuple

from confluent_kafka import Consumer, TopicPartition

from wiretag.adapters.headers import carried
from wiretag.adapters.kafka.tools.partitions import as_message, bounds_of, checked, fetch
from wiretag.adapters.kafka.tools.progress import Progress
from wiretag.adapters.tools.broker import TIMEOUT, Broker, Message
from wiretag.adapters.tools.errors import UsageError
from wiretag.adapters.tools.redrive import DeadLetter, Outcome, Redrive, fact

_EPOCH = datetime.fromtimestamp(0, UTC)


class _Judged(NamedTuple):
    message: Message
    outcome: Outcome | None
    """None if an earlier run sent it."""

    @property
    def destination(self) -> str | None:
        return self.outcome.destination if self.outcome else None


def send_back(
    broker: Broker, consumer: Consumer, topic: str, request: Redrive
) -> Iterator[list[Outcome]]:
    bounds = bounds_of(consumer, topic)
    committed = consumer.committed([TopicPartition(topic, n) for n in bounds], TIMEOUT)
    progress = {c.partition: Progress(c, bounds[c.partition], request) for c in checked(committed)}
    bounds = {n: range(progress[n].offset, each.stop) for n, each in bounds.items()}
    left = request.count or inf
    for batch in fetch(consumer, topic, bounds, None, follow=False):
        judged = []
        for raw in batch:
            if left:
                letter = _dead_letter(message := as_message(topic, raw))
                was_sent = progress[message.facts["partition"]].was_sent(letter)
                judged.append(each := _Judged(message, None if was_sent else request.judge(letter)))
                left -= each.destination is not None
        for destination, run in _runs(judged):
            if destination == topic:
                raise UsageError(f"topic {topic!r} would be sent to itself")
            if destination and request.dry_run:
                broker.find(destination)
            elif destination:
                broker.send(destination, [_revived(e.message) for e in run if e.destination])
            if not request.dry_run:
                _commit(consumer, progress, run)
            yield [each.outcome for each in run if each.outcome]
        if not left:
            return


def _runs(judged: list[_Judged]) -> Iterator[tuple[str | None, list[_Judged]]]:
    """Stretches with one destination. A letter that is not to be sent does not end a stretch."""
    destination, run = None, list[_Judged]()
    for each in judged:
        if each.destination not in (None, destination):
            yield destination, run
            destination, run = each.destination, []
        run.append(each)
    yield destination, run


def _commit(consumer: Consumer, progress: dict[int, Progress], run: list[_Judged]) -> None:
    for each in run:
        facts, is_sent = each.message.facts, each.outcome is None or bool(each.destination)
        progress[facts["partition"]].add(facts["offset"], is_sent=is_sent)
    if offsets := [each.to_commit() for each in progress.values() if each.has_news]:
        checked(consumer.commit(offsets=offsets, asynchronous=False))


def _dead_letter(message: Message) -> DeadLetter:
    letter = DeadLetter.from_headers(message.headers, "topic", message.position, message.key)
    if letter.time is None:  # The copy's timestamp is also when it was set aside.
        with suppress(OverflowError):
            return replace(letter, time=_EPOCH + timedelta(milliseconds=message.facts["timestamp"]))
    return letter


def _revived(message: Message) -> Message:
    if message.headers is None:
        raise UsageError(f"the {message.place} cannot be copied: a header's name is not UTF-8")
    partition = fact(message.headers, "partition") or ""
    facts = {
        "topic": fact(message.headers, "topic"),
        "partition": int(partition) if partition.isdecimal() else None,
    }
    return Message(message.value, message.key, carried(message), facts)
