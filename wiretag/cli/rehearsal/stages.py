"""Chooses the brokers. Their clients are slow to import, so only those in use are."""

from collections.abc import Callable
from functools import partial

from wiretag.cli.options import Brokers
from wiretag.cli.rehearsal.cast import Cast, Received

Stage = Callable[[Cast], Received]


def choose_stages(brokers: Brokers) -> dict[str, Stage]:
    """Each broker's description, and the function that rehearses on it."""
    stages: dict[str, Stage] = {}
    if (amqp := brokers.amqp) is not None:
        from wiretag.cli.brokers import rabbitmq
        from wiretag.cli.rehearsal import on_rabbitmq

        stages[f"RabbitMQ at {rabbitmq.address(amqp)}"] = partial(on_rabbitmq.perform, amqp)
    from wiretag.cli.rehearsal import on_kafka

    if brokers.has_kafka:
        config = brokers.kafka_config()
        stages[f"Kafka at {config['bootstrap.servers']}"] = partial(on_kafka.perform, config)
    return stages or {"librdkafka's built-in broker": on_kafka.perform_embedded}
