"""Kafka commits a position, not a message, so only an unbroken run of messages can be done."""

from collections import deque
from collections.abc import Iterable

from confluent_kafka import Message, TopicPartition

Partition = tuple[str | None, int | None]


class Offsets:
    """The uncommitted messages of the partitions that a consumer owns."""

    def __init__(self) -> None:
        self._runs: dict[Partition, deque[Message]] = {}
        self._done: set[int] = set()

    def __len__(self) -> int:
        return sum(map(len, self._runs.values()))

    def assign(self, partitions: Iterable[TopicPartition]) -> None:
        self._runs.update({(p.topic, p.partition): deque() for p in partitions})

    def revoke(self, partitions: Iterable[TopicPartition]) -> None:
        for p in partitions:
            self._done.difference_update(map(id, self._runs.pop((p.topic, p.partition), ())))

    def is_foreign(self, message: Message) -> bool:
        return (message.topic(), message.partition()) not in self._runs

    def track(self, messages: Iterable[Message]) -> list[Message]:
        """Returns those that are ours: a partition may be revoked during the fetch itself."""
        runs, ours = self._runs, []
        for message in messages:
            run = runs.get((message.topic(), message.partition()))
            if run is not None:
                run.append(message)
                ours.append(message)
        return ours

    def advance(self, messages: Iterable[Message]) -> list[Message]:
        """Marks `messages` done. Returns the last one of each run that has thereby grown."""
        done, ends = self._done, []
        done.update(map(id, messages))
        for run in self._runs.values():
            last = None
            while run and id(run[0]) in done:
                last = run.popleft()
                done.remove(id(last))
            if last is not None:
                ends.append(last)
        return ends
