"""Dramatiq's RabbitMQ broker, with actors that take events."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import dramatiq
from dramatiq import Broker, Consumer, MessageProxy, Middleware
from dramatiq.brokers.rabbitmq import RabbitmqBroker
from pika import BasicProperties, BlockingConnection, DeliveryMode
from pika.exceptions import AMQPError, ChannelClosedByBroker

from wiretag.adapters.dramatiq.actors import EventActor
from wiretag.adapters.dramatiq.consumer import ReadingConsumer
from wiretag.adapters.framework_retries import (
    DEAD_LETTER,
    UNKNOWN_ID_GRACE,
    DecodeRetry,
    header_choices,
)
from wiretag.adapters.headers import reason_for
from wiretag.adapters.log import logger
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import ENVIRONMENT_ERRORS, DecodeError, DeliveryError
from wiretag.serdes.serializer import Serializer


class EventBroker(RabbitmqBroker):
    """Takes `RabbitmqBroker`'s keywords too, and by default has the broker confirm each message.

    An unreadable message is copied to the queue `dead_letter`, since Dramatiq's own dead letters
    expire.
    """

    def __init__(
        self,
        *,
        dead_letter: str = DEAD_LETTER,
        unknown_id_grace: float = UNKNOWN_ID_GRACE,
        confirm_delivery: bool = True,
        **settings: Any,
    ) -> None:
        super().__init__(confirm_delivery=confirm_delivery, **settings)
        self._dead_letter, self._retry = dead_letter, DecodeRetry(unknown_id_grace)
        self.add_middleware(_OutagesAreFree())

    def actor(
        self,
        serializer: Serializer[Any],
        deserializer: Deserializer[Any],
        *,
        as_event: bool = False,
        **options: Any,
    ) -> Callable[[Callable[..., Any]], EventActor]:
        """`dramatiq.actor`, for a function that takes the event's value, or the `Event`, first."""
        actor_class = partial(
            EventActor, serializer=serializer, deserializer=deserializer, as_event=as_event
        )
        declare = dramatiq.actor(broker=self, actor_class=actor_class, **options)
        return cast(Callable[[Callable[..., Any]], EventActor], declare)

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 5000) -> Consumer:
        consumer = super().consume(queue_name, prefetch, timeout)
        return ReadingConsumer(self, consumer, self._retry, partial(self._set_aside, queue_name))

    def _set_aside(self, source: str, message: MessageProxy, error: DecodeError) -> None:
        queue, origin = self._dead_letter, {"queue": source, "routing-key": source}
        properties = BasicProperties(
            delivery_mode=DeliveryMode.Persistent,
            priority=message.options.get("broker_priority"),
            headers=dict(header_choices(None, error, origin, queue)[0]),
        )
        try:
            # Its own, since the broker's may have no confirms, and a refusal closes a channel.
            with BlockingConnection(self.parameters) as connection:
                try:
                    connection.channel().queue_declare(queue, passive=True)
                except ChannelClosedByBroker:
                    connection.channel().queue_declare(queue, durable=True)
                channel = connection.channel()
                channel.confirm_delivery()
                channel.basic_publish("", queue, message.encode(), properties, mandatory=True)
        except (AMQPError, OSError) as failure:
            raise DeliveryError(
                f"queue {queue!r} did not take an unreadable message: {failure!r}"
            ) from None
        logger.warning("Dead-lettered a message in queue %r: %s", queue, reason_for(error))


class _OutagesAreFree(Middleware):
    """An actor that fails for the registry, as in `send`, is retried without using up a retry."""

    def after_process_message(
        self,
        broker: Broker,
        message: MessageProxy,
        *,
        result: Any = None,
        exception: BaseException | None = None,
    ) -> None:
        if isinstance(exception, ENVIRONMENT_ERRORS):  # `Retries` runs next, and adds one.
            message.options["retries"] = message.options.get("retries", 0) - 1
