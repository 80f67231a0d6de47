"""Installs the three top-level source folders under `wiretag`, and compiles their Cython."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

FOLDERS = ["adapters", "registry_client", "serdes"]
FLAGS = [] if os.name == "nt" else ["-O2", "-g0", "-Werror=uninitialized"]

own = find_packages(include=["wiretag", "wiretag.cli*"])
linked = find_packages(include=[f"{folder}*" for folder in FOLDERS])
extensions = [
    Extension(
        ".".join(("wiretag", *source.with_suffix("").parts)),
        # Through the link, so that Cython finds each .pxd by its installed name.
        [f"wiretag/{source.as_posix()}"],
        extra_compile_args=FLAGS,
    )
    for source in sorted(Path("serdes").rglob("*.pyx"))
]

setup(
    packages=own + [f"wiretag.{package}" for package in linked],
    package_dir={"wiretag": "wiretag"} | {f"wiretag.{folder}": folder for folder in FOLDERS},
    package_data={"": ["py.typed", "*.pyi", "example/*", "builtin/**/*.proto"]},
    include_package_data=False,
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        quiet=True,
        compiler_directives={"language_level": 3, "auto_pickle": False},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
