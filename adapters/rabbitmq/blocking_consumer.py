"""Consuming from RabbitMQ in code that has no event loop."""

from collections.abc import Coroutine
from typing import Any, Unpack

from aio_pika import IncomingMessage

from wiretag.adapters import forks
from wiretag.adapters.delivery.actions import Poll, Work
from wiretag.adapters.delivery.blocking import BlockingConsumer
from wiretag.adapters.delivery.options import ConsumerOptions, Settings
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.background_connection import BackgroundConnection, cannot_connect
from wiretag.adapters.rabbitmq.dead_letters import DeadLetterRoute
from wiretag.adapters.rabbitmq.decoder import RabbitDecoder
from wiretag.adapters.rabbitmq.queue_types import DEFAULT_DELIVERY_LIMIT, Offset
from wiretag.adapters.rabbitmq.transport import RabbitTransport
from wiretag.serdes.asynchronous import AsyncDeserializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError
from wiretag.serdes.type_variables import T


class BlockingEventConsumer(BlockingConsumer[T, IncomingMessage]):
    """`EventConsumer`, with calls that block and a connection of its own.

    `dead_letter` names a queue, and `dead_letter_exchange` an exchange to use instead.
    """

    def __init__(
        self,
        url: str,
        deserializer: Deserializer[T] | AsyncDeserializer[T],
        *,
        queue: str,
        dead_letter: str | None = None,
        dead_letter_exchange: str | None = None,
        service: str | None = None,
        prefetch: int = 200,
        offset: Offset | None = None,
        delivery_limit: int | None = DEFAULT_DELIVERY_LIMIT,
        **options: Unpack[ConsumerOptions],
    ) -> None:
        if dead_letter is not None and dead_letter_exchange is not None:
            raise BrokerError("give dead_letter= or dead_letter_exchange=, not both")
        settings, letters = Settings(**options), None
        if (name := dead_letter or dead_letter_exchange) is not None:
            letters = DeadLetterRoute(name, queue, is_exchange=dead_letter is None)
        reader = RabbitDecoder(deserializer, checks=settings.check_fingerprints)
        transport = RabbitTransport(
            queue, reader, settings, letters, prefetch, offset, delivery_limit, service
        )
        super().__init__(
            transport.state, _InBackground(url, queue, transport), [reader.deserializer]
        )


class _InBackground:
    """Makes each of the transport's calls on the connection's own event loop."""

    def __init__(self, url: str, queue: str, transport: RabbitTransport) -> None:
        self._url, self._queue, self._transport = url, queue, transport
        self._background: BackgroundConnection | None = None
        self._is_attached = self._is_inherited = False
        forks.watch(self)

    def after_fork(self) -> None:
        forks.abandon(self._background)
        self._is_inherited, self._background = self._background is not None, None

    def open(self) -> None:
        if self._is_inherited:
            raise BrokerError("a RabbitMQ consumer cannot be started before a fork")
        self._background = self._background or BackgroundConnection(self._url)
        if not self._is_attached:
            self._call(self._attach())

    def poll(self, request: Poll) -> None:
        self._call(self._transport.poll(request))

    def keep_alive(self) -> None:
        """The event loop does that by itself."""

    def perform(self, work: Work) -> None:
        self._call(self._transport.perform(work))

    def use_transactions(self, producer: Any) -> None:
        self._call(self._transport.use_transactions(producer))

    def close(self) -> None:
        if self._background is not None:
            try:
                if self._is_attached:
                    self._call(self._transport.close())
            finally:
                self._background.close()

    async def _attach(self) -> None:
        assert self._background is not None
        try:
            channel = await self._background.channel()
        except BaseException as error:
            if not channels.is_broker_fault(error):
                raise
            raise BrokerError(cannot_connect(error)) from error
        self._transport.attach(await channel.get_queue(self._queue, ensure=False))
        self._is_attached = True
        await self._transport.open()

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        if self._background is None:
            work.close()
        else:
            self._background.submit(work).result()
