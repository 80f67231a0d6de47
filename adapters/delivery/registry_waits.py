"""Serializing when the registry must be asked. A handler's call waits out an outage."""

import asyncio
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from time import monotonic, sleep
from typing import TypeVar

from wiretag.adapters.delivery.actions import TICK, FetchSchema
from wiretag.adapters.delivery.errors import as_failure
from wiretag.adapters.delivery.output import Receipt
from wiretag.adapters.outage import Outage
from wiretag.serdes.asynchronous import Miss
from wiretag.serdes.errors import RegistryUnavailable

R = TypeVar("R")


def resolve(miss: Miss) -> None:
    """Asks the registry for what was missed, and caches it."""
    result = miss.fetch()
    if miss.use is not None:
        miss.use(result)


class RegistryWaits:
    """Repeats a producer's `call`, which raises `Miss`, after fetching what it missed."""

    def __init__(self) -> None:
        self._outage = Outage()
        self._fetches: dict[object, FetchSchema] = {}

    def blocking(self, call: Callable[[], R], receipt: Receipt | None) -> R:
        while True:
            try:
                try:
                    return call()
                except Miss as miss:
                    fetch = self._share(miss)
                while not wait([fetch.outcome], TICK).done:
                    _keep_alive(receipt)
                fetch.outcome.result()
                self._outage.end()
            except RegistryUnavailable as error:
                may_block = receipt is not None and receipt.may_block
                end = monotonic() + self._pause(error, receipt if may_block else None)
                while (left := end - monotonic()) > 0 and _keep_alive(receipt):
                    sleep(min(left, TICK))

    async def awaited(self, call: Callable[[], R], receipt: Receipt | None) -> R:
        while True:
            try:
                try:
                    return call()
                except Miss as miss:
                    outcome = asyncio.wrap_future(self._share(miss).outcome)
                try:
                    while not (await asyncio.wait([outcome], timeout=TICK))[0]:
                        _keep_alive(receipt)
                finally:
                    outcome.cancel()  # The fetch goes on, for the other tasks that share it.
                outcome.result()
                self._outage.end()
            except RegistryUnavailable as error:
                end = monotonic() + self._pause(error, receipt)
                while (left := end - monotonic()) > 0 and _keep_alive(receipt):
                    await asyncio.sleep(min(left, TICK))

    def _share(self, miss: Miss) -> FetchSchema:
        """Callers that miss the same thing share one request."""
        # Its traceback would keep the caller's frames alive, and so a `Delivery` that was dropped.
        own = FetchSchema(partial(resolve, miss.with_traceback(None)))
        key = miss.key
        fetch = self._fetches.setdefault(key, own)
        if fetch is own:
            fetch.outcome.add_done_callback(lambda _: self._fetches.pop(key, None))
            fetch.start()
        return fetch

    def _pause(self, error: RegistryUnavailable, receipt: Receipt | None) -> float:
        if receipt is None:
            raise error
        if not receipt.waits_for_registry:
            receipt.return_causes()
            raise error
        if receipt.is_in_transaction:
            # Kafka would abort it in a long wait. The consumer waits instead, between transactions.
            failure = as_failure(error, "a message was not published")
            Receipt(receipt.publisher, receipt.causes).fail(failure)
            raise error
        return self._outage.pause(error)


def _keep_alive(receipt: Receipt | None) -> bool:
    """Returns whether a consumer still waits for the message."""
    if receipt is None:
        return False
    receipt.keep_alive()
    return receipt.waits_for_registry
