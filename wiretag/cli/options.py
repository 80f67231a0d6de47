"""The options that say where the brokers and the registry are, alike in every command."""

from typing import Annotated, Any

import typer


def _setting(name: str, metavar: str, help: str, **more: Any) -> Any:
    variable = f"WIRETAG_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, metavar=metavar, help=help, **more)


Kafka = Annotated[str | None, _setting("kafka", "HOST:PORT", "Kafka's bootstrap servers.")]
KafkaConfig = Annotated[
    typer.FileText | None,
    _setting(
        "kafka-config",
        "FILE",
        "librdkafka settings, such as SASL and TLS: one name=value a line.",
        encoding="utf-8-sig",
        errors="replace",
    ),
]
KafkaSettings = Annotated[
    list[str] | None,
    typer.Option("-X", metavar="NAME=VALUE", help="One librdkafka setting. May be repeated."),
]
Amqp = Annotated[str | None, _setting("amqp", "URL", "RabbitMQ's amqp:// or amqps:// URL.")]
RegistryUrl = Annotated[str | None, _setting("registry", "URL", "The schema registry.")]
