"""The methods that the blocking and the asyncio consumers share, none of which waits."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Generic

from wiretag.adapters.delivery import interceptors
from wiretag.adapters.delivery.counts import Count, Writer
from wiretag.adapters.delivery.dispatch import Dispatch, Handler
from wiretag.adapters.delivery.options import KeyFunction, Retries, Run
from wiretag.adapters.delivery.output import current
from wiretag.adapters.delivery.state import ConsumerState
from wiretag.adapters.delivery.status import Status
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError
from wiretag.serdes.event import Event
from wiretag.serdes.type_variables import Message, T

Handlers = Callable[[Event[T, Message]], object] | Mapping[Any, Handler]


class Consumer(Generic[T, Message]):
    """The base of every consumer, whose events have values `T` and broker messages `Message`."""

    def __init__(self, state: ConsumerState[Any], readers: Iterable[Deserializer]) -> None:
        self._state = state
        self._readers = list(readers)
        self._is_closed = self._is_in_run = False

    @property
    def counts(self) -> dict[Writer, Count]:
        """What this consumer has met so far, by the id of the writer's schema."""
        return self._state.counts.snapshot()

    def status(self) -> Status:
        """For health checks. Any thread may call it, and it never waits."""
        return self._state.status()

    def stop(self) -> None:
        """Ends the loop for good, once the events that handlers have are finished.

        Any thread may call it, and so may a signal's handler.
        """
        self._state.stop()

    def _refuse_if_closed(self) -> None:
        if self._is_closed:
            raise BrokerError("the consumer is closed")
        if self._is_in_run:
            raise BrokerError("the consumer is already in run(), which must return first")

    def _handing_over(self, batch: list[Event]) -> AbstractContextManager[None]:
        current.set(batch)
        return interceptors.handling(batch, self._state.incoming)

    def _finish_batch(self, batch: list[Event]) -> None:
        for event in batch if self._state.settings.auto_done else ():
            self._state.finished(event)

    def _prepare_run(
        self,
        handler: Handlers[T, Message],
        retry: Retries,
        workers: int,
        key: KeyFunction | None,
        *,
        is_transactional: bool,
        is_inline: bool,
    ) -> tuple[Handler, Run]:
        self._refuse_if_closed()
        check = None
        if isinstance(handler, Mapping):
            handler = dispatch = Dispatch(handler, self._readers)
            check = dispatch.handler_for
        elif not callable(handler):
            raise TypeError("run takes a function of the event, or a dict of them by type")
        retries = tuple(retry) if isinstance(retry, list | tuple) else (retry,)
        return handler, Run(retries, workers, key, is_transactional, is_inline, check)
