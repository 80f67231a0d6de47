"""Gets the registry's own answer to a request, from whichever of its URLs will give one."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from wiretag.registry_client import deadline
from wiretag.registry_client.remote.connections import Answer, Connections, Request
from wiretag.registry_client.remote.endpoints import Endpoint
from wiretag.registry_client.store import Refused
from wiretag.serdes.errors import RegistryError, RegistryUnavailable

T = TypeVar("T")

PAUSES = (0.1, 0.4, 1.6)
"""The longest wait before each further round of the URLs, in seconds."""
SECOND_OPINION_SECONDS = 2.0
_LONGEST_HOLD = 60
_MESSAGE_LENGTH = 8000


class NoSuchRoute(RegistryUnavailable):
    """Either the registry lacks this part of the API, or a gateway has lost the registry."""


class _Busy(RegistryUnavailable):
    """The server has said when to come back."""

    def __init__(self, reason: str, until: float) -> None:
        super().__init__(reason)
        self.until = until


class Transport:
    def __init__(
        self, endpoints: Sequence[Endpoint], connections: Connections, timeout: float
    ) -> None:
        self._endpoints = endpoints
        self._connections = connections
        self._timeout = timeout
        self._preferred = endpoints[0]

    def ask(self, request: Request, read: Callable[[Any], T]) -> T:
        """What `read` makes of the answer's JSON. It raises `ValueError` if that is not usable."""
        pauses = iter(PAUSES)
        with deadline.within(self._timeout):
            while True:
                failures: dict[str, RegistryUnavailable] = {}
                turns = sorted(self._endpoints, key=lambda each: each is not self._preferred)
                for place, endpoint in enumerate(turns):
                    try:
                        # A URL that hangs must leave time for the others.
                        with deadline.within(deadline.remaining() / (len(turns) - place)):
                            return self._attempt(endpoint, request, read)
                    except RegistryUnavailable as failure:
                        failures[endpoint.url] = failure
                if all(isinstance(each, NoSuchRoute) for each in failures.values()):
                    raise NoSuchRoute(_outage(request, failures))
                pause = _pause(failures, pauses)
                if pause is None or pause >= deadline.remaining():
                    raise RegistryUnavailable(_outage(request, failures))
                time.sleep(pause)

    def ask_around(self, request: Request, read: Callable[[Any], T]) -> T:
        """As `ask`, but a replica may lag, so a refusal stands only if no URL knows better."""
        with deadline.within(self._timeout):
            try:
                return self.ask(request, read)
            except Refused:
                for endpoint in self._endpoints if len(self._endpoints) > 1 else ():
                    with suppress(RegistryError), deadline.within(SECOND_OPINION_SECONDS):
                        return self._attempt(endpoint, request, read)
                raise

    def close(self) -> None:
        self._connections.close()

    def _attempt(self, endpoint: Endpoint, request: Request, read: Callable[[Any], T]) -> T:
        if (wait := endpoint.not_before - time.monotonic()) > 0:
            raise _Busy(f"it asked us to wait, for {wait:.1f} s more", endpoint.not_before)
        answer = self._connections.send(endpoint, request)
        if answer.status in (429, 503) and answer.retry_after:
            hold = min(answer.retry_after, max(self._timeout, _LONGEST_HOLD))
            endpoint.not_before = time.monotonic() + hold
            raise _Busy(f"HTTP {answer.status}, Retry-After {hold:.0f} s", endpoint.not_before)
        if answer.status in (401, 403):
            raise RegistryError(
                f"{endpoint.url} refused {request.method} {request.path} with HTTP "
                f"{answer.status}. Check the credentials, and what they are allowed to do."
            )
        if refusal := _refusal(answer):
            self._preferred = endpoint
            raise refusal
        result = _success(answer, read)
        self._preferred = endpoint
        return result


def printable(message: str) -> str:
    """A server's words, fit for a log or a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in message[:_MESSAGE_LENGTH])


def _refusal(answer: Answer) -> Refused | None:
    """A 404 counts only with one of the registry's own codes, since a proxy can send one too."""
    match answer.data:
        case {"error_code": int(code), "message": str(message)}:
            if 400 <= answer.status < 500 and answer.status not in (408, 429):
                if code // 100 == answer.status:
                    return Refused(code, printable(message))
                if answer.status not in (404, 405):
                    return Refused(answer.status, printable(message))
    return None


def _success(answer: Answer, read: Callable[[Any], T]) -> T:
    status = f"HTTP {answer.status}"
    if 300 <= answer.status < 400:
        raise RegistryUnavailable(f"{status}, and redirects are not followed")
    if answer.status in (404, 405, 501) and answer.data is not None:
        raise NoSuchRoute(f"{status}, no such route")
    match answer.status, answer.data:
        case 200, data:
            try:
                return read(data)
            except ValueError:
                pass
        case _, {"error_code": int(), "message": str(message)}:
            raise RegistryUnavailable(f"{status}, {printable(message)}")
    raise RegistryUnavailable(f"{status}, with a body that is not a registry's")


def _pause(failures: dict[str, RegistryUnavailable], pauses: Iterator[float]) -> float | None:
    """How long to wait before the next round, or None to give up."""
    holds = [each.until for each in failures.values() if isinstance(each, _Busy)]
    if len(holds) < len(failures) and (longest := next(pauses, None)) is not None:
        # The shared generator would disturb a seeded program.
        return random.SystemRandom().uniform(longest / 2, longest)
    return max(min(holds) - time.monotonic(), 0) if holds else None


def _outage(request: Request, failures: dict[str, RegistryUnavailable]) -> str:
    reasons = "; ".join(f"{url}: {failure}" for url, failure in failures.items())
    return (
        f"the registry did not answer {request.method} {request.path} ({reasons}). "
        "Check its URL and its health, and retry."
    )
