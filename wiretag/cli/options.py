"""The options and arguments that several commands share, other than those for brokers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.option_groups import GroupOption, OptionGroup, setting
from wiretag.registry_client import Registry

RegistryUrl = Annotated[str | None, setting("registry", "URL", "The schema registry.")]
TopicOrExchange = Annotated[
    str,
    typer.Argument(
        metavar="NAME", help="The topic or exchange. On ActiveMQ, a queue or /topic/NAME."
    ),
]
IgnoreRules = Annotated[
    list[str] | None,
    typer.Option("--ignore-rule", metavar="NAME", help="Skip this registry rule. May be repeated."),
]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


@dataclass(frozen=True, repr=False)
class RegistryOptions(OptionGroup):
    """A registry's URL and credentials."""

    url: Annotated[
        str | None, GroupOption("", "URL", "The schema registry: https://HOST or sqlite:///FILE.")
    ] = None
    context: Annotated[
        str | None, GroupOption("-context", "NAME", "The schema context to use.")
    ] = None
    auth: Annotated[
        str | None, GroupOption("-auth", "USER:PASS", "Credentials for basic authentication.")
    ] = None
    token: Annotated[str | None, GroupOption("-token", "TOKEN", "A bearer token.")] = None
    ca_file: Annotated[Path | None, GroupOption("-ca", "FILE", "CA certificates to trust.")] = None
    cert_file: Annotated[Path | None, GroupOption("-cert", "FILE", "A client certificate.")] = None
    key_file: Annotated[
        Path | None, GroupOption("-key", "FILE", "The client certificate's private key.")
    ] = None
    key_password: Annotated[
        str | None, GroupOption("-key-password", "TEXT", "The private key's password.")
    ] = None

    def open(self, import_subjects: dict[str, str] | None = None) -> Registry:
        if not self.url:
            raise UsageError("say where the registry is, with --registry URL or WIRETAG_REGISTRY")
        return Registry(self.url, import_subjects=import_subjects, **self.settings())

    def settings(self) -> dict[str, Any]:
        """For `Registry`, beside the URL."""
        user, colon, password = (self.auth or "").partition(":")
        if self.auth and not colon:
            raise UsageError("a registry's basic authentication is written USER:PASSWORD")
        same = "context", "token", "ca_file", "cert_file", "key_file", "key_password"
        basic_auth = (user, password) if self.auth else None
        return {name: getattr(self, name) for name in same} | {"basic_auth": basic_auth}


def parse_time(option: str, text: str | None) -> datetime | None:
    """A time with its zone, or how long ago."""
    if text is None:
        return None
    with suppress(ValueError, OverflowError):
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", text.strip()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        if (time := datetime.fromisoformat(text.strip())).tzinfo:
            return time
    raise UsageError(
        f"{option} takes a time with its zone, such as 2026-01-31T09:00Z or "
        "2026-01-31T10:00+01:00, or how long ago, such as 90s, 15m, 2h or 7d"
    )
