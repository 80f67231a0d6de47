"""`wiretag serve`: serves an embedded registry through Confluent's REST API."""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any, TextIO, cast

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, terminal
from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import MissingExtra

EXAMPLE = "Example: wiretag serve --registry sqlite:///schemas.db --port 8081"

_CREDENTIAL = "WIRETAG_SERVE_CREDENTIAL"
_BUSY_SECONDS = 10


def _setting(name: str, metavar: str | None, help: str, **more: Any) -> Any:
    variable = f"WIRETAG_SERVE_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, metavar=metavar, help=help, **more)


Host = Annotated[str, _setting("host", "ADDRESS", "The address to listen on.")]
Port = Annotated[
    int, _setting("port", "N", "The port to listen on; 0 takes any free one.", min=0, max=65535)
]
Compatibility = Annotated[
    str | None, _setting("compatibility", "LEVEL", "The default level of a new registry.")
]
CredentialFile = Annotated[
    typer.FileText | None,
    _setting(
        "credential-file",
        "FILE",
        f"One user:password or token a line. Or put one in {_CREDENTIAL}.",
        encoding="utf-8-sig",
    ),
]
Open = Annotated[
    bool, _setting("open-to-anyone", None, "Let whoever can reach the address change any schema.")
]
Certificate = Annotated[
    Path | None, _setting("tls-certificate", "FILE", "Serve HTTPS with this PEM certificate.")
]
Key = Annotated[
    Path | None, _setting("tls-key", "FILE", "The certificate's key, if it is in another file.")
]


def serve(
    registry: options.RegistryUrl = None,
    host: Host = "127.0.0.1",
    port: Port = 8081,
    compatibility: Compatibility = None,
    credential_file: CredentialFile = None,
    open_to_anyone: Open = False,
    certificate: Certificate = None,
    key: Key = None,
) -> None:
    """Serve an embedded registry to any client of Confluent's Schema Registry.

    An address other than loopback needs a credential, or --open-to-anyone.
    """
    try:
        from wiretag.registry_client.embedded import open_embedded
        from wiretag.registry_client.server.authentication import Authenticator
        from wiretag.registry_client.server.http_server import RegistryServer
    except ModuleNotFoundError as error:
        raise MissingExtra.of("The server", "server", error) from None

    credentials = _credentials(credential_file)
    if credentials and open_to_anyone:
        raise UsageError("give a credential or --open-to-anyone, not both")
    if key and not certificate:
        raise UsageError("--tls-key needs --tls-certificate")
    if not (registry and registry.startswith(("sqlite:///", "memory://"))):
        raise UsageError(
            "give --registry sqlite:///relative.db, sqlite:////absolute.db or memory://"
        )
    level = cast(Level, compatibility.upper()) if compatibility else None
    store = open_embedded(registry, level, _BUSY_SECONDS, ".")
    with closing(store), suppress(KeyboardInterrupt):
        guard = Authenticator(credentials, open_to_anyone=open_to_anyone)
        listener = RegistryServer(store, guard, host, port, certificate, key)
        state = "the" if store.path and os.path.exists(store.path) else "a new, empty"
        store.create()
        announcement = f"Serving {state} registry in {store.path or 'memory'} at {listener.url}"
        terminal.err.print(terminal.plain(announcement), soft_wrap=True)
        listener.run()


def _credentials(file: TextIO | None) -> list[str]:
    try:
        text = file.read() if file else os.environ.get(_CREDENTIAL, "")
        text.encode()
    except UnicodeError:
        raise UsageError("the credentials must be in UTF-8") from None
    credentials = [line.strip() for line in text.splitlines() if line.strip()]
    if not credentials and (file or _CREDENTIAL in os.environ):
        raise UsageError(f"{file.name if file else _CREDENTIAL} holds no credential")
    if any(each.endswith(":") for each in credentials):
        raise UsageError("a credential has an empty password")
    return credentials
