"""A real PostgreSQL in a temporary folder, on 127.0.0.1."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.services import unavailable

PASSWORD = "correct-horse"


class Postgres:
    def __enter__(self):
        found = shutil.which("pg_ctl") or max(
            Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
        )
        if found is None:
            unavailable("PostgreSQL: needs its server, such as Debian's package postgresql")
        self._programs = Path(found).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="wiretag-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (self._folder / "password").write_text(PASSWORD)
        self._run(
            "initdb",
            "-U",
            "tester",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--encoding=UTF8",
            "--no-locale",
        )
        self._run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {self.port} -k '' -F")
        return self

    def __exit__(self, *exception):
        self._run("pg_ctl", "stop", "--mode=immediate")
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata=data", *arguments]
        done = subprocess.run(
            command, cwd=self._folder, user=self._user, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
