"""A named serializer for kombu, and so for Celery."""

from time import sleep
from typing import Any

from kombu import serialization

from wiretag.adapters.outage import Outage
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import EncodeError, MissingExtra, RegistryError
from wiretag.serdes.serializer import Serializer


def register(serializer: Serializer, deserializer: Deserializer, name: str = "wiretag") -> None:
    """Under the format's own content type, so that it also reads `EventProducer`'s messages."""
    serialization.register(
        name,
        lambda value: serializer(value) or b"",
        lambda body: _patiently(deserializer, body),
        serializer.schemas[0].content_type,
        "binary",
    )


def register_for_tasks(
    serializer: Serializer, deserializer: Deserializer, name: str = "wiretag-task"
) -> None:
    """For Celery tasks whose one argument is the event."""

    def encode(call: tuple[Any, dict[str, Any], dict[str, Any]]) -> bytes | None:
        arguments, keywords, workflow = call
        if len(arguments) != 1 or arguments[0] is None or keywords or any(workflow.values()):
            raise EncodeError("a task takes the event as its only argument, and has no workflow")
        return serializer(arguments[0])

    def decode(body: bytes) -> tuple[Any, dict[str, Any], dict[str, Any]]:
        return [_patiently(deserializer, body)], {}, {}

    serialization.register(name, encode, decode, f"application/x-{name}", "binary")


def _patiently(deserializer: Deserializer, body: bytes) -> Any:
    """Celery discards a message whose decoder raises, so only a bad message may raise."""
    outage = Outage("a schema")
    while True:
        try:
            return deserializer(body)
        except (RegistryError, MissingExtra) as error:
            sleep(outage.pause(error))
