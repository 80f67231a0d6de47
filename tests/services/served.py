"""Our own registry server on loopback: in a thread, or as the real command."""

import re
import subprocess
import threading

from tests.cli.command import COMMAND, ENVIRONMENT
from wiretag.registry_client.embedded import EmbeddedStore
from wiretag.registry_client.server.authentication import Authenticator
from wiretag.registry_client.server.http_server import RegistryServer


class ServedRegistry:
    """In a thread, and in memory unless given a path. `store` is the store behind `url`."""

    def __init__(self, path=None, credentials=(), certificate=None, key=None):
        self.store = EmbeddedStore(path, None, timeout=30)
        self.store.create()
        self._listener = RegistryServer(
            self.store, Authenticator(credentials), "127.0.0.1", 0, certificate, key
        )
        self._thread = threading.Thread(target=self._listener.run, daemon=True)
        self.url = self._listener.url

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._listener.stop()
        self._thread.join()
        self.store.close()


class ServerProcess:
    """`wiretag serve` on a file. After `stop` or `kill`, `start` brings it back at the same `url`.

    `options` go on its command line, and `variables` into its environment.
    """

    def __init__(self, path, *options, **variables):
        self.path = path
        self.port = 0
        self._command = [*COMMAND, "serve", "--registry", f"sqlite:///{path}", *map(str, options)]
        self._environment = ENVIRONMENT | variables
        self._lines = []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        """Its standard error, over every start. Complete once it has ended."""
        return "".join(self._lines)

    def start(self):
        """Returns once it holds its port."""
        self.process = subprocess.Popen(
            [*self._command, "--port", str(self.port)],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=self._environment,
        )
        self._reader = threading.Thread(target=self._lines.extend, args=[self.process.stderr])
        for line in self.process.stderr:
            self._lines.append(line)
            if serving := re.match(r"Serving .* at (\S+:(\d+))$", line):
                self.url, self.port = serving[1], int(serving[2])
                return self._reader.start()
        self.process.communicate()
        raise RuntimeError(f"wiretag serve ended with {self.process.returncode}: {self.log}")

    def stop(self):
        """SIGTERM. Returns its exit status."""
        self.process.terminate()
        return self._wait()

    def kill(self):
        self.process.kill()
        self._wait()

    def _wait(self):
        status = self.process.wait(60)
        if self._reader.is_alive():
            self._reader.join()
        self.process.stderr.close()
        return status
