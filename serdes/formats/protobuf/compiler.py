"""Turns .proto text into a descriptor, with protoc.

It runs as a child process, since it prints to standard error and can abort on bad input. It gets
its imports as descriptors, under a prefix that no file has, so their names are never paths.
"""

import re
import signal
import subprocess
import sys
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from wiretag.serdes.errors import SchemaError, WiretagError

TOOLS = Path(str(files("grpc_tools")))

_SECONDS = 60
_ERRORS_SHOWN = 5
_PROTOC = (
    "import sys; sys.path.append(sys.argv[1]); from grpc_tools import protoc; "
    "sys.exit(protoc.main(sys.argv[1:]))"
)
STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)"""
_COMMENT = re.compile(rf"({STRING})|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_IMPORT = re.compile(rf"{STRING}|\bimport\b\s*+(?:public|weak|option)?\s*+({STRING})")


def without_comments(text: str) -> str:
    """All else keeps its line and column."""
    return _COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def import_names(text: str) -> list[str]:
    return [each[1:-1] for each in _IMPORT.findall(without_comments(text)) if each]


def compile_text(text: str, imports: Iterable[FileDescriptorProto]) -> FileDescriptorProto:
    """`imports` are direct and indirect ones."""
    prefix = f"{token_hex(8)}/"

    def prefixed(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        return found[0].removesuffix(found[1]) + found[1][0] + prefix + found[1][1:]

    known = FileDescriptorSet(file=imports)
    for each in known.file:
        each.name = prefix + each.name
        each.dependency[:] = [prefix + name for name in each.dependency]
    file = _run(_IMPORT.sub(prefixed, without_comments(text)), known, prefix)
    file.name = "default"  # as Confluent calls it
    for names in (file.dependency, file.option_dependency):
        names[:] = [name.removeprefix(prefix) for name in names]
    return file


def _run(text: str, imports: FileDescriptorSet, prefix: str) -> FileDescriptorProto:
    source = prefix.replace("/", ".proto")
    command = [sys.executable, "-I", "-S", "-c", _PROTOC, str(TOOLS.parent)]
    options = [f"-I{source}={source}", "--descriptor_set_in=imports", "-ocompiled", source]
    try:
        with TemporaryDirectory(prefix="wiretag-") as folder:
            Path(folder, source).write_bytes(text.encode())
            Path(folder, "imports").write_bytes(imports.SerializeToString())
            protoc = subprocess.run(
                command + options, input=b"", capture_output=True, cwd=folder, timeout=_SECONDS
            )
            if protoc.returncode == 0:
                return FileDescriptorSet.FromString(Path(folder, "compiled").read_bytes()).file[0]
    except subprocess.TimeoutExpired:
        raise SchemaError(f"protoc did not compile it within {_SECONDS} seconds") from None
    except OSError as error:
        raise _cannot_run(error) from error
    if -protoc.returncode in (signal.SIGABRT, signal.SIGSEGV):
        raise SchemaError("protoc crashed on it")
    output = protoc.stderr.decode(errors="replace").splitlines()
    if errors := _errors(output, source, prefix):
        raise SchemaError("; ".join(errors[:_ERRORS_SHOWN]))
    raise _cannot_run(output[-1] if output else f"it ended with status {protoc.returncode}")


def _errors(output: list[str], source: str, prefix: str) -> list[str]:
    lines = [each for each in output if each.startswith((source, prefix))]
    placed = [re.sub(rf"^{source}:(\d+):\d+", r"line \1", each) for each in lines]
    return [
        "".join(filter(str.isprintable, each.replace(prefix, "").replace(source, "the file")[:300]))
        for each in sorted(placed, key=lambda each: not each.startswith("line"))
        if ": warning: " not in each
    ]


def _cannot_run(reason: object) -> WiretagError:
    """No `SchemaError`, for which a consumer would set good messages aside."""
    return WiretagError(f"cannot run protoc, which needs a temporary folder and Python: {reason}")
