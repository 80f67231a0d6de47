"""A call that may take long, made while its caller does other work."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread


class BackgroundCall:
    """Runs a function on a thread of its own. `outcome` is the future of its result."""

    def __init__(self, call: Callable[[], object]) -> None:
        self.outcome: Future[object] = Future()
        self._call = call

    def start(self) -> None:
        # Not on a pool's thread, for which the program's exit would wait.
        self.outcome.set_running_or_notify_cancel()
        Thread(target=self.run, name="wiretag-call", daemon=True).start()

    def run(self) -> None:
        try:
            self.outcome.set_result(self._call())
        except BaseException as error:
            self.outcome.set_exception(error)
