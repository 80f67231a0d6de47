"""Finds the offsets that can be committed: in each partition, up to the first unfinished record."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from itertools import takewhile
from typing import Generic

from wiretag.adapters.delivery.records import DONE, FINISHED, ConsumerRecord, M


class Offsets(Generic[M]):
    """Each partition's uncommitted records, in order."""

    def __init__(self) -> None:
        self._partitions: defaultdict[Hashable, deque[ConsumerRecord[M]]] = defaultdict(deque)

    def __len__(self) -> int:
        return sum(map(len, list(self._partitions.values())))

    def track(self, records: Iterable[ConsumerRecord[M]]) -> None:
        partitions = self._partitions
        for record in records:
            partitions[record.partition].append(record)

    def revoke(self, partitions: Iterable[Hashable]) -> None:
        for partition in partitions:
            self._partitions.pop(partition, None)

    def advance(self) -> list[ConsumerRecord[M]]:
        """Takes out the records that are done at the start of each partition. Returns the last."""
        ends = []
        for records in self._partitions.values():
            last = None
            while records and records[0].stage is DONE:
                last = records.popleft()
            if last is not None:
                ends.append(last)
        return ends

    def finished_ends(self) -> list[ConsumerRecord[M]]:
        """What `advance` would return, if all that are finished were done."""
        runs = (takewhile(_is_over, records) for records in self._partitions.values())
        return [last for run in runs for last in deque(run, maxlen=1)]


def _is_over(record: ConsumerRecord[M]) -> bool:
    return record.stage is FINISHED or record.stage is DONE
