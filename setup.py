"""Installs the three top-level source folders under `wiretag`, and compiles their Cython."""

import gc
import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

FOLDERS = ["adapters", "registry_client", "serdes"]
# Cython's support code, compiled once instead of into every extension.
SHARED_MODULE = "wiretag.serdes._cython_support"
FLAGS = [] if os.name == "nt" else ["-O2", "-g0", "-Werror=uninitialized"]
# The codecs mostly call CPython, so few of the optimizer's passes make them faster. With these they
# are as fast as with -O2, and compile in about two thirds of the time.
GCC_FLAGS = [
    "-O1",
    *("-falign-functions", "-falign-jumps", "-falign-loops", "-fcaller-saves"),
    *("-finline-functions", "-finline-small-functions", "-fpartial-inlining"),
    *("--param=max-inline-insns-single=200", "-fipa-ra", "-fno-plt", "-foptimize-sibling-calls"),
    *("-fpeephole2", "-freorder-blocks-algorithm=stc", "-fstrict-aliasing"),
    *("-fno-dse", "-fno-tree-dse", "-fno-tree-pta", "-fno-tree-reassoc", "-fno-tree-slsr"),
    "-Wno-stringop-overread",  # It misfires where Cython's comparison of bytes is inlined for None.
]
# Faster constructors would be compiled for every class, and most are called once per schema.
MACROS = [("CYTHON_VECTORCALL_TPNEW", "0")]
DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "autotestdict": False,
    "emit_code_comments": False,
}


class BuildExtensions(build_ext):
    """Runs Cython only when compiling, so that metadata and the sdist cost no time."""

    def build_extensions(self) -> None:
        gc.disable()  # Cython keeps nearly all that it allocates, so collecting only costs time.
        translated = cythonize(
            self.extensions,
            build_dir="build/cython",
            force=self.force,
            quiet=True,
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED_MODULE,
            shared_utility_features_disabled=["AutoPickle", "MemoryView"],
        )
        gc.enable()
        c_files = {each.name: each.sources for each in translated}
        is_gcc = sys.platform == "linux" and self.compiler.compiler_so[0].endswith("gcc")
        for extension in self.extensions:
            extension.sources = c_files[extension.name]
            extension.extra_compile_args = FLAGS + GCC_FLAGS if is_gcc else FLAGS
        super().build_extensions()


def extensions() -> list[Extension]:
    # Through the link, so that Cython finds each .pxd by its installed name.
    paths = [Path("wiretag", path) for path in sorted(Path("serdes").rglob("*.pyx"))]
    sources = {".".join(path.with_suffix("").parts): [path.as_posix()] for path in paths}
    return [
        Extension(name, files, define_macros=MACROS)
        for name, files in (sources | {SHARED_MODULE: []}).items()
    ]


if not Path("wiretag/serdes").is_dir():
    sys.exit(
        "wiretag/serdes must be a symbolic link to ../serdes, and in this checkout it is not. "
        "Clone again with `git clone --config core.symlinks=true`. On Windows, turn on Developer "
        "Mode first."
    )

own = find_packages(include=["wiretag", "wiretag.cli*", "wiretag.live"])
linked = find_packages(include=[f"{folder}*" for folder in FOLDERS])

setup(
    packages=own + [f"wiretag.{package}" for package in linked],
    package_dir={"wiretag": "wiretag"} | {f"wiretag.{folder}": folder for folder in FOLDERS},
    package_data={"": ["py.typed", "*.pyi", "example/*", "builtin/**/*.proto"]},
    include_package_data=False,
    # The Makefile installs first and compiles apart, so that it recompiles only what changed.
    ext_modules=[] if os.environ.get("WIRETAG_SKIP_COMPILING") else extensions(),
    cmdclass={"build_ext": BuildExtensions},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
