"""SIGTERM and SIGINT end `consumer.run` gracefully. A second one does what it did before."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from types import FrameType
from typing import Any

_stops: list[Callable[[], object]] = []
_previous: dict[int, Any] = {}


@contextmanager
def stopping_on_signals(stop: Callable[[], object]) -> Iterator[None]:
    """Python runs signal handlers on the main thread only, so elsewhere this does nothing."""
    if current_thread() is not main_thread():
        yield
        return
    _stops.append(stop)
    if not _previous:
        _previous.update({n: signal.signal(n, _on_signal) for n in (signal.SIGTERM, signal.SIGINT)})
    try:
        yield
    finally:
        _stops.remove(stop)
        if not _stops:
            _restore()


def _on_signal(number: int, frame: FrameType | None) -> None:
    previous = _previous.get(number)
    _restore()
    for stop in _stops:
        stop()
    if callable(previous) and not _interrupts(previous):
        previous(number, frame)  # A web server's, say, which must shut down too.


def _interrupts(handler: Any) -> bool:
    """Python's own raises KeyboardInterrupt, and that of `asyncio.run` cancels the main task."""
    module = getattr(getattr(handler, "func", None), "__module__", None)
    return handler is signal.default_int_handler or module == "asyncio.runners"


def _restore() -> None:
    while _previous:
        number, handler = _previous.popitem()
        if signal.getsignal(number) is _on_signal:
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
