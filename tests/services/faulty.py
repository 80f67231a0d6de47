"""A real HTTP server in front of our registry, which misbehaves on cue.

A fault is a function of the request's handler. `handler.answer()` is the registry's own answer.
"""

import json
import threading
from collections import deque
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.services.served import ServedRegistry
from wiretag.registry_client import Registry


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    port: int
    """The client's, which tells its connections apart."""


class FaultyRegistry:
    """Each request meets the next of `cue(...)`, or else `always`, and is added to `requests`.

    `direct` is a `Registry` that goes round the faults, to `store`. `behind` is a URL to front
    instead of a new registry's. `tls` is a server's `SSLContext`.
    """

    def __init__(self, behind=None, tls=None):
        self.requests = []
        self.always = forward
        self.closing = threading.Event()
        self._cues = deque()
        self._served = None if behind else ServedRegistry()
        self.behind = behind or self._served.url
        self.store = None if behind else self._served.store
        self.direct = Registry(self.behind)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.faulty = self
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        if self._served:
            self._served.__enter__()
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        self.direct.close()
        if self._served:
            threading.Thread(target=self._served.__exit__).start()  # It takes its time.

    def cue(self, *faults):
        self._cues.extend(faults)

    @property
    def paths(self):
        return [each.path for each in self.requests]

    def next_fault(self):
        with suppress(IndexError):
            return self._cues.popleft()
        return self.always


def forward(handler):
    handler.send(*handler.answer())


def reply(status, body=b"", **headers):
    """`body` is bytes, or data for JSON. Retry_After=1 is the header Retry-After."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return lambda handler: handler.send(status, data, **headers)


def delay(seconds):
    def fault(handler):
        handler.faulty.closing.wait(seconds)
        forward(handler)

    return fault


def hang(handler):
    handler.faulty.closing.wait()


def disconnect(handler):
    handler.close_connection = True


def lose_answer(handler):
    handler.answer()
    disconnect(handler)


def drip(start):
    """Sends `start`, and then a byte every 20 ms, without end."""

    def fault(handler):
        handler.wfile.write(start)
        while not handler.faulty.closing.wait(0.02):
            handler.wfile.write(b"a")

    return fault


drip_headers = drip(b"HTTP/1.1 200 OK\r\nX-Slow: ")
drip_body = drip(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")


def flood(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
    while not handler.faulty.closing.is_set():
        handler.wfile.write(b" " * 2**20)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients hang up on a server like this one."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.faulty = self.server.faulty
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.faulty.requests.append(Seen(self.command, self.path, headers, self.client_address[1]))
        self.faulty.next_fault()(self)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def answer(self):
        """The status and body that the registry gives for this `path` and `body`."""
        with closing(HTTPConnection(self.faulty.behind.removeprefix("http://"))) as connection:
            headers = {"Content-Type": "application/json"}
            connection.request(self.command, self.path, self.body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def send(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
