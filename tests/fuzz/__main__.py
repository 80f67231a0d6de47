"""Run by `make fuzz`, as: python -m tests.fuzz TARGET CORPUS [libFuzzer's options]"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["wiretag.serdes.framing", "wiretag.serdes.deserializer"]):
    from tests.fuzz.targets import TARGETS

from wiretag import limits

name, corpus, *options = sys.argv[1:]
target = TARGETS[name](16 if name == "protobuf" else 64)  # protoc is slow under the sanitizer.
limits.zero_width_items = 10_000  # Or the fuzzer spends its time on long lists of nulls.

Path(corpus).mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(target.seeds()):
    Path(corpus, f"seed-{number}").write_bytes(seed)
atheris.Setup([name, corpus, *options], target.check)
atheris.Fuzz()
