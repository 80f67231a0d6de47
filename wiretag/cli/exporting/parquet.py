"""Exports to a Parquet file, with the columns that `to_arrow` gives, a row group at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import lru_cache
from typing import IO, Any

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.exporting.exporter import Loss, changed_value, lost_fields
from wiretag.cli.messages.to_json_lines import shown
from wiretag.serdes.errors import MissingExtra, join_path
from wiretag.serdes.event import Event
from wiretag.serdes.schema import Schema
from wiretag.serdes.values.json_scalars import exact_decimal
from wiretag.serdes.values.value_type import RecordType

try:
    import pyarrow
    import pyarrow.parquet

    from wiretag.serdes.arrow.column_types import ColumnType, ColumnTypes
    from wiretag.serdes.arrow.conversions import branch_finder
    from wiretag.serdes.arrow_reading import ReaderColumns
except (ImportError, MissingExtra) as error:
    raise MissingExtra.of("A Parquet file", "parquet", error) from None

_CODECS = {None: "zstd", "null": "none", "deflate": "gzip"}
_GROUP_BYTES = 16 * 2**20
"""About how much memory the columns of one row group take."""
_CELL_BYTES = 8  # A null or a default takes room in its column, though none in its message.

_branch_finder = lru_cache(1024)(branch_finder)


class ParquetFile:
    """The `FileFormat` of a .parquet file, for messages of any format."""

    described = "the file"

    def __init__(self, file: IO[bytes], codec: str | None, truncate_timestamps: bool) -> None:
        self._truncates = truncate_timestamps
        self._file, self._codec = file, _CODECS.get(codec, codec)
        self._writer: Any = None
        self._size = 0

    def begin(self, schema: Schema) -> None:
        columns = ReaderColumns([schema], truncate_timestamps=self._truncates)
        self._schema, self._layout, self._child = schema, columns.layout, columns.children[schema]
        self._type = ColumnTypes().of(schema.value_type())
        self._rows, self._row_size = self._layout.rows(), _CELL_BYTES * _cells(self._type)
        self._union_reader = schema.resolve(schema).reader
        with _library():
            self._writer = pyarrow.parquet.ParquetWriter(
                self._file, pyarrow.schema(self._layout.table(self._rows)), compression=self._codec
            )

    def copy(self, written: Event) -> None:
        assert written.writer is not None
        body = written._body()
        is_branch = written.writer != self._schema
        value = (
            self._union_reader.decode(written.writer.marker + body) if is_branch else written.value
        )
        self._append(value, body)

    def write(self, read: Event) -> None:
        self._append(read.value, read._body())

    def losses(self, written: Event, read: Event) -> Iterator[Loss]:
        """JSON may have properties that its schema does not declare, and any number of digits."""
        if written.writer is not None and written.writer.self_describing:
            if paths := set(_undeclared(self._type, read.value, "")):
                yield lost_fields(f"properties of {', '.join(sorted(paths))} that have no column")
            elif _is_rounded(shown(written, written.writer)):
                yield changed_value()

    def finish(self) -> None:
        self._write_group()
        with _library():
            self._writer.close()

    def close(self) -> None:
        """After a failure. Or pyarrow would write to the closed file as its writer is collected."""
        if self._writer is not None:
            with suppress(OSError, pyarrow.ArrowException):
                self._writer.close()

    def _append(self, value: Any, body: bytes) -> None:
        self._rows.append(value, self._child)
        self._size += len(body) + self._row_size
        if self._size >= _GROUP_BYTES:
            self._write_group()

    def _write_group(self) -> None:
        self._size = 0
        if len(self._rows):
            with _library():
                self._writer.write_table(pyarrow.table(self._layout.table(self._rows)))


def _cells(column: ColumnType) -> int:
    return 1 + sum(map(_cells, column.children.values()))


def _undeclared(column: ColumnType, value: Any, path: str) -> Iterator[str]:
    """The paths of the objects that have such properties. Their names are data, so stay unsaid."""
    if value is None:
        return
    if column.branches:
        branch = list(column.children.values())[_branch_finder(column)(value)]
        yield from _undeclared(branch, value, path)
    elif isinstance(column.source, RecordType):
        if not value.keys() <= column.children.keys():
            yield path or "the event"
        for name, child in column.children.items():
            yield from _undeclared(child, value.get(name), join_path(path, name))
    elif column.kind in ("list", "map"):
        *_, child = column.children.values()
        for item in value.values() if column.kind == "map" else value:
            yield from _undeclared(child, item, f"{path}[]")


def _is_rounded(data: Any) -> bool:
    """Whether a value's JSON form has a number that no float prints as."""
    if isinstance(data, dict | list):
        return any(map(_is_rounded, data.values() if isinstance(data, dict) else data))
    return isinstance(data, Decimal) and data != exact_decimal(float(data))


@contextmanager
def _library() -> Iterator[None]:
    try:
        yield
    except pyarrow.ArrowException as error:
        raise UsageError(f"cannot write Parquet: {error!s:.200}") from None
