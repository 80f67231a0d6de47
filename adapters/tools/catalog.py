"""The table of brokers that the command line can use, with each one's options.

The options are here, and not in each broker's folder, so that a command imports only the client
that it uses. A client can be slow to import, or not installed.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Literal, NamedTuple

from wiretag.adapters.tools.broker import Broker
from wiretag.adapters.tools.rehearsal import Rehearser
from wiretag.serdes.errors import MissingExtra


class BrokerOption(NamedTuple):
    """A command-line option. Several brokers can share one."""

    name: str
    """The name under which the broker gets its value, if it was given."""
    flag: str
    kind: Literal["switch", "text", "list", "file", "count", "time"]
    help: str
    metavar: str | None = None
    maximum: int | None = None
    """The largest count."""
    commands: tuple[str, ...] = ("tail",)
    """For an option that says what to read, the commands that have it."""


class BrokerEntry(NamedTuple):
    """One row of the table."""

    module: str
    """It has `open_broker(options, note)`, which returns a `Broker` and does not connect yet."""
    connecting: tuple[BrokerOption, ...]
    """The options for `open_broker`; the first is the address. All but lists can be variables."""
    reading: tuple[BrokerOption, ...] = ()
    """The options for `ReadRequest.options`."""
    metadata: tuple[str, ...] = ()
    """The keys of `RawMessage.metadata`, which `tail --envelope` prints and `publish` accepts."""
    extra: str = ""
    """The extra that installs its client, if wiretag does not depend on that."""


_EXPORT_TOO = "tail", "export"
_PEEK = BrokerOption(
    "peek",
    "--peek",
    "count",
    "read the first N messages of the queue NAME, and leave them in it.",
    "N",
    maximum=10_000,
    commands=_EXPORT_TOO,
)

BROKERS = {
    "Kafka": BrokerEntry(
        "wiretag.adapters.kafka.tools.broker",
        connecting=(
            BrokerOption("kafka", "--kafka", "text", "Kafka's bootstrap servers.", "HOST:PORT"),
            BrokerOption(
                "kafka_config",
                "--kafka-config",
                "file",
                "A file of librdkafka settings, such as SASL and TLS: one name=value a line.",
                "FILE",
            ),
            BrokerOption(
                "kafka_settings",
                "-X",
                "list",
                "One librdkafka setting. May be repeated.",
                "NAME=VALUE",
            ),
        ),
        reading=(
            BrokerOption(
                "from_beginning",
                "--from-beginning",
                "switch",
                "start at the earliest offset, not at the end.",
            ),
            BrokerOption(
                "last", "--last", "count", "start at the last N messages of each partition.", "N"
            ),
            BrokerOption(
                "since",
                "--since",
                "time",
                "start at a time, such as 2026-01-31T09:00Z, or 15m, 2h or 7d ago.",
                "TIME",
            ),
        ),
        metadata=("topic", "partition", "offset", "timestamp"),
    ),
    "RabbitMQ": BrokerEntry(
        "wiretag.adapters.rabbitmq.tools.broker",
        connecting=(
            BrokerOption("amqp", "--amqp", "text", "RabbitMQ's amqp:// or amqps:// URL.", "URL"),
        ),
        reading=(
            BrokerOption(
                "bind",
                "--bind",
                "switch",
                "follow the exchange NAME through a temporary queue. While that is bound, "
                "publishers are not told of unroutable messages.",
            ),
            BrokerOption(
                "routing_keys",
                "--routing-key",
                "list",
                "bind with this key, not with #. May be repeated.",
                "KEY",
            ),
            BrokerOption(
                "management",
                "--management",
                "text",
                "the management API, which says what is bound to an exchange.",
                "URL",
                commands=("readers",),
            ),
            BrokerOption(
                "routing_keys",
                "--routing-key",
                "list",
                "count only the queues that this key reaches. May be repeated.",
                "KEY",
                commands=("readers",),
            ),
            _PEEK,
            BrokerOption(
                "move_to_back",
                "--move-to-back",
                "switch",
                "let --peek read a quorum queue, by moving each message to the back of it.",
                commands=_EXPORT_TOO,
            ),
        ),
        metadata=("exchange", "properties", "number", "offset"),
    ),
    "ActiveMQ": BrokerEntry(
        "wiretag.adapters.activemq.tools.broker",
        connecting=(
            BrokerOption(
                "activemq", "--activemq", "text", "ActiveMQ's stomp:// or stomp+ssl:// URL.", "URL"
            ),
        ),
        reading=(_PEEK,),
        metadata=("number", "stomp"),
    ),
}


def open_broker(name: str, options: Mapping[str, Any], note: Callable[[str], None]) -> Broker:
    """`note` prints a line for the user."""
    try:
        module = import_module(BROKERS[name].module)
    except ModuleNotFoundError as error:
        if not BROKERS[name].extra:
            raise
        raise MissingExtra.of(name, BROKERS[name].extra, error) from None
    broker: Broker = module.open_broker(options, note)
    return broker


def embedded_broker() -> Rehearser:
    """What `wiretag rehearse` uses if no broker is named."""
    broker: Rehearser = import_module("wiretag.adapters.kafka.tools.rehearsal").MockCluster()
    return broker
