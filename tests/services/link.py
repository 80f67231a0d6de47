"""A network link to a broker that a test can cut, while other clients stay connected."""

import socket
from contextlib import suppress
from threading import Lock, Thread

from tests.services.containers import HOST


class Link:
    def __init__(self, service):
        self._target = HOST, service.port
        self._server = socket.create_server((HOST, 0))
        self.url = service.url.replace(str(service.port), str(self._server.getsockname()[1]))
        self.connections = 0
        self._sockets, self._is_up, self._lock = [], True, Lock()

    def __enter__(self):
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        _hang_up(self._server)

    def cut(self):
        """Drops every connection, and any new one until `mend`."""
        with self._lock:
            self._is_up = False
            while self._sockets:
                _hang_up(self._sockets.pop())

    def mend(self):
        self._is_up = True

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connect(self._server.accept()[0])

    def _connect(self, client):
        with self._lock:
            if not self._is_up:
                _hang_up(client)
                return
            self.connections += 1
            broker = socket.create_connection(self._target)
            self._sockets += client, broker
            for source, sink in (client, broker), (broker, client):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                Thread(target=_copy, args=(source, sink), daemon=True).start()


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
