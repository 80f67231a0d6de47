"""The options that say where the brokers and the registry are, alike in every command."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from wiretag.adapters.tools.broker import Broker
from wiretag.cli import terminal
from wiretag.cli.errors import UsageError
from wiretag.cli.option_groups import Group, Suffixed, setting
from wiretag.registry_client import Registry

RegistryUrl = Annotated[str | None, setting("registry", "URL", "The schema registry.")]
Place = Annotated[str, typer.Argument(metavar="NAME", help="The topic or exchange.")]
IgnoreRules = Annotated[
    list[str] | None,
    typer.Option("--ignore-rule", metavar="NAME", help="Skip this registry rule. May be repeated."),
]

_KAFKA = setting("kafka", "HOST:PORT", "Kafka's bootstrap servers.", "Broker")
_KAFKA_CONFIG = setting(
    "kafka-config",
    "FILE",
    "librdkafka settings, such as SASL and TLS: one name=value a line.",
    "Broker",
    encoding="utf-8-sig",
    errors="replace",
)
_KAFKA_SETTING = typer.Option(
    "-X", metavar="NAME=VALUE", help="One such setting. May be repeated.", rich_help_panel="Broker"
)
_AMQP = setting("amqp", "URL", "RabbitMQ's amqp:// or amqps:// URL.", "Broker")


@dataclass(frozen=True, repr=False)
class Brokers(Group):
    kafka: Annotated[str | None, _KAFKA] = None
    kafka_file: Annotated[typer.FileText | None, _KAFKA_CONFIG] = None
    kafka_settings: Annotated[list[str] | None, _KAFKA_SETTING] = None
    amqp: Annotated[str | None, _AMQP] = None

    @property
    def has_kafka(self) -> bool:
        return self.kafka is not None or bool(self.kafka_file or self.kafka_settings)

    def kafka_config(self) -> dict[str, Any]:
        from wiretag.adapters.kafka.tools.connection import client_config

        return client_config(self.kafka, self.kafka_file or (), self.kafka_settings or ())

    def open(self) -> "closing[Broker]":
        """One of them. The command line wins over the environment. It connects when it must."""
        on_kafka, on_rabbitmq = self.has_kafka, self.amqp is not None
        if self.typed:
            on_kafka, on_rabbitmq = bool(self.typed - {"amqp"}), "amqp" in self.typed
        if on_kafka == on_rabbitmq:
            raise UsageError("name one broker, with --kafka HOST:PORT or --amqp URL")
        if self.amqp is not None and on_rabbitmq:
            from wiretag.adapters.rabbitmq.tools.broker import RabbitMQBroker

            return closing(RabbitMQBroker(self.amqp, terminal.note))
        from wiretag.adapters.kafka.tools.broker import KafkaBroker

        return closing(KafkaBroker(self.kafka_config(), terminal.note))


@dataclass(frozen=True, repr=False)
class RegistryAccess(Group):
    url: Annotated[str | None, Suffixed("", "URL", "https://HOST or sqlite:///FILE.")] = None
    context: Annotated[str | None, Suffixed("-context", "NAME", "A context in it.")] = None
    auth: Annotated[str | None, Suffixed("-auth", "USER:PASS", "For basic authentication.")] = None
    token: Annotated[str | None, Suffixed("-token", "TOKEN", "A bearer token.")] = None
    ca_file: Annotated[Path | None, Suffixed("-ca", "FILE", "Certificates to trust.")] = None
    cert_file: Annotated[Path | None, Suffixed("-cert", "FILE", "A client certificate.")] = None
    key_file: Annotated[Path | None, Suffixed("-key", "FILE", "Its key.")] = None
    key_password: Annotated[str | None, Suffixed("-key-password", "TEXT", "The key's.")] = None

    def open(self) -> Registry:
        if not self.url:
            raise UsageError("say where the registry is, with --registry URL or WIRETAG_REGISTRY")
        return Registry(self.url, **self.settings())

    def settings(self) -> dict[str, Any]:
        """For `Registry`, beside the URL."""
        user, colon, password = (self.auth or "").partition(":")
        if self.auth and not colon:
            raise UsageError("a registry's basic authentication is written USER:PASSWORD")
        same = "context", "token", "ca_file", "cert_file", "key_file", "key_password"
        basic_auth = (user, password) if self.auth else None
        return {name: getattr(self, name) for name in same} | {"basic_auth": basic_auth}
