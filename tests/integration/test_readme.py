"""Each code block in the README, run as a new user would: in an empty folder."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.command import ENVIRONMENT, run

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"))
PROGRAMS = {code.split()[1]: code for kind, code in BLOCKS if kind == "python"}
REHEARSAL, GATE = (code for kind, code in BLOCKS if kind == "console")


def test_ci_runs_the_shell_commands():
    assert {kind for kind, _ in BLOCKS} == {"sh", "python", "console"}
    lines = [line for kind, code in BLOCKS if kind == "sh" for line in code.splitlines()]
    ci = (ROOT / ".ci/run").read_text()
    assert [line for line in lines if line.partition("#")[0].strip() not in ci] == []


@pytest.mark.parametrize("name", sorted(PROGRAMS.keys() - {"shop.py"}))
def test_a_program_prints_what_it_says(name, kafka, rabbitmq, tmp_path):
    for file, code in PROGRAMS.items():
        code = code.replace("localhost:9092", kafka.bootstrap)
        code = code.replace("amqp://guest:guest@localhost:5672/", rabbitmq.url)
        (tmp_path / file).write_text(code)
    printed = subprocess.check_output(
        [sys.executable, name], cwd=tmp_path, env=ENVIRONMENT, text=True
    )
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", PROGRAMS[name])


def test_a_command_prints_what_it_says():
    command, *shown = REHEARSAL.splitlines()
    printed = run(*command.removeprefix("$ wiretag ").split()).stdout
    assert [line.rstrip() for line in printed.splitlines()] == shown


def test_the_live_check_is_from_a_guide_that_is_run():
    assert GATE in (ROOT / "docs/how-to/gate-a-deploy.md").read_text("utf-8")


def test_the_manuals_links_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text("utf-8"))
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
