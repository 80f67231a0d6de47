"""Daemon threads for requests, so that a caller can stop waiting at its deadline.

They are kept for reuse and never end: a thread takes one of OpenSSL's locks as it ends, even after
`join` has returned, and a child forked at that moment would wait for the lock for ever.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from wiretag.registry_client import forks
from wiretag.serdes.errors import RegistryUnavailable

Task = Callable[[], object]

_parked: list[SimpleQueue[Task]] = []
forks.in_child(_parked.clear)


def start(task: Task) -> None:
    try:
        inbox = _parked.pop()
    except IndexError:
        inbox = _new_worker()
    inbox.put(task)


def _new_worker() -> SimpleQueue[Task]:
    inbox = SimpleQueue[Task]()
    try:
        threading.Thread(target=_serve, args=[inbox], name="wiretag", daemon=True).start()
    except RuntimeError as error:
        raise RegistryUnavailable(f"cannot start a thread: {error}") from None
    return inbox


def _serve(inbox: SimpleQueue[Task]) -> None:
    while True:
        inbox.get()()
        _parked.append(inbox)
