"""A broker's client does not survive a fork: its threads stay behind in the parent."""

import ctypes
from typing import Protocol
from weakref import WeakSet

from wiretag.registry_client import forks


class Forkable(Protocol):
    """An object that must reset itself in a forked child."""

    def after_fork(self) -> None:
        """Called in the child, which must connect anew."""


_watchers: WeakSet[Forkable] = WeakSet()


def watch(owner: Forkable) -> None:
    _watchers.add(owner)


def abandon(inherited: object) -> None:
    """Keeps the parent's client from ever being finalized in the child, even at exit.

    Its destructor would wait for threads that are not there, or close the parent's connection.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


def _in_child() -> None:
    for owner in list(_watchers):
        owner.after_fork()


forks.in_child(_in_child)
