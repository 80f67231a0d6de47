"""Holds the package's imports to the layers in pyproject.toml, and refuses any cycle.

import-linter reads only .py files, and most of our codecs are Cython. So it is run on a copy of
the package in which each module is just the imports of its .py, .pyx, .pxd, .pxi and .pyi files.
"""

import os
import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory

import grimp
from importlinter.cli import lint_imports

ROOT = Path(__file__).resolve().parent.parent
SUFFIXES = {".py", ".pyx", ".pxd", ".pxi", ".pyi"}
IMPORT = re.compile(
    r"^ *(from (?:wiretag|\.)[\w.]* c?import (?:\([^)]*\)|.*)|c?import wiretag.*)", re.MULTILINE
)


def copy_imports(target: Path) -> None:
    for folder, _, names in os.walk(ROOT / "wiretag", followlinks=True):
        for source in (Path(folder, name) for name in names if Path(name).suffix in SUFFIXES):
            module = target / source.relative_to(ROOT).with_suffix(".py")
            if source.suffix == ".pxi":  # Its folder's codec.pyx includes it.
                module = module.with_stem("codec")
            module.parent.mkdir(parents=True, exist_ok=True)
            with module.open("a") as file:
                for statement in IMPORT.findall(source.read_text("utf-8")):
                    print(statement.replace("cimport", "import"), file=file)


def first_cycle() -> list[str]:
    """The contracts compare siblings, so they miss a cycle through a package's `__init__`."""
    graph = grimp.build_graph("wiretag", cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
    try:
        TopologicalSorter({each: its - {each} for each, its in imports.items()}).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def main() -> int:
    with TemporaryDirectory() as folder:
        copy_imports(Path(folder))
        os.chdir(folder)  # import-linter looks there first.
        status = lint_imports(str(ROOT / "pyproject.toml"), no_cache=True, no_logo=True)
        if cycle := first_cycle():
            print("Import cycle:", " -> ".join(cycle))
        os.chdir(ROOT)
    return status or bool(cycle)


if __name__ == "__main__":
    sys.exit(main())
