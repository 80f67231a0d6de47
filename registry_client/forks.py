"""Hooks that keep locks and threads valid across `os.fork`, as under gunicorn or Celery."""

import os
from collections.abc import Callable
from threading import Lock, RLock

_register = getattr(os, "register_at_fork", lambda **hooks: None)


def wait_for(lock: "Lock | RLock") -> None:
    """A fork happens only while no other thread holds `lock`."""
    _register(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def in_child(call: Callable[[], object]) -> None:
    _register(after_in_child=call)
