"""A header by which a consumer can tell that its registry has another schema under a message's id.

Registries that count from 1 give the same id to different schemas, so a wrong or reset one would
otherwise yield wrong values in silence.
"""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from wiretag.serdes import framing
from wiretag.serdes.asynchronous import AsyncDeserializer
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError, RegistryError, UnknownSchema
from wiretag.serdes.event import Event
from wiretag.serdes.schema import Schema
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext

HEADERS = VALUE_HEADER, KEY_HEADER = ("wiretag-schema", "wiretag-key-schema")

_FORM = re.compile(r"(\d+):([0-9a-f]{16})")


@lru_cache(256)
def fingerprint(schema: Schema) -> str:
    text = json.dumps([schema.content_type, schema.layout()], separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class HeaderCache(dict[bytes, tuple[str, Any]]):
    """The header for each prefix that a serializer writes to one topic. Look up `data[:5]`."""

    def __init__(self, serializer: Serializer, topic: str | None, *, is_key: bool = False) -> None:
        self._serializer, self._topic, self._is_key = serializer, topic, is_key

    def add(self, data: bytes) -> tuple[str, Any]:
        schema_id, schema = self._serializer._written_with(data, self._topic, self._is_key)
        value = f"{schema_id}:{fingerprint(schema)}"
        # Kafka's clients take bytes, and AMQP's show text.
        header = HEADERS[self._is_key], value if self._topic is None else value.encode()
        return remember(self, data[:5], header)

    def header(self, data: bytes, headers: Any) -> tuple[str, Any]:
        """For the message that the serializer has just written, with `headers` in its context."""
        if self._serializer._id_in_header:
            data = bytes(dict(headers)[framing.HEADERS[self._is_key]])
        return self.get(data[:5]) or self.add(data)


class FingerprintCheck:
    """`Deserializer.read`, which raises `RegistryError` if the header contradicts the registry."""

    def __init__(self, deserializer: Deserializer, *, is_key: bool = False) -> None:
        self._deserializer = deserializer
        self._name = HEADERS[is_key]
        self._agreed: dict[str | bytes, Schema] = {}

    def read(self, data: bytes | None, context: MessageContext) -> Event:
        headers = context.headers
        if not headers:
            return self._deserializer.read(data, context)
        if type(headers) is list and headers[-1][0] == self._name:
            said = headers[-1][1]
        else:
            said = (headers if isinstance(headers, Mapping) else dict(headers)).get(self._name)
        if type(said) is not bytes and type(said) is not str:
            return self._deserializer.read(data, context)
        try:
            event: Event = self._deserializer.read(data, context)
        except DecodeError as error:
            # Read with the wrong schema, a good message looks damaged, or of another type.
            if error.schema_id is not None and not isinstance(error, UnknownSchema):
                self._check(said, *self._writer_of(data, context))
            raise
        if self._agreed.get(said) is not event.writer:
            # Not `event.writer`, which may be one of the types that the registered schema imports.
            self._check(said, *self._writer_of(data, context))
        return event

    def _writer_of(self, data: bytes | None, context: MessageContext) -> tuple[Any, Schema | None]:
        try:
            return self._deserializer._writer_of(data, context) or (None, None)
        except DecodeError:
            return None, None

    def _check(self, said: str | bytes, schema_id: object, writer: Schema | None) -> None:
        if writer is None or self._agreed.get(said) is writer:
            return
        found = _FORM.fullmatch(said if isinstance(said, str) else said.decode(errors="replace"))
        # A header with another id was copied from another message.
        if found and found[1] == str(schema_id) and found[2] != fingerprint(writer):
            raise RegistryError(
                f"the registry's schema {schema_id} ({writer.described}) is not the one that the "
                "producer wrote this message with. Check that both use the same registry, and "
                "that it has not been reset."
            )
        remember(self._agreed, said, writer)


def checked_read(
    deserializer: Deserializer, checks: bool
) -> Callable[[bytes | None, MessageContext], Event]:
    """Its `read`, which with `checks` also looks at the header."""
    return FingerprintCheck(deserializer).read if checks else deserializer.read


async def read(
    deserializer: AsyncDeserializer, data: bytes | None, context: MessageContext
) -> Event:
    """`FingerprintCheck.read`, for the glue of other asyncio clients."""
    return await deserializer._fetches.run(
        FingerprintCheck(deserializer.unwaiting).read, data, context
    )
