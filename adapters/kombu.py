"""A named serializer for kombu, and so for Celery."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from time import sleep
from typing import Any

from kombu import exceptions, serialization
from kombu.connection import Connection
from kombu.entity import Queue
from kombu.message import Message
from kombu.messaging import Producer
from kombu.mixins import ConsumerMixin

from wiretag.adapters import framework_retries
from wiretag.adapters.framework_retries import DEAD_LETTER, UNKNOWN_ID_GRACE, DecodeRetry
from wiretag.adapters.headers import DEAD, Pairs, reason_for
from wiretag.adapters.serde_arguments import require_prefix
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DeliveryError, EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer

_CONFIRM_SECONDS = 30
_COPIED = "app_id", "correlation_id", "message_id", "priority", "reply_to", "timestamp", "type"

logger = logging.getLogger("wiretag.adapters")
_dead_letter_queues: dict[str, str] = {}
"""By content type, as kombu keeps its decoders."""
_running_event: ContextVar[Event | None] = ContextVar("wiretag.celery", default=None)
"""Celery decodes a task's message just before it runs the task, on the same thread."""


def register(
    serializer: Serializer,
    deserializer: Deserializer,
    name: str = "wiretag",
    *,
    dead_letter: str = DEAD_LETTER,
    unknown_id_grace: float = UNKNOWN_ID_GRACE,
) -> None:
    """Under the format's own content type, so that it also reads `EventProducer`'s messages."""
    require_prefix(serializer, "kombu")
    retry, content_type = DecodeRetry(unknown_id_grace), serializer.schemas[0].content_type
    serialization.register(
        name,
        lambda value: serializer(value) or b"",
        lambda body: _decode(deserializer, body, retry),
        content_type,
        "binary",
    )
    _dead_letter_queues[content_type] = dead_letter
    _keep_unreadable_in(ConsumerMixin)


def register_for_tasks(
    serializer: Serializer,
    deserializer: Deserializer,
    name: str = "wiretag-task",
    *,
    dead_letter: str = DEAD_LETTER,
    unknown_id_grace: float = UNKNOWN_ID_GRACE,
) -> None:
    """For Celery tasks whose one argument is the event."""
    from celery.utils.log import current_process_index
    from celery.worker.consumer import Consumer
    from celery.worker.state import maybe_shutdown

    require_prefix(serializer, "kombu")
    retry, content_type = DecodeRetry(unknown_id_grace), f"application/x-{name}"

    def encode(call: tuple[Any, dict[str, Any], dict[str, Any]]) -> bytes | None:
        arguments, keywords, workflow = call
        if len(arguments) != 1 or arguments[0] is None or keywords or any(workflow.values()):
            raise EncodeError("a task takes the event as its only argument, and has no workflow")
        event = _running_event.get()
        if event is not None and arguments[0] is event.value:  # As in the task's own `retry`.
            return serializer.forward(event)
        return serializer(arguments[0])

    def decode(body: bytes) -> tuple[Any, dict[str, Any], dict[str, Any]]:
        # A pool's process decodes again what the main one has read, and an error there would count
        # as the task's failure. It may be asking a replica that lags.
        in_pool = current_process_index() is not None
        _running_event.set(
            event := _decode(deserializer.read, body, retry, in_pool, maybe_shutdown)
        )
        return [event.value], {}, {}

    serialization.register(name, encode, decode, content_type, "binary")
    _dead_letter_queues[content_type] = dead_letter
    _keep_unreadable_in(Consumer)


def set_aside(message: Message, error: BaseException) -> None:
    """Copies a message to the dead-letter queue, and acknowledges it. It suits `on_decode_error=`.

    Raises `DeliveryError` if the broker does not confirm the copy. The message then stays.
    """
    queue = _dead_letter_queues.get(message.content_type, DEAD_LETTER)
    cause = error.__context__ if isinstance(error, exceptions.DecodeError) else None
    error, source, failure = cause or error, message.channel.connection.client, None
    options = {**source.transport_options, "confirm_publish": True}
    for headers in framework_retries.header_choices(message, error, _origin(message), queue):
        try:
            # Its own, since the consumer's may have no confirms, and a refusal closes a channel.
            with source.clone(transport_options=options) as connection:
                _send(connection, queue, message, headers)
        except Exception as refusal:  # Each of kombu's transports has errors of its own.
            failure = refusal
        else:
            message.ack()
            logger.warning("Dead-lettered a message in queue %r: %s", queue, reason_for(error))
            return
    raise DeliveryError(f"queue {queue!r} did not take an unreadable message: {failure!r}")


def _decode(
    read: Callable[[bytes], Any],
    body: bytes,
    retry: DecodeRetry,
    is_known_good: bool = False,
    stop_if_asked: Callable[[], None] = lambda: None,
) -> Any:
    while True:
        try:
            value = read(body)
        except framework_retries.FAILURES as error:
            sleep(retry.pause(error, is_known_good=is_known_good))
            stop_if_asked()
        else:
            retry.succeeded()
            return value


@cache
def _keep_unreadable_in(consumer_class: Any) -> None:
    """Its `on_decode_error` acknowledges the message, and no setting changes that."""
    discard = consumer_class.on_decode_error

    def on_decode_error(consumer: Any, message: Message, error: Exception) -> None:
        if message.content_type not in _dead_letter_queues:
            discard(consumer, message, error)
            return
        try:
            set_aside(message, error)
        except DeliveryError as failure:
            logger.error("%s. It stays unacknowledged until this consumer reconnects.", failure)

    consumer_class.on_decode_error = on_decode_error


def _send(connection: Connection, name: str, message: Message, headers: Pairs) -> None:
    queue = Queue(name, durable=True)
    try:
        queue(connection.channel()).queue_declare(passive=True)
    except connection.channel_errors:
        queue(connection.channel()).queue_declare()
    copied = {DEAD + "cc" if header == "CC" else header: value for header, value in headers}
    if not message.errors:
        copied.pop("compression", None)  # kombu has decompressed the body.
    returned: list[object] = []
    Producer(connection.channel(), on_return=lambda error, *_: returned.append(error)).publish(
        message.body,
        routing_key=name,
        content_type=message.content_type or "application/data",
        content_encoding=message.content_encoding,
        headers=copied,
        delivery_mode=2,
        mandatory=True,
        confirm_timeout=_CONFIRM_SECONDS,
        **{each: message.properties[each] for each in _COPIED if each in message.properties},
    )
    if returned:
        raise DeliveryError("the queue has been deleted")


def _origin(message: Message) -> dict[str, object]:
    """A message names only its consumer's tag, and only on AMQP."""
    delivery, queue = message.delivery_info, None
    if tag := delivery.get("consumer_tag"):
        consumer = getattr(message.channel.callbacks.get(tag), "__self__", None)
        tags = getattr(consumer, "_active_tags", {})
        queue = next((name for name in tags if tags[name] == tag), None)
    exchange, key = delivery.get("exchange"), delivery.get("routing_key")
    return {"exchange": exchange, "routing-key": key, "queue": queue}
