"""How long to wait for a service that does not answer, and what to say about it."""

from random import SystemRandom
from time import monotonic

from wiretag.adapters.log import logger

_SHORTEST, _LONGEST = 0.1, 5.0
_REMINDER = 60


class Outage:
    """A back-off that grows with the outage's length, so that several callers can share one."""

    def __init__(self, service: str = "the registry") -> None:
        self._service = service
        self._since: float | None = None
        self._remind_at = 0.0

    def pause(self, cause: object, now: float | None = None) -> float:
        """Notes a failed attempt, and returns the seconds until the next."""
        now = monotonic() if now is None else now
        if self._since is None:
            self._since = self._remind_at = now
        lasted = now - self._since
        if now >= self._remind_at:
            self._remind_at = now + _REMINDER
            logger.warning("Waiting for %s, %.0f s so far: %s", self._service, lasted, cause)
        # Jittered, so that a fleet does not come back all at once.
        return min(max(lasted / 2, _SHORTEST), _LONGEST) * SystemRandom().uniform(0.5, 1)

    def end(self, now: float | None = None) -> None:
        since, self._since = self._since, None
        if since is not None:
            lasted = (monotonic() if now is None else now) - since
            logger.info("Going on after waiting %.0f s for %s", lasted, self._service)
