"""Builds the Kafka client's settings from the options, and checks that a broker answers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from wiretag.adapters.tools.errors import UsageError
from wiretag.serdes.errors import BrokerError

Config = dict[str, Any]

QUIET = {"log_level": 0}
_CONNECT_SECONDS = 5


def client_config(servers: str | None, file: Iterable[str], settings: Iterable[str]) -> Config:
    """Nothing that is refused is quoted, since it may hold a password."""
    lines = {f"--kafka-config, line {n}": line.strip() for n, line in enumerate(file, 1)}
    lines = {place: line for place, line in lines.items() if line and line[0] != "#"}
    lines |= {f"-X number {n}": setting for n, setting in enumerate(settings, 1)}
    config = dict(_setting(*each) for each in lines.items())
    if servers is not None:
        config["bootstrap.servers"] = servers
    if not config.get("bootstrap.servers"):
        raise UsageError("say where Kafka is, with --kafka HOST:PORT")
    if "@" in config["bootstrap.servers"]:
        raise UsageError("--kafka takes HOST:PORT; credentials go in --kafka-config")
    return QUIET | config


def connect(config: Config) -> AdminClient:
    errors: list[KafkaError] = []
    watched: Config = {**config, "error_cb": errors.append}
    try:
        admin = AdminClient(watched)
    except KafkaException as error:
        raise UsageError(f"the Kafka settings are not valid: {error.args[0].str()}") from error
    deadline = monotonic() + _CONNECT_SECONDS
    while monotonic() < deadline and not any(map(_is_all_down, errors)):
        with suppress(KafkaException):
            admin.list_topics(timeout=1)
            return admin
        admin.poll(0)
    causes = [error.str() for error in errors if not _is_all_down(error)]
    cause = causes[-1] if causes else f"no answer in {_CONNECT_SECONDS} s"
    raise BrokerError(f"cannot reach Kafka at {config['bootstrap.servers']}: {cause}")


@contextmanager
def interruptible() -> Iterator[None]:
    """confluent-kafka loses a `KeyboardInterrupt` that is raised while it polls or flushes."""
    try:
        yield
    except SystemError as error:
        if "returned NULL without setting an exception" in str(error):
            raise KeyboardInterrupt from None
        raise


def _setting(place: str, line: str) -> tuple[str, str]:
    name, equals, value = line.partition("=")
    if not equals:
        raise UsageError(f"{place}: a Kafka setting is written name=value")
    return name.strip(), value.strip()


def _is_all_down(error: KafkaError) -> bool:
    return error.code() == KafkaError._ALL_BROKERS_DOWN
