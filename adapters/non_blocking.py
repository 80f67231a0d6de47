"""Takes the serializers and deserializers that users pass, blocking or async alike."""

from typing import Any

from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.serializer import Serializer


def never_waiting(serde: Any) -> Any:
    """One that raises `Miss` where `serde` would ask the registry. A function stays as it is."""
    if isinstance(serde, Serializer | AsyncSerializer):
        return AsyncSerializer.of(serde).unwaiting
    if isinstance(serde, Deserializer | AsyncDeserializer):
        return AsyncDeserializer.of(serde).unwaiting
    return serde
