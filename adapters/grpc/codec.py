"""Writes and reads the messages of one method, on either side of a call."""

from typing import Any, TypedDict

from wiretag.adapters.framework_retries import UNKNOWN_ID_GRACE, DecodeRetry
from wiretag.adapters.origins import event_to_forward, value_of
from wiretag.adapters.serde_arguments import as_deserializer, as_serializer, require_prefix
from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer

AnySerializer = Serializer[Any] | AsyncSerializer[Any]
AnyDeserializer = Deserializer[Any] | AsyncDeserializer[Any]


class Options(TypedDict, total=False):
    """With `as_event`, what arrives is given as an `Event`. Sending an `Event` forwards it."""

    as_event: bool
    unknown_id_grace: float


class Codec:
    """The methods that are awaited never block the loop on the registry."""

    def __init__(
        self,
        serializer: AnySerializer,
        deserializer: AnyDeserializer,
        *,
        as_event: bool = False,
        unknown_id_grace: float = UNKNOWN_ID_GRACE,
    ) -> None:
        require_prefix(as_serializer(serializer), "gRPC")
        as_deserializer(deserializer)
        self.retry = DecodeRetry(unknown_id_grace)
        self._serializer = AsyncSerializer.of(serializer)
        self._deserializer = AsyncDeserializer.of(deserializer)
        self._as_event = as_event
        self._is_prepared = False

    def read(self, data: bytes) -> Any:
        return self._handed_over(self._deserializer.blocking.read(data))

    async def read_async(self, data: bytes) -> Any:
        return self._handed_over(await self._deserializer.read(data))

    def write(self, value: Any) -> bytes:
        blocking = self._serializer.blocking
        event = event_to_forward(value, blocking)
        return _present(blocking(value) if event is None else blocking.forward(event))

    async def write_async(self, value: Any) -> bytes:
        write = self._serializer
        event = event_to_forward(value, write.blocking)
        return _present(await (write(value) if event is None else write.forward(event)))

    def prepare(self) -> None:
        if not self._is_prepared:
            self._serializer.blocking.prepare()
            self._is_prepared = True

    async def prepare_async(self) -> None:
        if not self._is_prepared:
            await self._serializer.prepare()
            self._is_prepared = True

    def _handed_over(self, event: Event) -> Any:
        self.retry.succeeded()
        return event if self._as_event else value_of(event, self._deserializer.blocking)


def _present(data: bytes | None) -> bytes:
    if data is None:
        raise EncodeError("a gRPC message cannot be None")
    return data
