"""The three subject name strategies, and the context that they take. Confluent's work here too."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

from wiretag.serdes.errors import SchemaError


class SerializationContext(Protocol):
    """Where a message is going or has come from, as in confluent-kafka's SerializationContext."""

    @property
    def topic(self) -> str | None: ...
    @property
    def field(self) -> Any:
        """Equal to "key" or "value"."""

    @property
    def headers(self) -> Any:
        """A list of pairs, a dict or None."""


class MessageContext:
    """A `SerializationContext` for clients that have none. `routing_key` and `type` are AMQP's."""

    __slots__ = ("field", "headers", "routing_key", "topic", "type")

    def __init__(
        self,
        topic: str | None,
        field: str = "value",
        headers: Any = None,
        *,
        routing_key: str | None = None,
        type: str | None = None,
    ) -> None:
        self.topic = topic
        self.field = field
        self.headers = headers
        self.routing_key = routing_key
        self.type = type

    @classmethod
    def of(cls, ctx: SerializationContext | None) -> "MessageContext":
        """With every attribute, whichever client's `ctx` it is."""
        if isinstance(ctx, MessageContext):
            return ctx
        return cls(None) if ctx is None else cls(ctx.topic, ctx.field, ctx.headers)


Strategy = Callable[[Any, str | None], str | None]


def topic_subject(ctx: SerializationContext, record_name: str | None) -> str:
    """`<topic>-value` or `<topic>-key`."""
    return f"{_topic(ctx)}-{'key' if ctx.field == 'key' else 'value'}"


def record_subject(ctx: SerializationContext, record_name: str | None) -> str:
    """The record's full name."""
    if record_name is None:
        raise SchemaError("the schema has no name to make a subject from; pass subject=")
    return record_name


def topic_record_subject(ctx: SerializationContext, record_name: str | None) -> str:
    """`<topic>-<record>`."""
    return f"{_topic(ctx)}-{record_subject(ctx, record_name)}"


def likely_subjects(
    given: str | Strategy | None,
    topic: str | None,
    is_key: bool,
    names: Sequence[str | None],
    *,
    listed: bool,
) -> tuple[str, ...]:
    """Those under which a serializer of these types, with this `subject=`, would register."""
    if isinstance(given, str):
        return (given,)
    strategies: list[Strategy] = [given or (record_subject if topic is None else topic_subject)]
    if listed and not given:
        strategies.append(topic_record_subject)
    ctx, subjects = MessageContext(topic, "key" if is_key else "value"), []
    for strategy in strategies:
        for name in names or [None]:
            with suppress(SchemaError):  # It needs a topic or a name that there is not.
                subjects.append(strategy(ctx, name))
    return tuple(dict.fromkeys(filter(None, subjects)))


def _topic(ctx: SerializationContext) -> str:
    if ctx.topic is None:
        raise SchemaError("this subject strategy needs a topic; pass a context, or subject=")
    return ctx.topic
