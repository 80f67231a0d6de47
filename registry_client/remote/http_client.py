"""Sends one HTTP request to one URL, with a deadline and a limit on the response's size."""

import json
import os
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from queue import Empty, SimpleQueue
from urllib.parse import quote

import httpx2

from wiretag.registry_client import deadline, forks
from wiretag.registry_client.remote import daemon_threads
from wiretag.registry_client.remote.credentials import Credentials, TlsFiles
from wiretag.registry_client.remote.endpoints import Endpoint
from wiretag.serdes.errors import RegistryError, RegistryUnavailable
from wiretag.serdes.limits import limits

_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_HEADERS = {
    "Accept": f"{_MEDIA_TYPE}, application/json",
    "Accept-Encoding": "identity",  # So that the bound on an answer also bounds memory.
    "User-Agent": "wiretag",
}
_ANSWER_BYTES = 16 * 2**20
_TOO_SLOW = "no complete response within the timeout"

# Loading certificates holds OpenSSL's locks for a long while, so a fork waits for it.
_setting_up = threading.Lock()
forks.wait_for(_setting_up)


@dataclass(frozen=True)
class HttpRequest:
    """A request to the registry. `path` is relative to its URL, and `body` is sent as JSON."""

    method: str
    path: str
    query: Mapping[str, str | int]
    body: object = None
    optional: bool = False
    """Whether a registry may lack the route, and say so with any page at all."""


@dataclass(frozen=True)
class HttpResponse:
    """A response's status, its parsed JSON, and its Retry-After in seconds."""

    status: int
    data: object
    """None if the body is not JSON."""
    retry_after: float | None


class HttpClient:
    """Keeps a connection pool for each process, so that a forked child never uses its parent's."""

    def __init__(self, credentials: Credentials, tls: TlsFiles, *, https: bool) -> None:
        self._credentials = credentials
        self._tls = tls
        self._https = https
        self._clients: dict[int, httpx2.Client] = {}
        self._closed = False

    def send(self, endpoint: Endpoint, request: HttpRequest) -> HttpResponse:
        """Raises `RegistryUnavailable` unless a whole answer comes before the deadline.

        A socket's timeout covers only one read, and neither a name's look-up nor the token
        function. So the request runs in a thread, which we can stop waiting for.
        """
        if self._closed:
            raise RegistryError("the registry has been closed; make a new Registry")
        outcomes = SimpleQueue[HttpResponse | RegistryError]()
        with_deadline = copy_context().run
        daemon_threads.start(lambda: outcomes.put(with_deadline(self._outcome, endpoint, request)))
        try:
            outcome = outcomes.get(timeout=deadline.remaining())
        except Empty:
            outcome = RegistryUnavailable(_TOO_SLOW)
        if isinstance(outcome, RegistryError):
            raise outcome
        return outcome

    def close(self) -> None:
        self._closed = True
        if client := self._clients.pop(os.getpid(), None):
            client.close()

    def _outcome(self, endpoint: Endpoint, request: HttpRequest) -> HttpResponse | RegistryError:
        """An error comes without its frames and its cause, which hold the headers."""
        try:
            answer = self._exchange(endpoint, request)
            if answer.status == 401 and self._credentials.renewable:
                answer = self._exchange(endpoint, request)
            return answer
        except RegistryError as error:
            return type(error)(str(error))
        except httpx2.TimeoutException:
            return RegistryUnavailable(_TOO_SLOW)
        except (httpx2.NetworkError, httpx2.ProxyError) as error:
            return RegistryUnavailable(str(error) or type(error).__name__)
        except Exception as error:
            return RegistryUnavailable(type(error).__name__)  # Its text may quote what was sent.

    def _exchange(self, endpoint: Endpoint, request: HttpRequest) -> HttpResponse:
        client, headers = self._client(), self._credentials.headers(endpoint.authorization)
        if request.body is not None:
            headers["Content-Type"] = _MEDIA_TYPE
        with client.stream(
            request.method,
            endpoint.url + request.path,
            params=request.query,
            content=None if request.body is None else json.dumps(request.body),
            headers=headers,
            timeout=_time_left(),
        ) as response:
            if response.status_code in (401, 403):
                self._credentials.refused()
            wait = _seconds(response.headers.get("Retry-After", ""))
            return HttpResponse(response.status_code, _data(response), wait)

    def _client(self) -> httpx2.Client:
        with _setting_up:
            if os.getpid() not in self._clients:
                self._clients[os.getpid()] = _new_client(self._tls.context(self._https))
            return self._clients[os.getpid()]


def path_segment(text: str) -> str:
    """Dots alone would be read as a step along the path."""
    return quote(text, safe="") if text.strip(".") else "%2E" * len(text)


def _new_client(context: ssl.SSLContext) -> httpx2.Client:
    try:
        return httpx2.Client(
            headers=_HEADERS,
            verify=context,
            follow_redirects=False,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=8),
        )
    except (ValueError, ImportError, httpx2.InvalidURL):
        raise RegistryError(
            "cannot use the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY"
        ) from None


def _time_left() -> float:
    """Also ends a thread that nobody waits for any longer."""
    if seconds := deadline.remaining():
        return seconds
    raise RegistryUnavailable(_TOO_SLOW)


def _data(response: httpx2.Response) -> object:
    body, most = bytearray(), max(_ANSWER_BYTES, 8 * limits.schema_bytes)
    for chunk in response.iter_raw():
        _time_left()
        body += chunk
        if len(body) > most:
            raise RegistryUnavailable(f"the response is over {most:,} bytes")
    with suppress(ValueError, RecursionError):
        return json.loads(body)
    return None


def _seconds(retry_after: str) -> float | None:
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(retry_after)
        return max(mktime_tz(date) - time.time() if date else float(int(retry_after)), 0)
    return None
