"""Threads for work that a caller can stop waiting for. They never hold up the program's exit.

They are parked for reuse and never end: a thread takes one of OpenSSL's locks as it ends, even
after `join` has returned, and a child forked at that moment would wait for the lock for ever.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from wiretag.registry_client import forks
from wiretag.serdes.errors import RegistryUnavailable

Work = Callable[[], object]

_parked: list[SimpleQueue[Work]] = []
forks.in_child(_parked.clear)


def start(work: Work) -> None:
    try:
        inbox = _parked.pop()
    except IndexError:
        inbox = _new_worker()
    inbox.put(work)


def _new_worker() -> SimpleQueue[Work]:
    inbox = SimpleQueue[Work]()
    try:
        threading.Thread(target=_serve, args=[inbox], name="wiretag", daemon=True).start()
    except RuntimeError as error:
        raise RegistryUnavailable(f"cannot start a thread: {error}") from None
    return inbox


def _serve(inbox: SimpleQueue[Work]) -> None:
    while True:
        inbox.get()()
        _parked.append(inbox)
