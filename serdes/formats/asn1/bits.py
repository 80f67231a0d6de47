"""Writes and reads fields of any number of bits, in time that is linear in the body."""

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.by_name.checks import Budget

_MOST_PENDING = 1024


class Output:
    """A body that is being written."""

    __slots__ = ("_count", "_done", "_pending")

    def __init__(self) -> None:
        self._done, self._pending, self._count = bytearray(), 0, 0

    def put(self, number: int, count: int) -> None:
        if number >> count:  # Only a transform's output gets here, since it is not validated.
            raise ValueFault("it breaks a constraint that its encoding relies on")
        self._pending = self._pending << count | number
        self._count += count
        if self._count > _MOST_PENDING:
            size, self._count = divmod(self._count, 8)
            self._done += (self._pending >> self._count).to_bytes(size)
            self._pending &= (1 << self._count) - 1

    def put_bytes(self, data: bytes) -> None:
        self.put(int.from_bytes(data), 8 * len(data))

    def __len__(self) -> int:
        return 8 * len(self._done) + self._count

    def finish(self) -> bytes:
        size = (self._count + 7) // 8
        return bytes(self._done) + (self._pending << -self._count % 8).to_bytes(size)


class Input:
    """A body that is being read. `at` and `end` count bits."""

    __slots__ = ("_data", "at", "budget", "end")

    def __init__(self, data: bytes, budget: Budget) -> None:
        self._data, self.budget, self.at, self.end = data, budget, 0, 8 * len(data)

    def take(self, count: int) -> int:
        start = self.at
        self.at = stop = start + count
        if stop > self.end:
            raise ValueFault("it is cut short")
        return int.from_bytes(self._data[start >> 3 : stop + 7 >> 3]) >> -stop % 8 & ~(-1 << count)

    def take_bytes(self, size: int) -> bytes:
        start = self.at
        if start & 7 or start + 8 * size > self.end:
            return self.take(8 * size).to_bytes(size)
        self.at += 8 * size
        return self._data[start >> 3 : self.at >> 3]

    def take_bits(self, count: int) -> str:
        number = self.take(count)
        self.budget.spend(count)
        return f"{number:0{count}b}" if count else ""
