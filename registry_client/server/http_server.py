"""Runs the ASGI application with uvicorn."""

import ipaddress
import socket
import ssl
from pathlib import Path

import uvicorn

from wiretag.registry_client.embedded import EmbeddedStore
from wiretag.registry_client.server.app import create_app
from wiretag.registry_client.server.authentication import Authenticator
from wiretag.serdes.errors import RegistryError

_GRACE_SECONDS = 5


class RegistryServer:
    """Binds its port when it is made, and serves during `run`. Port 0 picks a free port."""

    def __init__(
        self,
        store: EmbeddedStore,
        authenticator: Authenticator,
        host: str,
        port: int,
        certificate: Path | None = None,
        key: Path | None = None,
    ) -> None:
        config = uvicorn.Config(
            create_app(store, authenticator),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        try:
            config.load()
        except OSError as error:
            reason = (
                "they must be PEM files that match" if isinstance(error, ssl.SSLError) else error
            )
            raise RegistryError(f"cannot use the TLS certificate and key: {reason}") from None
        self._server = uvicorn.Server(config)
        self._socket = _listen(host, port, local_only=authenticator.local_only)
        address, port = self._socket.getsockname()[:2]
        address = f"[{address}]" if ":" in address else address
        self.url = f"{'https' if certificate else 'http'}://{address}:{port}"

    def run(self) -> None:
        """Until `stop`, or in the main thread until SIGINT or SIGTERM."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(host: str, port: int, *, local_only: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if local_only and not ipaddress.ip_address(address[0]).is_loopback:
            raise RegistryError(
                f"on {host}, anyone who can reach this machine could change or delete schemas. "
                "Give a credential with --credential-file or WIRETAG_SERVE_CREDENTIAL, or pass "
                "--open-to-anyone."
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise RegistryError(f"cannot listen on {host} port {port}: {error}") from None
    # asyncio does this only for sockets of its own making. Without it, an answer takes 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
