"""Moves a consumer to another offset in its partitions."""

from collections import deque
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from wiretag.adapters.log import logger
from wiretag.serdes.errors import BrokerError

Partition = tuple[str, int]
SeekTo = int | datetime | Literal["earliest", "latest"]

_TIMEOUT = 30


@dataclass(frozen=True)
class Seek:
    """One call of `consumer.seek`."""

    to: SeekTo
    topic: str | None
    partition: int | None

    def __post_init__(self) -> None:
        if isinstance(self.to, datetime):
            if self.to.utcoffset() is None:
                raise ValueError("seek needs a datetime with a time zone, such as tzinfo=UTC")
        elif type(self.to) is int:
            if self.partition is None:
                raise ValueError("an offset belongs to one partition, so pass partition= too")
        elif self.to not in ("earliest", "latest"):
            raise ValueError('seek takes an offset, a datetime, "earliest" or "latest"')

    def offsets(self, client: Consumer, assignment: tuple[Partition, ...]) -> dict[Partition, int]:
        chosen = [
            (topic, number)
            for topic, number in assignment
            if self.topic in (None, topic) and self.partition in (None, number)
        ]
        if not chosen:
            raise BrokerError(f"cannot seek there: this consumer has only {list(assignment)}")
        if type(self.to) is int and len(chosen) > 1:
            raise BrokerError("an offset belongs to one topic, so pass seek a topic= too")
        try:
            return {each: self._offset(client, *each) for each in chosen}
        except KafkaException as error:
            raise BrokerError(f"cannot find where to seek to: {error.args[0].str()}") from error

    def _offset(self, client: Consumer, topic: str, number: int) -> int:
        low, high = client.get_watermark_offsets(TopicPartition(topic, number), _TIMEOUT)
        if isinstance(self.to, datetime):
            asked = TopicPartition(topic, number, max(int(self.to.timestamp() * 1000), 0))
            [found] = client.offsets_for_times([asked], _TIMEOUT)
            if found.error:
                raise KafkaException(found.error)
            return high if found.offset < 0 else found.offset
        if isinstance(self.to, str):
            return low if self.to == "earliest" else high
        if not low <= self.to <= high:  # The client would go wherever auto.offset.reset says.
            raise BrokerError(
                f"cannot seek to offset {self.to}: topic {topic}, partition {number} "
                f"has {low} to {high}"
            )
        return self.to


class Seeks:
    """The seeks that a consumer has been asked for, and has yet to apply."""

    def __init__(self) -> None:
        self.asked: deque[Seek] = deque()
        self.pending: dict[Partition, int] = {}
        """The client cannot seek in a partition until it has begun to fetch from it."""

    def apply(self, client: Consumer) -> dict[Partition, int]:
        """Returns those that have now been moved."""
        moved = {}
        for partition, offset in list(self.pending.items()):
            target = TopicPartition(*partition, offset)
            try:
                client.seek(target)
            except KafkaException as error:
                if error.args[0].code() in (KafkaError._STATE, KafkaError._UNKNOWN_PARTITION):
                    continue
                raise
            moved[partition] = self.pending.pop(partition)
            try:  # The client never commits a lower offset by itself.
                client.store_offsets(offsets=[target])
                client.commit(offsets=[target], asynchronous=False)
            except KafkaException as error:
                logger.warning("The offset of a seek was not committed: %s", error)
        return moved
