"""Chooses the brokers. Their clients are slow to import, so only those in use are."""

from collections.abc import Callable, Iterable
from functools import partial

from wiretag.cli.rehearsal.cast import Cast, Received

Stage = Callable[[Cast], Received]


def choose_stages(
    servers: str | None, file: Iterable[str] | None, settings: list[str] | None, amqp: str | None
) -> dict[str, Stage]:
    """Each broker's description, and the function that rehearses on it."""
    stages: dict[str, Stage] = {}
    if amqp is not None:
        from wiretag.cli import rabbitmq
        from wiretag.cli.rehearsal import on_rabbitmq

        stages[f"RabbitMQ at {rabbitmq.address(amqp)}"] = partial(on_rabbitmq.perform, amqp)
    from wiretag.cli import kafka
    from wiretag.cli.rehearsal import on_kafka

    if servers is not None or file or settings:
        config = kafka.client_config(servers, file or (), settings or ())
        stages[f"Kafka at {config['bootstrap.servers']}"] = partial(on_kafka.perform, config)
    return stages or {"librdkafka's built-in broker": on_kafka.perform_embedded}
