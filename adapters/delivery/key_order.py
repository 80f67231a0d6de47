"""Keeps the events of one key in order, while several workers handle those of other keys."""

from collections import deque
from collections.abc import Hashable
from heapq import heappop, heappush
from math import inf
from typing import Generic

from wiretag.adapters.delivery.records import ConsumerRecord, M
from wiretag.adapters.log import logger

_CROWD = 100


class KeyOrder(Generic[M]):
    """A record holds its key from its first attempt until it is finished, back-offs included."""

    def __init__(self) -> None:
        self._lines: dict[Hashable, deque[ConsumerRecord[M]]] = {}
        self._backing_off: list[tuple[float, int, ConsumerRecord[M]]] = []
        self._has_warned = False

    @property
    def waiting(self) -> int:
        """About how many wait for their key or a back-off. Any thread may ask."""
        lines = list(self._lines.values())
        return sum(map(len, lines)) - len(lines) + len(self._backing_off)

    def __bool__(self) -> bool:
        return bool(self._lines or self._backing_off)

    def claim(self, record: ConsumerRecord[M], key: Hashable) -> bool:
        """False if another record holds `key`."""
        if key is None:
            return True
        line = self._lines.setdefault(key, deque([record]))
        if line[0] is not record:
            return False
        record.key = key
        return True

    def wait_for(self, record: ConsumerRecord[M], key: Hashable) -> None:
        record.key = key
        self._lines[key].append(record)
        if len(self._lines) == 1 and len(self._lines[key]) == _CROWD and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "%d events in a row have one key, so the workers handle them one at a time. "
                "If they need no order, pass run(key=) a function that returns None",
                _CROWD,
            )

    def release(self, record: ConsumerRecord[M]) -> ConsumerRecord[M] | None:
        """Returns the record that holds the key now."""
        line = self._lines.get(record.key)
        key, record.key = record.key, None
        if not line or line[0] is not record:
            return None
        line.popleft()
        if line:
            return line[0]
        del self._lines[key]
        return None

    def back_off(self, record: ConsumerRecord[M]) -> None:
        heappush(self._backing_off, (record.resume_at, record.arrived_at, record))

    @property
    def resume_at(self) -> float:
        """When the first back-off ends."""
        return self._backing_off[0][0] if self._backing_off else inf

    def due(self, now: float) -> list[ConsumerRecord[M]]:
        """Takes out those whose back-off is over."""
        records = []
        while self._backing_off and self._backing_off[0][0] <= now:
            records.append(heappop(self._backing_off)[2])
        return records

    def dissolve(self, running: set[ConsumerRecord[M]]) -> set[ConsumerRecord[M]]:
        """Takes out every record, except that those in `running` keep their keys."""
        records = {record for _, _, record in self._backing_off}.union(*self._lines.values())
        self._backing_off.clear()
        self._lines = {k: deque([line[0]]) for k, line in self._lines.items() if line[0] in running}
        records -= running
        for record in records:
            record.key = None
        return records
