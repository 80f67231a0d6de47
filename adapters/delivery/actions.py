"""The actions that `ConsumerState` asks its driver to perform."""

from dataclasses import dataclass
from typing import Any

from wiretag.adapters.background_call import BackgroundCall
from wiretag.adapters.delivery.dead_letters import DeadLetter

TICK = 0.1
"""The most seconds between polls, and between commits."""
RECHECK = 0.005
"""Seconds between looks at output that is not yet confirmed."""
DRAIN_TIMEOUT = 30.0
"""Seconds for which a consumer waits for handlers and output before it gives up their input."""


@dataclass(slots=True)
class Poll:
    """Poll the broker's client, waiting up to `timeout` seconds for messages."""

    timeout: float
    wants_message: bool = False
    """Whether a handler is free, and there is nothing for it."""
    may_subscribe: bool = True
    """False while messages could only wait, which would use up a quorum queue's deliveries."""


@dataclass(slots=True)
class Sleep:
    """Wait without polling, until `seconds` have passed or the state calls `wake`."""

    seconds: float


class FetchSchema(BackgroundCall):
    """Ask the registry in the background, and wake the state once it has answered."""


@dataclass(slots=True)
class Commit:
    """Acknowledge these messages, or store the offset after each."""

    messages: list[Any]


@dataclass(slots=True)
class CommitTransaction:
    """Commit the offsets after these messages with the output, then call `transaction_ended`."""

    messages: list[Any]


@dataclass(slots=True)
class AbortTransaction:
    """Discard the output since the last commit."""


@dataclass(slots=True)
class Stop:
    """End the loop, or only the batch that is being filled. Then call `raise_error`."""


Work = DeadLetter | Commit | CommitTransaction | AbortTransaction
"""What a transport performs."""
Action = Poll | Sleep | FetchSchema | Work | Stop
