"""Retries requests, fails over between a registry's URLs, and turns HTTP errors into ours."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from wiretag.registry_client import deadline
from wiretag.registry_client.remote.endpoints import Endpoint
from wiretag.registry_client.remote.http_client import HttpClient, HttpRequest, HttpResponse
from wiretag.registry_client.store import Refused
from wiretag.serdes.errors import RegistryError, RegistryUnavailable

T = TypeVar("T")

RETRY_DELAYS = (0.1, 0.4, 1.6)
"""The longest wait before each further round of the URLs, in seconds."""
OTHER_URL_SECONDS = 2.0
_LONGEST_RETRY_AFTER = 60
_MESSAGE_LENGTH = 8000


class NoSuchRoute(RegistryUnavailable):
    """The registry lacks this part of the API, or a gateway in front of it cannot reach it."""


class BadRequest(RegistryUnavailable):
    """A 400 without an error code: from the registry's web server, or from a wrong URL."""


class _RetryAfter(RegistryUnavailable):
    """The server sent Retry-After."""

    def __init__(self, reason: str, until: float) -> None:
        super().__init__(reason)
        self.until = until


class FailoverClient:
    """Tries each URL in turn, starting with the last that answered, and retries with backoff."""

    def __init__(self, endpoints: Sequence[Endpoint], client: HttpClient, timeout: float) -> None:
        self._endpoints = endpoints
        self._client = client
        self.timeout = timeout
        self._preferred = endpoints[0]

    def send(self, request: HttpRequest, read: Callable[[Any], T]) -> T:
        """The response's JSON as parsed by `read`, which raises `ValueError` if it cannot."""
        pauses = iter(RETRY_DELAYS)
        with deadline.within(self.timeout):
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
                for kind in (NoSuchRoute, BadRequest):
                    if all(isinstance(each, kind) for each in failures.values()):
                        raise kind(_outage(request, failures))
                pause = _pause(failures, pauses)
                if pause is None or pause >= deadline.remaining():
                    raise RegistryUnavailable(_outage(request, failures))
                time.sleep(pause)

    def send_to_any(self, request: HttpRequest, read: Callable[[Any], T]) -> T:
        """As `send`, but after a rejection try the other URLs too, since a replica may lag."""
        with deadline.within(self.timeout):
            try:
                return self.send(request, read)
            except Refused:
                for endpoint in self._endpoints if len(self._endpoints) > 1 else ():
                    with suppress(RegistryError), deadline.within(OTHER_URL_SECONDS):
                        return self._attempt(endpoint, request, read)
                raise

    def close(self) -> None:
        self._client.close()

    def _attempt(self, endpoint: Endpoint, request: HttpRequest, read: Callable[[Any], T]) -> T:
        if (wait := endpoint.not_before - time.monotonic()) > 0:
            raise _RetryAfter(f"its Retry-After has {wait:.1f} s left", endpoint.not_before)
        response = self._client.send(endpoint, request)
        if response.status in (429, 503) and response.retry_after:
            hold = min(response.retry_after, max(self.timeout, _LONGEST_RETRY_AFTER))
            endpoint.not_before = time.monotonic() + hold
            raise _RetryAfter(
                f"HTTP {response.status}, Retry-After {hold:.0f} s", endpoint.not_before
            )
        if response.status in (401, 403):
            raise RegistryError(
                f"{endpoint.url} refused {request.method} {request.path} with HTTP "
                f"{response.status}. Check the credentials, and what they are allowed to do."
            )
        if refusal := _refusal(response):
            self._preferred = endpoint
            raise refusal
        result = _success(request, response, read)
        self._preferred = endpoint
        return result


def if_supported(send: Callable[[], T], ping: Callable[[], None]) -> T | None:
    """None if the registry lacks the route. A ping between two tries rules out an outage."""
    with suppress(NoSuchRoute):
        return send()
    ping()
    with suppress(NoSuchRoute):
        return send()
    return None


def printable(message: str) -> str:
    """A server's message, shortened and without control characters."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in message[:_MESSAGE_LENGTH])


def _refusal(response: HttpResponse) -> Refused | None:
    """A 404 counts only with one of the registry's own codes, since a proxy can send one too."""
    match response.data:
        case {"error_code": int(code), "message": str(message)}:
            if 400 <= response.status < 500 and response.status not in (408, 429):
                if code // 100 == response.status:
                    return Refused(code, printable(message))
                if response.status not in (404, 405):
                    return Refused(response.status, printable(message))
    return None


def _success(request: HttpRequest, response: HttpResponse, read: Callable[[Any], T]) -> T:
    status = f"HTTP {response.status}"
    if 300 <= response.status < 400:
        raise RegistryUnavailable(f"{status}, and redirects are not followed")
    if response.status in (404, 405, 501) and (request.optional or response.data is not None):
        raise NoSuchRoute(f"{status}, no such route")
    match response.status, response.data:
        case 200, data:
            try:
                return read(data)
            except ValueError:
                pass
        case _, {"error_code": int(), "message": str(message)}:
            raise RegistryUnavailable(f"{status}, {printable(message)}")
    kind = BadRequest if response.status == 400 else RegistryUnavailable
    raise kind(f"{status}, with a body that is not a schema registry's")


def _pause(failures: dict[str, RegistryUnavailable], pauses: Iterator[float]) -> float | None:
    """How long to wait before the next round, or None to give up."""
    holds = [each.until for each in failures.values() if isinstance(each, _RetryAfter)]
    if len(holds) < len(failures) and (longest := next(pauses, None)) is not None:
        # The shared generator would disturb a seeded program.
        return random.SystemRandom().uniform(longest / 2, longest)
    return max(min(holds) - time.monotonic(), 0) if holds else None


def _outage(request: HttpRequest, failures: dict[str, RegistryUnavailable]) -> str:
    reasons = "; ".join(f"{url}: {failure}" for url, failure in failures.items())
    return (
        f"the registry did not answer {request.method} {request.path} ({reasons}). "
        "Check its URL and its health, and retry."
    )
