"""Gives the schema files as they were in a Git revision, for `check --git`."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from wiretag.adapters.tools.errors import UsageError
from wiretag.serdes.formats.catalog import FORMATS


@contextmanager
def checked_out(revision: str) -> Iterator[Callable[[Path], Path]]:
    """Yields a function from a path in the working tree to its place in a temporary checkout.

    A path outside the repository stays as it is.
    """
    root = Path(os.fsdecode(_git("rev-parse", "--show-toplevel").rstrip(b"\n"))).resolve()
    with TemporaryDirectory() as folder:
        copy = Path(folder, "tree")
        # An index of our own, so that what the user has staged is left alone.
        variables = os.environ | {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        old_names: dict[Path, Path] = {}
        has_commits = _git("rev-list", "--all", "--max-count=1")
        if has_commits or revision != "HEAD":
            _git("read-tree", "--end-of-options", revision, variables=variables)
            old_names = _renames(root, revision)
        patterns = {f":(icase)*{suffix}" for each in FORMATS.values() for suffix in each.suffixes}
        files = _git("-C", root, "ls-files", "-z", "--", *patterns, variables=variables)
        prefix = f"--prefix={copy}/"
        _git(
            "-C", root, "checkout-index", "-z", "--stdin", prefix, stdin=files, variables=variables
        )

        def earlier(path: Path) -> Path:
            path = path.resolve()
            if not path.is_relative_to(root):
                return path
            return copy / old_names.get(inside := path.relative_to(root), inside)

        yield earlier


def _renames(root: Path, revision: str) -> dict[Path, Path]:
    """The old name of each file that Git takes to have been moved since."""
    options = "--find-renames", "--diff-filter=R", "--name-status", "-z", "--end-of-options"
    fields = os.fsdecode(_git("-C", root, "diff", *options, revision, "--")).split("\0")
    return {Path(new): Path(old) for old, new in zip(fields[1::3], fields[2::3], strict=True)}


def _git(
    *arguments: str | Path, stdin: bytes = b"", variables: dict[str, str] | None = None
) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], input=stdin, capture_output=True, env=variables)
    except OSError as error:
        raise UsageError(f"--git needs git: {error}") from None
    if done.returncode:
        raise UsageError(f"git: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
