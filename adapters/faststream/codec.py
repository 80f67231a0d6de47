"""Encodes and decodes for FastStream, which would discard a message whose decoder raises."""

import asyncio
from collections.abc import Mapping
from typing import Any

from wiretag.adapters import fingerprints, framework_retries
from wiretag.adapters.faststream.dead_letters import DeadLetterSender, OnKafka, OnRabbitMQ
from wiretag.adapters.faststream.offsets import take_back_commit
from wiretag.adapters.framework_retries import DEAD_LETTER, UNKNOWN_ID_GRACE, DecodeRetry
from wiretag.adapters.headers import reason_for
from wiretag.adapters.log import logger
from wiretag.adapters.outage import Outage
from wiretag.adapters.serde_arguments import require_prefix
from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError, DeliveryError
from wiretag.serdes.framing import amqp_payload
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext


class Codec:
    """FastStream tells a codec no destination, so the subject is `topic`'s or else the record's.

    An unreadable message goes to `dead_letter`. On Kafka that needs `kafka`, a producer's settings.
    """

    def __init__(
        self,
        serializer: Serializer | AsyncSerializer,
        deserializer: Deserializer | AsyncDeserializer,
        *,
        topic: str | None = None,
        dead_letter: str | None = DEAD_LETTER,
        kafka: Mapping[str, Any] | None = None,
        unknown_id_grace: float = UNKNOWN_ID_GRACE,
    ) -> None:
        self._serialize = AsyncSerializer.of(serializer)
        require_prefix(self._serialize.blocking, "FastStream")
        self._deserialize = AsyncDeserializer.of(deserializer)
        self._destination = MessageContext(topic)
        self._retry = DecodeRetry(unknown_id_grace)
        self._dead_letter = dead_letter
        self._senders: list[DeadLetterSender] = [OnRabbitMQ(), *([OnKafka(kafka)] if kafka else [])]
        self._blocked = Outage("a place for an unreadable message")

    async def encode(self, msg: Any, serializer: object = None) -> tuple[bytes, str | None]:
        body = await self._serialize(msg, self._destination)
        if body is None:
            return b"", None
        return body, self._serialize.blocking.schema_for(msg).content_type

    async def decode(self, msg: Any) -> Any:
        try:
            return await self._read(msg)
        except DecodeError as error:
            if self._dead_letter is not None:
                await self._keep(msg, error, self._dead_letter)
            raise

    async def _read(self, msg: Any) -> Any:
        context = MessageContext(None, "value", msg.headers)
        data = amqp_payload(msg.body, msg.headers)
        while True:
            try:
                event = await fingerprints.read(self._deserialize, data, context)
            except framework_retries.FAILURES as error:
                await _wait(msg, self._retry.pause(error))
            else:
                self._retry.succeeded()
                return event.value

    async def _keep(self, msg: Any, error: DecodeError, name: str) -> None:
        """Settles the message, so that FastStream's own answer to `error` changes nothing."""
        letters = next((each for each in self._senders if each.serves(msg.raw_message)), None)
        if letters is None:
            advice = "On Kafka, give Codec the arguments dead_letter= and kafka=."
            await _wait(msg, self._blocked.pause(f"{reason_for(error)}. {advice}"))
            await msg.nack()
            return
        while True:
            try:
                await letters.send(name, msg.raw_message, error)
                break
            except DeliveryError as failure:
                await _wait(msg, self._blocked.pause(failure))
                if not letters.can_hold(msg.raw_message):
                    await msg.nack()
                    return
        self._blocked.end()
        await msg.ack()
        logger.warning("Dead-lettered a message in %r: %s", name, reason_for(error))


async def _wait(msg: Any, seconds: float) -> None:
    await take_back_commit(msg)
    await asyncio.sleep(seconds)
