"""Runs the command as a user would, and writes the files that it is given."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

COMMAND = [sys.executable, "-m", "wiretag"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("WIRETAG_")}
ENVIRONMENT |= {"COLUMNS": "200", "PYTHONPATH": str(Path(__file__).parents[2])}
ENVIRONMENT.pop("FORCE_COLOR", None)
if ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None):  # Each start would compile everything again.
    ENVIRONMENT["PYTHONPYCACHEPREFIX"] = str(Path(__file__).parents[2] / ".cache/bytecode")


def run(*arguments, stdin="", **variables):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", env=ENVIRONMENT | variables
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


rehearse = partial(run, "rehearse")


def succeed(*arguments, **more):
    done = run(*arguments, **more)
    assert done.returncode == 0, done.stderr
    return done


def refuse(*arguments, **more):
    """What it said about input that it could not use."""
    done = run(*arguments, **more)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


def to_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def from_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class _Process(subprocess.Popen):
    def __exit__(self, error_type, *rest):
        if error_type:  # Or a failed test would wait for ever on a command that follows a topic.
            self.kill()
        super().__exit__(error_type, *rest)


def start(*arguments):
    command, pipe = [*COMMAND, *map(str, arguments)], subprocess.PIPE
    # A test run in the background ignores SIGINT, and so would its children.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return _Process(
        command, stdout=pipe, stderr=pipe, encoding="utf-8", env=ENVIRONMENT, preexec_fn=heed
    )


def record(path, name="Order", **types):
    fields = [{"name": field, "type": kind} for field, kind in types.items()]
    path.write_text(json.dumps({"type": "record", "name": name, "fields": fields}, indent=1))
    return path


def enum(*symbols, **more):
    return {"type": "enum", "name": "Status", "symbols": symbols, **more}


def cells(output):
    """The table's text by writer and reader, both counted from 1."""
    table = {}
    for writer, row in enumerate(output.split("├")[1:], 1):
        lines = [line.split("│")[2:-1] for line in row.splitlines() if line.startswith("│")]
        for reader, column in enumerate(zip(*lines, strict=True), 1):
            table[writer, reader] = " ".join(" ".join(column).split())
    return table
