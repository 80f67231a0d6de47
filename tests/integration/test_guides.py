"""The tutorial and the how-to pages, each followed from top to bottom in an empty folder.

A block of Python that starts with `# name.py` is saved under that name. In a console block, each
command must print what the page shows, where `...` stands for anything.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from doctest import ELLIPSIS, OutputChecker
from pathlib import Path

import pytest

from tests.cli.command import ENVIRONMENT
from tests.integration.streams import eventually
from tests.services.containers import free_port

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [DOCS / "tutorial.md", *sorted(DOCS.glob("how-to/*.md"))]


def is_as_shown(shown, printed):
    return OutputChecker().check_output(shown, printed, ELLIPSIS)


class Terminal(ExitStack):
    def __init__(self, folder):
        super().__init__()
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.folder, self.variables = folder, ENVIRONMENT | {"PATH": path, "no_proxy": "*"}

    def enter(self, line, shown):
        command, _, remark = line.partition("  # ")
        options = {"shell": True, "cwd": self.folder, "env": self.variables}
        if command.startswith("export "):
            self.variables |= dict(each.split("=", 1) for each in command.split()[1:])
        elif command.endswith(" &"):
            log = self.folder / f"{command.split()[0]}.log"
            with log.open("w") as out:
                job = subprocess.Popen(f"exec {command[:-2]}", stdout=out, stderr=out, **options)
            self.callback(self._stop, job, log)
            eventually(lambda: is_as_shown(f"{shown}...", log.read_text()) or job.poll(), 60)
            assert job.poll() is None, log.read_text()
        else:
            done = subprocess.run(command, capture_output=True, text=True, **options)
            assert done.returncode == (remark == "ends with status 1"), done.stdout + done.stderr
            assert is_as_shown(shown, done.stdout), f"{command}\n{done.stdout}{done.stderr}"

    def _stop(self, job, log):
        job.send_signal(signal.SIGTERM)
        assert job.wait(60) == 0, log.read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_does_what_it_says(page, kafka, rabbitmq, tmp_path):
    text = page.read_text("utf-8").replace("localhost:9092", kafka.bootstrap)
    text = text.replace("amqp://guest:guest@localhost:5672/", rabbitmq.url)
    ports = {"8080": str(free_port()), "8081": str(free_port())}
    text = re.sub(r"\b808[01]\b", lambda found: ports[found[0]], text)
    commands = 0
    (tmp_path / "billing").mkdir()  # As the tutorial's set-up does.
    with Terminal(tmp_path) as terminal:
        for kind, code in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
            if name := re.match(r"# (\S+\.py)\n", code):
                (tmp_path / name[1]).parent.mkdir(exist_ok=True)
                (tmp_path / name[1]).write_text(code)
            elif kind == "console":
                for step in re.split(r"(?m)^\$ ", code)[1:]:
                    terminal.enter(*step.split("\n", 1))
                    commands += 1
    assert commands
