"""A `codec=` for FastStream's brokers and subscribers."""

import asyncio
from typing import Any

from wiretag.adapters.outage import Outage
from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import MissingExtra, RegistryError
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext


class Codec:
    """FastStream tells a codec no destination, so the subject is `topic`'s or else the record's."""

    def __init__(
        self,
        serializer: Serializer | AsyncSerializer,
        deserializer: Deserializer | AsyncDeserializer,
        *,
        topic: str | None = None,
    ) -> None:
        self._serialize = AsyncSerializer.of(serializer)
        self._deserialize = AsyncDeserializer.of(deserializer)
        self._destination = MessageContext(topic)
        self._outage = Outage("a schema")

    async def encode(self, msg: Any, serializer: object = None) -> tuple[bytes, str | None]:
        body = await self._serialize(msg, self._destination)
        if body is None:
            return b"", None
        return body, self._serialize.blocking.schema_for(msg).content_type

    async def decode(self, msg: Any) -> Any:
        """By default FastStream drops a message that fails, so only a bad message may raise."""
        context = MessageContext(None, "value", msg.headers)
        while True:
            try:
                value = await self._deserialize(msg.body or None, context)
            except (RegistryError, MissingExtra) as error:
                await asyncio.sleep(self._outage.pause(error))
            else:
                self._outage.end()
                return value
