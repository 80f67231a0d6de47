"""Tells a quiet stream from a stalled consumer, and says what the consumer is waiting for."""

from collections.abc import Sequence
from math import inf
from typing import Any

from wiretag.adapters.delivery.actions import DRAIN_TIMEOUT
from wiretag.adapters.delivery.output import OutputTracker
from wiretag.adapters.delivery.records import ConsumerRecord
from wiretag.adapters.delivery.transport import Source
from wiretag.adapters.log import logger
from wiretag.serdes.errors import BrokerError

_FIRST_WARNING, _REMINDER = 10.0, 60.0
_UNRELATED = "If what it publishes does not depend on these events, give it independent=True"
_UNFINISHED = "With auto_done=False, call done or reject for every event, even if its handler fails"


class StallDetector:
    """Keeps the clock for `idle_timeout`, and logs what holds up the consumer's commits."""

    def __init__(self, source: Source[Any], output: OutputTracker, idle_timeout: float | None):
        self.waiting_for: str | None = None
        self._source, self._output = source, output
        self._idle_timeout = inf if idle_timeout is None else idle_timeout
        self._idle_since = inf
        self._obstacle: object = None
        self._stalled_at = self._remind_at = 0.0

    def reset(self) -> None:
        self._idle_since = inf

    def is_idle(self, is_busy: bool, now: float) -> bool:
        """Whether `idle_timeout` has passed with nothing to handle and nothing to wait for."""
        is_publishing = any(each.causes[self._output] for each in self._output.held())
        if is_busy or is_publishing or self._source.is_paused or self._source.assignment is None:
            self.reset()
            return False
        self._idle_since = min(self._idle_since, now)
        return now > self._idle_since + self._idle_timeout

    def watch(
        self, finished: Sequence[ConsumerRecord[Any]], is_plain_loop: bool, now: float
    ) -> BrokerError | None:
        """Returns an error if the loop would otherwise wait for ever, despite `idle_timeout`."""
        handling = self._output.handling
        oldest = self._output.receipts.get(self._output.oldest())  # type: ignore[call-overload]
        if finished and oldest and oldest.number < finished[0].finished_at:
            name = oldest.publisher.name if oldest.publisher else "the dead letters"
            advice = "Check its broker" if oldest.causes[self._output] else _UNRELATED
            self._note(oldest.number, f"a confirmation from {name}", advice, now)
        elif is_plain_loop and handling and self._source.is_paused:
            place = self._source.place(next(iter(handling.values())).message)
            waiting_for = f"{len(handling)} unfinished events, the oldest at {place}"
            self._note((len(handling), next(reversed(handling))), waiting_for, _UNFINISHED, now)
            if now > self._stalled_at + self._idle_timeout + DRAIN_TIMEOUT:
                self._obstacle = None
                return BrokerError(f"the consumer is stalled by {waiting_for}. {_UNFINISHED}.")
        else:
            self._obstacle = self.waiting_for = None
        return None

    def _note(self, obstacle: object, waiting_for: str, advice: str, now: float) -> None:
        if obstacle != self._obstacle:
            # Whatever is in the way at one look only is on its way as usual.
            self._obstacle, self.waiting_for = obstacle, None
            self._stalled_at, self._remind_at = now, now + _FIRST_WARNING
            return
        self.waiting_for = waiting_for
        if now >= self._remind_at:
            self._remind_at = now + _REMINDER
            lasted = now - self._stalled_at
            logger.warning("Waiting for %s, %.0f s so far. %s.", waiting_for, lasted, advice)
