"""Notices a handler that forgets an `await`, whose event would be committed with no output."""

from collections.abc import Callable, Coroutine, Generator
from functools import partial
from inspect import CORO_CREATED, getcoroutinestate
from types import CoroutineType
from typing import Any, TypeVar, cast

from wiretag.adapters.delivery.errors import NeverAwaited
from wiretag.adapters.delivery.output import current, hold_input

F = TypeVar("F", bound=Callable[..., Coroutine[Any, Any, Any]])


def must_be_awaited(method: F) -> F:
    """If a handler drops the method's coroutine unstarted, its consumer raises `NeverAwaited`."""
    return cast(F, _WatchedMethod(method))


class _WatchedMethod:
    """Outside a handler it gives the plain `async def` method, as mocks and `inspect` expect."""

    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        method = self._method.__get__(instance, owner)
        return method if current.get() is None else partial(_call_watched, method)


def _call_watched(method: Any, /, *arguments: Any, **keywords: Any) -> "_WatchedCoroutine":
    return _WatchedCoroutine(method(*arguments, **keywords))


class _WatchedCoroutine(Coroutine[Any, Any, Any]):
    """A native coroutine cannot tell being dropped from being cancelled before it starts."""

    __slots__ = ("_coroutine", "_is_awaited")

    def __init__(self, coroutine: "CoroutineType[Any, Any, Any]") -> None:
        self._coroutine, self._is_awaited = coroutine, False

    def __await__(self) -> Generator[Any, None, Any]:
        self._is_awaited = True  # `await` lets go of this object before it starts the coroutine.
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    def __del__(self) -> None:
        if not self._is_awaited and getcoroutinestate(self._coroutine) == CORO_CREATED:
            name = self._coroutine.__name__
            error = NeverAwaited(f"{name}() did nothing, since it was not awaited. Add `await`")
            if (receipt := hold_input(None, None)) is not None:
                receipt.fail(error)
