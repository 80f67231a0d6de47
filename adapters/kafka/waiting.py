"""Waiting for the registry on a thread that must go on polling, to stay in its group."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from time import monotonic, sleep
from typing import Any

from wiretag.adapters.ledger import TICK
from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer, Miss
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.serializer import Serializer

Meanwhile = Callable[[], bool]
"""Called throughout a wait. It ends the wait by returning False."""


def blocking(serde: Any) -> Any:
    return serde.blocking if isinstance(serde, AsyncSerializer | AsyncDeserializer) else serde


def never_waiting(serde: Any) -> Any:
    """One that raises `Miss` where `serde` would ask the registry. A function stays as it is."""
    serde = blocking(serde)
    if isinstance(serde, Serializer):
        return AsyncSerializer.of(serde).unwaiting
    return AsyncDeserializer.of(serde).unwaiting if isinstance(serde, Deserializer) else serde


def pause(seconds: float, meanwhile: Meanwhile) -> bool:
    """False if it was ended early."""
    end = monotonic() + seconds
    while meanwhile():
        if (left := end - monotonic()) <= 0:
            return True
        sleep(min(left, TICK))
    return False


def run(call: Callable[[], Any], meanwhile: Meanwhile) -> Future[Any] | None:
    """The outcome of `call`, made on another thread. None if the wait was ended early."""
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    # Not a pool's thread, for which the program's exit would wait.
    Thread(target=work, name="wiretag-registry", daemon=True).start()
    while not wait([outcome], TICK).done:
        if not meanwhile():
            return None
    return outcome


def fetch(miss: Miss, meanwhile: Meanwhile) -> bool:
    """Gets what was missed. False if the wait was ended early."""
    outcome = run(miss.fetch, meanwhile)
    if outcome is None:
        return False
    result = outcome.result()
    if miss.use is not None:
        miss.use(result)
    return True
