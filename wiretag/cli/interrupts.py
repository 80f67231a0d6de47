"""Makes Ctrl-C and SIGTERM end a command with status 130, whatever code they interrupt."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


@contextmanager
def exiting_on_signal() -> Iterator[None]:
    """Both signals raise `KeyboardInterrupt`, so that the command cleans up.

    Compiled code may replace that with an error of its own: confluent-kafka raises `TypeError` if
    the signal comes while it reads its settings. So any error after a signal counts as the signal.
    """
    received: list[int] = []

    def interrupt(number: int, frame: object) -> NoReturn:
        received.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is in a background job
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except (Exception, KeyboardInterrupt):
        if not received:
            raise
        sys.exit(130)
