"""Chooses the brokers. Their clients are slow to import, so only those in use are."""

from collections.abc import Callable
from functools import partial

from wiretag.adapters.tools import rehearsal
from wiretag.adapters.tools.rehearsal import Publication, Scenario, Version
from wiretag.cli.options import Brokers
from wiretag.cli.rehearsal.participants import Participants, Received

Stage = Callable[[Participants], Received]
Perform = Callable[[Scenario], rehearsal.Received]


def choose_stages(brokers: Brokers) -> dict[str, Stage]:
    """Each broker's description, and the function that rehearses on it."""
    return {place: partial(_rehearse, perform) for place, perform in _chosen(brokers).items()}


def _chosen(brokers: Brokers) -> dict[str, Perform]:
    chosen: dict[str, Perform] = {}
    if (amqp := brokers.amqp) is not None:
        from wiretag.adapters.rabbitmq.tools import connection, rehearsal as on_rabbitmq

        chosen[f"RabbitMQ at {connection.address(amqp)}"] = partial(on_rabbitmq.perform, amqp)
    from wiretag.adapters.kafka.tools import rehearsal as on_kafka

    if brokers.has_kafka:
        config = brokers.kafka_config()
        chosen[f"Kafka at {config['bootstrap.servers']}"] = partial(on_kafka.perform, config)
    return chosen or {"librdkafka's built-in broker": on_kafka.perform_embedded}


def _rehearse(perform: Perform, cast: Participants) -> Received:
    versions = {r.label: Version(cast.serializers[r], cast.deserializers[r]) for r in cast.roles}
    rounds = ([Publication(c.writer.label, c.key, c.value) for c in cues] for cues in cast.rounds())
    received = perform(Scenario(versions, rounds))
    return {role: received[role.label] for role in cast.roles}
