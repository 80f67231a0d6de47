"""A message that cannot be deserialized yet. The messages behind it wait until that is settled."""

from collections.abc import Iterable
from functools import partial
from typing import Generic

from wiretag.adapters.delivery.actions import FetchSchema
from wiretag.adapters.delivery.error_policy import Disposition, ErrorPolicy
from wiretag.adapters.delivery.records import REVOKED, ConsumerRecord, M
from wiretag.adapters.delivery.registry_waits import resolve
from wiretag.serdes.asynchronous import Miss
from wiretag.serdes.errors import RegistryUnavailable, UnknownSchema


class Unreadable(Generic[M]):
    """Retries one record's deserialization, asking the registry as `ErrorPolicy` directs."""

    def __init__(self, record: ConsumerRecord[M], error: Exception, policy: ErrorPolicy[M]) -> None:
        self.record, self.error = record, error
        self.resume_at = 0.0
        self._policy = policy
        self._fetch: FetchSchema | None = None

    @property
    def waiting_for(self) -> str:
        if isinstance(self.error, UnknownSchema):
            return f"the registry to learn schema id {self.error.schema_id}"
        return "the registry"

    def advance(self, now: float, later: Iterable[M]) -> FetchSchema | Disposition | None:
        """None while it waits. Raises if the message has to stay."""
        if self._fetch is not None:
            if not self._fetch.outcome.done():
                return None
            error, self._fetch = self._fetch.outcome.exception(), None
            if not isinstance(error, Exception):
                return Disposition.READ_AGAIN
            if isinstance(error, RegistryUnavailable):
                # Even if the broker takes the message back. To subscribe again before it can be
                # read would use up the deliveries that a quorum queue allows.
                self.resume_at = now + self._policy.outage(error, now)
            else:
                self.error, self.resume_at = error, 0
        if now < self.resume_at:
            return None
        if isinstance(self.error, Miss):
            self._fetch = FetchSchema(partial(resolve, self.error))
            return self._fetch
        if self.resume_at or self.record.stage is REVOKED:
            return Disposition.READ_AGAIN
        verdict = self._policy.judge(self.record.message, self.error, now)
        if verdict is Disposition.TEST_REGISTRY:
            sample = self._policy.sample(later)
            self._fetch = FetchSchema(partial(self._policy.test_registry, sample))
            return self._fetch
        if isinstance(verdict, Disposition):
            return verdict
        self.resume_at = now + verdict
        return None
