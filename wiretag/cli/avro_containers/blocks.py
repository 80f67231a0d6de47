"""Reads and writes the header and the blocks of a container file."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from types import SimpleNamespace
from typing import IO, Any, cast

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.avro_containers.inlined_imports import standalone
from wiretag.serdes.errors import MissingExtra
from wiretag.serdes.formats.avro import Avro

try:
    import fastavro.read
    import fastavro.write

    from wiretag.cli.avro_containers.decompression import check_size, decompressor
except ModuleNotFoundError as error:
    raise MissingExtra.of("An Avro container file", "container", error) from None

_BLOCK_BYTES = 256 * 1024
_BLOCK_RECORDS = 10_000


class BlockWriter:
    """Collects encoded records, and writes them in compressed blocks."""

    def __init__(self, file: IO[bytes], schema: Avro, codec: str) -> None:
        codec = "zstandard" if codec == "zstd" else codec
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
    """Reads a container's schema, and then iterates over its decompressed blocks."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        with _library(f"{file.name} is not a usable Avro container file"):
            if not fastavro.is_avro(file):
                raise ValueError("it does not start as one")
            file.seek(0)
            header: Any = fastavro.schemaless_reader(file, fastavro.read.HEADER_SCHEMA)
            self._sync = header["sync"]
            self._decompress = decompressor(header["meta"].get("avro.codec", b"null").decode())
            self.schema = Avro(json.loads(header["meta"]["avro.schema"]))

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """How many records each block says that it has, and their bytes."""
        start, end = self._file.tell(), self._file.seek(0, os.SEEK_END)
        self._file.seek(start)
        while (start := self._file.tell()) < end:
            with _library(f"{self._file.name} is damaged, cut short or too large at byte {start}"):
                block = self._block()
            yield block

    def _block(self) -> tuple[int, bytes]:
        count, size = (cast(int, fastavro.schemaless_reader(self._file, "long")) for _ in range(2))
        check_size(size)
        data = self._file.read(max(size, 0))
        if len(data) != size or self._file.read(len(self._sync)) != self._sync:
            raise ValueError("there is no whole block")
        return count, self._decompress(data)


@contextmanager
def _library(problem: str) -> Iterator[None]:
    """It and its codecs raise errors of any class."""
    try:
        yield
    except Exception as error:
        raise UsageError(f"{problem}: {str(error) or type(error).__name__:.200}") from None
