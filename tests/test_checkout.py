"""What a developer is told when the checkout's folders are not used as they install."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ["adapters", "registry_client", "serdes"]


def last_line_of_failure(folder, *arguments):
    run = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 1
    return run.stderr.splitlines()[-1]


# With -S, the installed wiretag cannot stand in for what is missing.
@pytest.mark.parametrize("command", [("setup.py", "--name"), ("-S", "-c", "import wiretag")])
@pytest.mark.parametrize("links", ["text files", "missing"])
def test_a_checkout_without_symlinks_says_how_to_get_them(tmp_path, links, command):
    (tmp_path / "wiretag").mkdir()
    for file in "setup.py", "wiretag/__init__.py":
        shutil.copy(ROOT / file, tmp_path / file)
    if links == "text files":  # As git writes them where core.symlinks is off.
        for folder in FOLDERS:
            (tmp_path / "wiretag" / folder).write_text(f"../{folder}")
    assert "git clone --config core.symlinks=true" in last_line_of_failure(tmp_path, *command)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_cannot_be_imported_under_a_second_name(folder):
    error = last_line_of_failure(ROOT, "-c", f"import {folder}")
    assert error.startswith(f"ImportError: import this folder as wiretag.{folder}.")
