"""Services as processes of their own, which a test can stop or kill."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

from tests.integration.rigs import ALL_RIGS

# So that a group soon notices a member that was killed.
_BRISK = {"auto.commit.interval.ms": 100, "heartbeat.interval.ms": 200, "session.timeout.ms": 3000}


class Worker:
    """Runs a module of this folder. `lines` has what it has printed so far."""

    def __init__(self, module, job):
        self.job = job
        self.lines = []
        self.process = subprocess.Popen(
            [sys.executable, "-m", f"tests.integration.{module}", json.dumps(job)],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        self._reader = threading.Thread(target=self.lines.extend, args=[self.process.stdout])
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        self.process.stdin.close()
        self.process.stdout.close()

    def stop(self, how=None):
        """Without a signal, ends its input and lets it finish."""
        if how is None:
            self.process.stdin.close()
        else:
            self.process.send_signal(how)
        status = self.process.wait(60)
        self._reader.join()
        return status


def own_job():
    """In a worker: what it was started with."""
    return SimpleNamespace(**json.loads(sys.argv[1]))


def rig_for(job):
    rig = ALL_RIGS[job.broker](SimpleNamespace(bootstrap=job.address, url=job.address))
    if job.broker == "kafka":
        rig.config |= _BRISK
    return rig


def say(line):
    """In one write, so that neither another thread nor a kill can cut it."""
    os.write(1, f"{line}\n".encode())
