"""What librdkafka's error codes mean for a caller. Its own `retriable()` is false for them all."""

from collections.abc import Sequence

from confluent_kafka import KafkaError, Message

from wiretag.adapters.delivery.errors import BatchRefused, ProducerStopped
from wiretag.serdes.errors import Undelivered

_PASSING = {
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._MSG_TIMED_OUT,
    KafkaError._PURGE_INFLIGHT,
    KafkaError._PURGE_QUEUE,
    KafkaError._RESOLVE,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError.BROKER_NOT_AVAILABLE,
    KafkaError.KAFKA_STORAGE_ERROR,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NETWORK_EXCEPTION,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.REPLICA_NOT_AVAILABLE,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
}
# Listed one by one, since after some other errors the client skips what it could not fetch.
_PASSING_FOR_CONSUMERS = _PASSING | {
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._WAIT_COORD,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.FENCED_MEMBER_EPOCH,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.NOT_COORDINATOR,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.STALE_MEMBER_EPOCH,
    KafkaError.UNKNOWN,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
}
_NO_RIGHTS = {KafkaError.CLUSTER_AUTHORIZATION_FAILED, KafkaError.TOPIC_AUTHORIZATION_FAILED}

PURGED = {KafkaError._PURGE_INFLIGHT, KafkaError._PURGE_QUEUE}
TOO_LARGE = {KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE}

_FENCED = (
    "Either a handler took longer than transaction.timeout.ms, "
    "or another producer has the same transactional.id"
)
_LIKELY_CAUSES = {
    KafkaError._FENCED: _FENCED,
    KafkaError.INVALID_PRODUCER_EPOCH: _FENCED,
    KafkaError.PRODUCER_FENCED: _FENCED,
    KafkaError._MAX_POLL_EXCEEDED: (
        "The event will be delivered again. For a slow handler, raise max.poll.interval.ms, or "
        "call run with workers=2 or more, so that the consumer polls while handlers work"
    ),
}


def explained(error: KafkaError) -> str:
    """The client's own text, and the likely cause where that text does not give it."""
    return ". ".join(filter(None, (error.str(), _LIKELY_CAUSES.get(error.code()))))


def is_passing(error: KafkaError) -> bool:
    """Whether a producer's message may well be taken if it is sent again."""
    return error.code() in _PASSING


def consumer_recovers_from(error: KafkaError) -> bool:
    return not error.fatal() and error.code() in _PASSING_FOR_CONSUMERS


def is_refused_login(error: KafkaError) -> bool:
    """The same code also tells of a connection lost while logging in, and of a token not had."""
    is_passing = "Local:" in error.str() or "Failed to acquire" in error.str()
    return error.code() == KafkaError._AUTHENTICATION and not is_passing


def undelivered(
    topic: str | None, error: KafkaError, messages: Sequence[Message], stopped_by: str | None
) -> Undelivered:
    """`stopped_by` is why the producer itself failed, if it has."""
    reason = f"Kafka did not take a message for topic {topic!r}: {stopped_by or error.str()}"
    if stopped_by or error.code() in _NO_RIGHTS:
        return ProducerStopped(reason, messages)
    if not is_passing(error):
        # With no message, it was the client that refused it, before it joined a batch.
        return (BatchRefused if messages else Undelivered)(reason, messages)
    failure = Undelivered(f"{reason}. Publish it again", messages)
    failure.retriable = True
    return failure
