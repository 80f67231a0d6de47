"""Exports to an Avro container file. A body that has the file's schema is copied as bytes."""

from collections.abc import Iterator
from typing import IO

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.avro_containers.blocks import BlockWriter
from wiretag.cli.avro_containers.records import RecordCodec
from wiretag.cli.exporting.exporter import Loss
from wiretag.serdes.event import Event
from wiretag.serdes.formats.avro import Avro
from wiretag.serdes.schema import Schema


class ContainerFile:
    """The `FileFormat` of any file whose name does not say Parquet."""

    described = "a container"

    def __init__(self, file: IO[bytes], codec: str | None) -> None:
        self._file, self._codec = file, codec or "deflate"

    def begin(self, schema: Schema) -> None:
        if not isinstance(schema, Avro):
            raise UsageError(
                f"a container holds Avro, not {schema.described}; "
                "export to a .parquet file, or use tail instead"
            )
        self._writer, self._records = schema.writer(), RecordCodec(schema)
        self._blocks = BlockWriter(self._file, schema, self._codec)

    def copy(self, written: Event) -> None:
        assert written.writer is not None
        self._blocks.write(self._records.of_body(written.writer.marker + written._body()))

    def write(self, read: Event) -> None:
        self._blocks.write(self._records.of_body(self._writer.encode(read.value)))

    def losses(self, written: Event, read: Event) -> Iterator[Loss]:
        return iter(())

    def finish(self) -> None:
        self._blocks.flush()
