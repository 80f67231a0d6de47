"""The part of a rehearsal that is the same on every broker whose client uses asyncio."""

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from typing import Any

from wiretag.adapters.tools.rehearsal import TIMEOUT, Publication, Received, Scenario
from wiretag.serdes.event import Event


def run(rehearsal: Coroutine[Any, Any, Received]) -> Received:
    # Only with Python's own handler does asyncio turn Ctrl-C into a cancellation, which cleans up.
    if callable(handler := signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return asyncio.run(rehearsal)
    finally:
        signal.signal(signal.SIGINT, handler)


async def play(
    scenario: Scenario,
    publish: Callable[[Publication], Awaitable[None]],
    streams: Mapping[str, AsyncIterator[Event]],
) -> Received:
    """`streams` has each version's consumer, which must end when it is idle."""
    received: Received = {version: {} for version in scenario.versions}
    sent = 0
    for publications in scenario.rounds:
        # A broker that is short of memory or disk blocks publishers for as long as it takes.
        async with asyncio.timeout(4 * TIMEOUT):
            await asyncio.gather(*map(publish, publications))
        sent += len(publications)
        for version, events in received.items():
            while len(events) < sent and (event := await anext(streams[version], None)):
                events[event.key] = event
    return received
