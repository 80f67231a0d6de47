"""Reads and writes a container's blocks, through fastavro."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any
from uuid import uuid4
from zlib import crc32

from wiretag.cli.containers.standalone import standalone
from wiretag.cli.errors import UsageError
from wiretag.serdes.avro import Avro
from wiretag.serdes.errors import MissingExtra

try:
    import fastavro.write
except ModuleNotFoundError as error:
    raise MissingExtra.of("An Avro container file", "container", error) from None

_BLOCK_BYTES = 256 * 1024
_BLOCK_RECORDS = 10_000
_SYNC_BYTES = 16
_CHECKSUM_BYTES = 4


class BlockWriter:
    def __init__(self, file: IO[bytes], schema: Avro, codec: str) -> None:
        with _library("cannot write a container"):
            self._writer = fastavro.write.Writer(file, standalone(schema), codec)
        self._records: list[bytes] = []
        self._size = 0

    def write(self, record: bytes) -> None:
        self._records.append(record)
        self._size += len(record)
        if self._size >= _BLOCK_BYTES or len(self._records) == _BLOCK_RECORDS:
            self.flush()

    def flush(self) -> None:
        if self._records:
            data = BytesIO(b"".join(self._records))
            with _library("cannot write a container"):
                self._writer.write_block(
                    SimpleNamespace(num_records=len(self._records), bytes_=data)
                )
        self._records, self._size = [], 0


class BlockReader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        with _library(f"{file.name} is not a usable Avro container file"):
            if not fastavro.is_avro(file):
                raise ValueError("it does not start as one")
            file.seek(0)
            self._reader: Any = fastavro.block_reader(file)
            self.schema = Avro(json.loads(self._reader.metadata["avro.schema"]))

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """How many records each block says that it has, and their bytes."""
        end = self._file.tell()
        with _library(f"{self._file.name} is damaged or cut short"):
            for block in self._reader:
                data, end = block.bytes_.getvalue(), self._file.tell()
                # The library checks neither this, nor that the last block is whole.
                if self._reader.codec == "snappy" and self._checksum() != crc32(data):
                    raise ValueError(f"the block at byte {block.offset} fails its checksum")
                yield block.num_records, data
            if end != self._file.seek(0, os.SEEK_END):
                raise ValueError(f"there is no whole block at byte {end}")

    def _checksum(self) -> int:
        self._file.seek(-_SYNC_BYTES - _CHECKSUM_BYTES, os.SEEK_CUR)
        return int.from_bytes(self._file.read(_CHECKSUM_BYTES + _SYNC_BYTES)[:_CHECKSUM_BYTES])


@contextmanager
def whole_or_absent(path: Path) -> Iterator[IO[bytes]]:
    """A file that gets the name `path` only once it is complete and on disk."""
    partial = path.with_name(f".wiretag-{uuid4().hex[:12]}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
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


@contextmanager
def _library(problem: str) -> Iterator[None]:
    """It and its codecs raise errors of any class."""
    try:
        yield
    except Exception as error:
        raise UsageError(f"{problem}: {str(error) or type(error).__name__:.200}") from None
