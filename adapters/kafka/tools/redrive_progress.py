"""Which of a partition's dead letters have been sent back.

All those before the group's offset have been. A run that leaves some cannot commit past them, so it
records its filter and how far it read in the commit's metadata:

    {"wiretag": 1, "runs": [{"end": 70, "needs_origin": true, "filter": {"error": "Rejected"}}]}
"""

import json
from dataclasses import asdict
from typing import NamedTuple

from confluent_kafka import TopicPartition

from wiretag.adapters.tools.errors import UsageError
from wiretag.adapters.tools.redrive import DeadLetterFilter, DeadLetterInfo, RedriveRequest

_METADATA_BYTES = 4096  # The default of the broker's offset.metadata.max.bytes.


class _Selection(NamedTuple):
    filter: DeadLetterFilter
    needs_origin: bool
    """The run had no --to."""

    def includes(self, letter: DeadLetterInfo) -> bool:
        return self.filter.matches(letter) and bool(letter.origin or not self.needs_origin)


class RedriveProgress:
    """One partition's committed offset, and the filters of the runs that went past it."""

    def __init__(self, committed: TopicPartition, held: range, request: RedriveRequest) -> None:
        self._topic, self._partition = committed.topic, committed.partition
        self._selection = _Selection(request.filter, needs_origin=not request.to)
        self._has_left_any = False
        self.has_changed = False
        """Whether there is anything to commit."""
        # A group that is past the end has offsets of an earlier topic with this name.
        ends = _parse(committed.metadata, request.group)
        is_current = max([committed.offset, *ends.values()]) <= held.stop
        self.offset: int = max(committed.offset, held.start) if is_current else held.start
        self._ends = ends if is_current else {}
        # Checked now, since a commit that failed would come after the letters had been sent.
        longest = self._metadata(self._ends | {self._selection: held.stop})
        if request.filter != DeadLetterFilter() and len(longest) > _METADATA_BYTES - 100:
            raise UsageError(
                f"group {request.group!r} has no room in its offsets' metadata to record this "
                "filter. Run redrive with no filter. Or give another --group, which would send "
                "again the dead letters that this group has sent."
            )

    def was_sent(self, letter: DeadLetterInfo) -> bool:
        offset = letter.position["offset"]
        return any(offset < end and each.includes(letter) for each, end in self._ends.items())

    def add(self, offset: int, *, is_sent: bool) -> None:
        """For each letter in order, once any copy of it has been confirmed."""
        self._ends[self._selection] = max(self._ends.get(self._selection, 0), offset + 1)
        if not self._has_left_any:
            self._has_left_any = not is_sent
            self.offset = offset + 1 if is_sent else offset
        self.has_changed |= is_sent

    def to_commit(self) -> TopicPartition:
        self.has_changed = False
        return TopicPartition(self._topic, self._partition, self.offset, self._metadata(self._ends))

    def _metadata(self, ends: dict[_Selection, int]) -> str:
        runs = [
            {"end": end, "needs_origin": each.needs_origin, "filter": _given(each.filter)}
            for each, end in ends.items()
            if end > self.offset
        ]
        return json.dumps({"wiretag": 1, "runs": runs}, separators=(",", ":")) if runs else ""


def _given(filter: DeadLetterFilter) -> dict[str, object]:
    return {name: value for name, value in asdict(filter).items() if value is not None}


def _parse(metadata: str | None, group: str) -> dict[_Selection, int]:
    try:
        runs = json.loads(metadata)["runs"] if metadata else []
        return {
            _Selection(DeadLetterFilter(**r["filter"]), r["needs_origin"]): int(r["end"])
            for r in runs
        }
    except (ValueError, TypeError, KeyError):
        raise UsageError(
            f"another program has committed offsets for group {group!r}; give another --group"
        ) from None
