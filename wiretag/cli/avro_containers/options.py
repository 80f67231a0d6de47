"""The options of the commands that write a file, and the file itself."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Annotated, Literal
from uuid import uuid4

import typer

from wiretag.adapters.tools.errors import UsageError

Output = Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")]
CodecName = Literal["null", "deflate", "snappy", "zstd"]
Codec = Annotated[CodecName, typer.Option(help="The compression codec.")]
Force = Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")]


def check_output(path: Path, force: bool) -> None:
    if path.is_symlink() or path.name in ("", "-") or (path.exists() and not path.is_file()):
        raise UsageError(f"FILE must be a regular file, and {path} is not")
    if path.exists() and not force:
        raise UsageError(f"{path} exists; --force replaces it")


@contextmanager
def whole_or_absent(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """A file that gets the name `path` only once it is complete and on disk."""
    partial = path.with_name(f".wiretag-{uuid4().hex[:12]}.partial")
    try:
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            if path.exists() and not private:
                partial.chmod(path.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
