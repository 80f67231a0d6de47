"""Holds each message back from Dramatiq's workers until its event has been read.

A message that waits here is merely unacknowledged. It uses up no retry and no time limit, the
connection keeps its heartbeat, and a shutdown returns it to the queue.
"""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from time import monotonic
from typing import cast

from dramatiq import Broker, Consumer, MessageProxy

from wiretag.adapters.background_call import BackgroundCall
from wiretag.adapters.dramatiq.actors import EventActor
from wiretag.adapters.framework_retries import FAILURES, DecodeRetry
from wiretag.adapters.log import logger
from wiretag.serdes.asynchronous import Miss
from wiretag.serdes.errors import DecodeError, DeliveryError
from wiretag.serdes.event import Event

_FETCH_WAIT = 0.25


class ReadingConsumer(Consumer):
    """Wraps Dramatiq's own consumer of one queue. `set_aside` copies an unreadable message."""

    def __init__(
        self,
        broker: Broker,
        consumer: Consumer,
        retry: DecodeRetry,
        set_aside: Callable[[MessageProxy, DecodeError], None],
    ) -> None:
        self._broker, self._consumer = broker, consumer
        self._retry, self._set_aside = retry, set_aside
        self._unread: deque[tuple[MessageProxy, EventActor]] = deque()
        self._fetch: Future[object] | None = None
        self._retry_at = 0.0

    def __next__(self) -> MessageProxy | None:
        if not self._can_read() and (message := next(self._consumer)) is not None:
            actor = self._broker.actors.get(message.actor_name)
            if not isinstance(actor, EventActor) or message.options.get("eta") is not None:
                return message
            self._unread.append((message, actor))
        return self._read_first() if self._can_read() else None

    def ack(self, message: MessageProxy) -> None:
        self._consumer.ack(message)

    def nack(self, message: MessageProxy) -> None:
        self._consumer.nack(message)

    def requeue(self, messages: Iterable[MessageProxy]) -> None:
        self._consumer.requeue(messages)

    def close(self) -> None:
        self._consumer.close()

    def _can_read(self) -> bool:
        is_fetching = self._fetch is not None and not self._fetch.done()
        return bool(self._unread) and not is_fetching and monotonic() >= self._retry_at

    def _read_first(self) -> MessageProxy | None:
        message, actor = self._unread[0]
        try:
            event = self._event(message, actor)
        except FAILURES as error:
            self._pause_or_set_aside(error)
            return None
        if event is None:
            return None
        self._retry.succeeded()
        self._unread.popleft()
        actor.hand_over(message, event)
        return message

    def _event(self, message: MessageProxy, actor: EventActor) -> Event | None:
        """None while the registry is being asked."""
        fetch, self._fetch = self._fetch, None
        if fetch is not None:
            return cast(Event, fetch.result())
        try:
            return actor.read(message.args, may_wait=False)
        except Miss:
            call = BackgroundCall(partial(actor.read, message.args, may_wait=True))
        call.start()
        self._fetch = call.outcome
        wait([call.outcome], _FETCH_WAIT)
        return None

    def _pause_or_set_aside(self, error: Exception) -> None:
        try:
            self._retry_at = monotonic() + self._retry.pause(error)
        except DecodeError as unreadable:
            message, _ = self._unread.popleft()
            try:
                self._set_aside(message, unreadable)
            except DeliveryError as failure:
                logger.error("%s. It stays unacknowledged until this worker reconnects.", failure)
            else:
                self._consumer.ack(message)
