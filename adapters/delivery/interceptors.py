"""Hooks around each publish and each handling, on every broker, for tracing and metrics."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from wiretag.serdes.event import Event


@dataclass(frozen=True, slots=True)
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


class Interceptor(Protocol):
    """Each method returns a context manager, which is entered once around the work."""

    def publishing(self, message: Outgoing) -> AbstractContextManager[object]: ...

    def handling(self, event: Event) -> AbstractContextManager[object]: ...


active: list[Interceptor] = []


def add_interceptor(interceptor: Interceptor) -> None:
    """Applies it to every producer and consumer in the process. The first one is outermost."""
    if interceptor not in active:
        active.append(interceptor)


def remove_interceptor(interceptor: Interceptor) -> None:
    if interceptor in active:
        active.remove(interceptor)


def publishing(message: Outgoing) -> AbstractContextManager[None]:
    return _observed(each.publishing(message) for each in tuple(active))


def handling(*events: Event) -> AbstractContextManager[None]:
    return _observed(each.handling(event) for event in events for each in tuple(active))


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
