"""Hooks around each publish and each handling, on every broker, for tracing and metrics."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from uuid import UUID

from wiretag.adapters.log import logger
from wiretag.serdes import framing
from wiretag.serdes.event import Event

if TYPE_CHECKING:
    from wiretag.serdes.serializer import Serializer


@dataclass(slots=True)
class Outgoing:
    """A message that is about to be serialized and sent."""

    broker: str
    """`"kafka"`, `"rabbitmq"` or `"activemq"`."""
    destination: str
    """The topic, the exchange or the queue."""
    key: Any
    """The key or the routing key."""
    value: Any
    """What was published: a value, a forwarded `Event`, or bytes that are already encoded."""
    headers: list[tuple[str, Any]]
    """Changes to this list are sent."""
    on_delivery: list[Callable[[BaseException | None], object]] | None = None
    """Where `publish` returns before the broker answers: these get its error, or None."""
    schema_id: int | UUID | None = None
    """Set once it is serialized."""
    type_name: str | None = None

    def serialized(self, serializer: Serializer, data: bytes | None, headers: Any) -> None:
        """Producers call this, with what `serializer` has written."""
        if data is None:
            return
        prefix = dict(headers)[framing.HEADERS[0]] if serializer._id_in_header else data
        self.schema_id = framing.split(bytes(prefix[:17]))[0]
        value = self.value.value if isinstance(self.value, Event) else self.value
        writer = self.value.writer if isinstance(self.value, Event) else None
        self.type_name = (writer or serializer.schema_for(value)).name

    def delivered(self, error: BaseException | None) -> None:
        for callback in self.on_delivery or ():
            _notify(callback, error)


class Incoming(NamedTuple):
    """A message that a consumer has received."""

    broker: str
    origin: Mapping[str, object]
    """Where it is, under the names that a dead letter's headers have, such as `topic`."""
    message: Any
    """The client's own."""
    schema_id: object
    attempt: int
    """From 1."""
    event: Event | None = None
    """None in a dead letter."""


class Interceptor(Protocol):
    """Each method returns a context manager, which is entered once around the work.

    An interceptor may leave out either, and may have two more: `processing(messages)` wraps one
    event or a whole batch, given a list of `Incoming`, and `dead_lettered(message, kind)` is told
    of each dead letter that the broker has confirmed.
    """

    def publishing(self, message: Outgoing) -> AbstractContextManager[object]: ...

    def handling(self, event: Event) -> AbstractContextManager[object]: ...


active: list[object] = []


def add_interceptor(interceptor: Interceptor | object) -> None:
    """Applies it to every producer and consumer in the process. The first one is outermost."""
    if not any(hasattr(interceptor, name) for name in _METHODS):
        raise TypeError(f"an interceptor has at least one of {', '.join(_METHODS)}")
    if interceptor not in active:
        active.append(interceptor)


def remove_interceptor(interceptor: Interceptor | object) -> None:
    if interceptor in active:
        active.remove(interceptor)


def publishing(message: Outgoing) -> AbstractContextManager[None]:
    return _observed(wrap(message) for wrap in _methods("publishing"))


def handling(
    events: Sequence[Event], describe: Callable[[Event], Incoming]
) -> AbstractContextManager[None]:
    def managers() -> Iterator[AbstractContextManager[object]]:
        for each in tuple(active):
            if wrap := getattr(each, "processing", None):
                yield wrap(list(map(describe, events)))
            if wrap := getattr(each, "handling", None):
                yield from map(wrap, events)

    return _observed(managers())


def dead_lettered(message: Incoming, kind: str) -> None:
    for notify in _methods("dead_lettered"):
        _notify(notify, message, kind)


_METHODS = "publishing", "handling", "processing", "dead_lettered"


def _methods(name: str) -> list[Callable[..., Any]]:
    return [method for each in tuple(active) if (method := getattr(each, name, None))]


def _notify(callback: Callable[..., object], *arguments: object) -> None:
    try:
        callback(*arguments)
    except Exception:  # It would be raised on whichever thread happened to poll.
        logger.exception("An interceptor raised")


@contextmanager
def _observed(managers: Iterable[AbstractContextManager[object]]) -> Iterator[None]:
    """An interceptor sees an error but cannot swallow it, which would pass for success."""
    failure: BaseException | None = None
    with ExitStack() as stack:
        for manager in managers:
            stack.enter_context(manager)
        try:
            yield
        except GeneratorExit as error:  # A loop was left, which is no failure to report.
            failure = error
        except BaseException as error:
            failure = error
            raise
    if failure is not None:
        raise failure
