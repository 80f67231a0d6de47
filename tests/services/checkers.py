"""Runs the checkers that users run on their own code."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def mypy(path):
    """From the checkout, to share the cache of `make lint`, which judges wiretag's own files."""
    *findings, summary = _run("mypy", "--strict", path).stdout.splitlines()
    own = [each for each in findings if not each.startswith("wiretag/")]
    assert not own, "\n".join(own)
    assert "source file" in summary


def ruff(*arguments):
    done = _run("ruff", *arguments, "--no-cache")
    assert done.returncode == 0, (done.stdout + done.stderr)[:6000]


def _run(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
