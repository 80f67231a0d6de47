"""The options of the commands that write a container file."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wiretag.adapters.tools.errors import UsageError

Output = Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")]
Codec = Annotated[
    Literal["null", "deflate", "snappy", "zstd"], typer.Option(help="The compression codec.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")]


def check_output(path: Path, force: bool) -> None:
    if path.is_symlink() or path.name in ("", "-") or (path.exists() and not path.is_file()):
        raise UsageError(f"FILE must be a regular file, and {path} is not")
    if path.exists() and not force:
        raise UsageError(f"{path} exists; --force replaces it")
