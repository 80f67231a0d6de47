"""What becomes of a message that cannot be deserialized just now, or whose handler fails."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import islice
from math import inf
from typing import Generic, NamedTuple

from wiretag.adapters.delivery.errors import THE_SERVICES_FAULTS, BatchRefused
from wiretag.adapters.delivery.options import Settings
from wiretag.adapters.delivery.records import ConsumerRecord, M
from wiretag.adapters.delivery.registry_waits import resolve
from wiretag.adapters.delivery.retry import Retry, back_off
from wiretag.adapters.delivery.transport import Backlog, Source
from wiretag.adapters.log import logger
from wiretag.adapters.outage import Outage
from wiretag.serdes.asynchronous import Miss
from wiretag.serdes.errors import (
    DecodeError,
    DeliveryError,
    Redacted,
    RegistryError,
    RegistryUnavailable,
    UnknownSchema,
    UnknownType,
    WiretagError,
)
from wiretag.serdes.event import Event

_GRACE_RETRY = 0.25
_DEAD_LETTER_ADVICE = "Pass dead_letter= to move such messages to a topic or queue of their own."


class Disposition(Enum):
    """What to do with a message that cannot be read or handled, other than wait or raise."""

    SKIP = auto()
    DEAD_LETTER = auto()
    TEST_REGISTRY = auto()
    """Call `test_registry`, and then read the message again."""
    READ_AGAIN = auto()


class _Grace(NamedTuple):
    """A schema is registered before it is used. So a grace period counts for every message that
    was on the broker when it began, and a damaged stream waits once for each backlog."""

    end: float
    schema_id: object
    covers: Backlog


class ErrorPolicy(Generic[M]):
    """Waits for a registry that is down or lags, and keeps a wrong one from emptying the stream."""

    def __init__(self, source: Source[M], settings: Settings) -> None:
        self.doubts_registry = True
        """Whether `resolved` should be called for the next schema id that the registry knows."""
        self._source = source
        self._settings = settings
        self._max_unknown = inf if settings.max_unknown_ids is None else settings.max_unknown_ids
        self._outage = Outage()
        self._handler_outage = Outage("a service that the handler needs")
        self._grace: _Grace | None = None
        self._unknown_in_a_row = 0
        self._trusts_registry = settings.max_unknown_ids is None
        self._failed_its_test = False

    def resolved(self, now: float) -> None:
        self._outage.end(now)
        self._unknown_in_a_row, self._trusts_registry, self.doubts_registry = 0, True, False

    def is_quick(self, error: Exception) -> bool:
        """Whether `judge` would neither wait nor raise."""
        if isinstance(error, UnknownSchema) or not isinstance(error, DecodeError):
            return False
        return self._source.has_dead_letter or self.skips(error)

    def skips(self, error: BaseException) -> bool:
        return self._settings.skip_unknown_types and isinstance(error, UnknownType)

    def outage(self, error: RegistryUnavailable, now: float) -> float:
        """The seconds until the registry is asked again."""
        self.doubts_registry = True
        self._grace = None  # Time without a registry is no grace.
        return self._outage.pause(error, now)

    def judge(self, message: M, error: Exception, now: float) -> float | Disposition:
        """The seconds to wait before trying again, or a verdict. Raises if the message stays."""
        if isinstance(error, RegistryUnavailable):
            return self.outage(error, now)
        if not isinstance(error, DecodeError):
            raise self.staying(message, error)
        self.doubts_registry = True
        if isinstance(error, UnknownSchema):
            self._outage.end(now)
            if (left := self._grace_left(message, error, now)) > 0:
                return min(left, _GRACE_RETRY)
        elif error.schema_id is not None:
            self.resolved(now)
        if self.skips(error):
            return Disposition.SKIP
        if not self._source.has_dead_letter:
            raise self.staying(message, error, _DEAD_LETTER_ADVICE)
        if isinstance(error, UnknownSchema):
            return self._guard(message, error)
        return Disposition.DEAD_LETTER

    def judge_failure(
        self, record: ConsumerRecord[M], error: BaseException, retries: Sequence[Retry], now: float
    ) -> float | Disposition | BaseException:
        """After its handler failed: the record's back-off, a verdict, or what `run` must raise."""
        if isinstance(error, RegistryUnavailable) or (
            isinstance(error, DeliveryError) and error.retriable
        ):
            return self._handler_outage.pause(error, now)  # An outage uses no attempts.
        if isinstance(error, THE_SERVICES_FAULTS) or not isinstance(error, Exception):
            return self.staying(record.message, error)
        if isinstance(error, BatchRefused) and not record.runs_alone:
            record.runs_alone = True
            return 0.0
        record.attempts += 1
        seconds = back_off(retries, error, record.attempts)
        if seconds is None and not self._source.has_dead_letter:
            record.attempts = 0
            return self.staying(record.message, error, _DEAD_LETTER_ADVICE)
        self._log(record, error, seconds)
        return Disposition.DEAD_LETTER if seconds is None else seconds

    def handler_recovered(self) -> None:
        self._handler_outage.end()

    def wants_sample(self, behind: int) -> bool:
        """Whether more messages would help to judge the registry, when the grace period ends."""
        return self._grace is not None and not self._trusts_registry and behind < self._max_unknown

    def sample(self, later: Iterable[M]) -> list[M]:
        """The messages for `test_registry`, of those behind the one with an unknown id."""
        return list(islice(later, int(self._max_unknown)))

    def test_registry(self, messages: list[M]) -> None:
        """Without this, a consumer that starts at a damaged message could never get past it."""
        for message in messages:
            try:
                if self._read_blocking(message).schema_id is not None:
                    self._trusts_registry = True
                    return
            except RegistryUnavailable:
                return
            except (DecodeError, RegistryError):
                continue
        self._failed_its_test = True

    def staying(self, message: M, error: BaseException, advice: str = "") -> BaseException:
        """Notes on `error` where its message is, once, though it may be raised again and again."""
        lead = "The message stays, at "
        notes = [each for each in getattr(error, "__notes__", ()) if not each.startswith(lead)]
        error.__notes__ = [*notes, f"{lead}{self._source.place(message)}. {advice}".rstrip()]
        return error

    def _read_blocking(self, message: M) -> Event:
        while True:
            try:
                return self._source.read(message)
            except Miss as miss:
                resolve(miss)

    def _log(self, record: ConsumerRecord[M], error: Exception, seconds: float | None) -> None:
        # The traceback has the frames but not the text, which may quote the payload.
        frames = Redacted(type(error).__name__).with_traceback(error.__traceback__)
        logger.warning(
            "Attempt %d at the event at %s failed with %s; %s",
            record.attempts,
            self._source.place(record.message),
            f"{type(error).__name__}: {error}"
            if isinstance(error, WiretagError)
            else type(error).__name__,
            "giving up" if seconds is None else f"retrying in {seconds:.1f} s",
            exc_info=frames if record.attempts == 1 and error.__traceback__ else None,
        )

    def _guard(self, message: M, error: UnknownSchema) -> Disposition:
        if self._trusts_registry and self._unknown_in_a_row < self._max_unknown:
            self._unknown_in_a_row += 1
            return Disposition.DEAD_LETTER
        if self._trusts_registry:
            finding = f"The registry has none of the last {self._unknown_in_a_row + 1} schema ids"
        elif self._failed_its_test:
            finding = (
                "The registry has none of the schema ids seen so far, so it may be the wrong one"
            )
            self._failed_its_test = False
        else:
            return Disposition.TEST_REGISTRY
        suspicion = UnknownSchema(f"{error.reason}. {finding}", error.path)
        suspicion.schema_id = error.schema_id
        advice = "If the registry's URL is right, max_unknown_ids=None dead-letters it."
        raise self.staying(message, suspicion, advice)

    def _grace_left(self, message: M, error: UnknownSchema, now: float) -> float:
        grace = self._grace
        if grace is None or not (error.schema_id == grace.schema_id or grace.covers(message)):
            seconds = self._settings.unknown_id_grace
            self._grace = grace = _Grace(now + seconds, error.schema_id, self._source.backlog())
            logger.info("Schema id %s is unknown; retrying for %g s", error.schema_id, seconds)
        return grace.end - now
