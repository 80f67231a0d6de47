"""`wiretag export`: writes a topic's messages to an Avro container file, or to Parquet."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, schema_names, terminal
from wiretag.cli.avro_containers.options import (
    CodecName,
    Force,
    Output,
    check_output,
    whole_or_absent,
)
from wiretag.cli.broker_options import Count, ExportOptions
from wiretag.cli.messages.decryption import RuleOptions

if TYPE_CHECKING:
    from wiretag.cli.exporting.exporter import FileFormat

EXAMPLE = (
    f"{schema_names.HELP}\n\nExample: wiretag export orders orders.avro --kafka localhost:9092"
)

Source = Annotated[str, typer.Argument(metavar="NAME", help="The topic, or with --peek the queue.")]
Subject = Annotated[
    str | None, typer.Option(metavar="NAME", help="Convert to this subject's latest version.")
]
Codec = Annotated[
    CodecName | None,
    typer.Option(help="The compression codec. By default deflate, or zstd for Parquet."),
]
Lossy = Annotated[
    bool,
    typer.Option(
        "--lossy",
        help="Skip tombstones and unreadable messages, and drop data that the schema cannot hold.",
    ),
]
SkipTombstones = Annotated[
    bool, typer.Option("--skip-tombstones", help="Skip tombstones, and stop at any other loss.")
]
SkipUnreadable = Annotated[
    bool,
    typer.Option("--skip-unreadable", help="Skip unreadable messages, and stop at any other loss."),
]
TruncateTimestamps = Annotated[
    bool,
    typer.Option(
        "--truncate-timestamps",
        help="In Parquet, cut timestamps from nanoseconds to microseconds, so that any year fits.",
    ),
]


def export(
    name: Source,
    path: Output,
    *,
    schema: schema_names.Reader = None,
    subject: Subject = None,
    codec: Codec = None,
    lossy: Lossy = False,
    skip_tombstones: SkipTombstones = False,
    skip_unreadable: SkipUnreadable = False,
    truncate_timestamps: TruncateTimestamps = False,
    force: Force = False,
    include: schema_names.Include = None,
    rules: RuleOptions,
    count: Count = None,
    brokers: ExportOptions,
    registry: options.RegistryOptions,
) -> None:
    """Write the messages that are there now to an Avro container, or to a .parquet file.

    Parquet takes messages of any format. A file has one schema, so mixed versions need --schema or
    --subject. Keys and headers are not exported.
    """
    from wiretag.cli.exporting.exporter import Exporter

    if schema and subject:
        raise UsageError("give --schema or --subject, not both")
    check_output(path, force)
    request = brokers.request(count, stop_at_end=True)
    reader = schema_names.load(schema, include) if schema else None
    with (
        registry.open() as source,
        brokers.open() as broker,
        _writing(path, codec, truncate_timestamps, private=rules.decrypt) as file,
    ):
        reader = source.version(subject).schema if subject else reader
        skips = {"skip_tombstones": skip_tombstones, "skip_unreadable": skip_unreadable}
        exporter = Exporter(file, source, reader, lossy, rules, **skips)
        with (
            closing(broker.read(name, request)) as batches,
            terminal.working("Exporting") as progress,
        ):
            for batch in batches:
                for message in batch:
                    exporter.add(message)
                progress(exporter.exported)
        exporter.finish()
    for loss, number in exporter.losses.items():
        terminal.warn(f"{loss}: {number:,}")
    terminal.note(f"Exported {terminal.counted(exporter.exported)} to {path}.")


@contextmanager
def _writing(
    path: Path, codec: str | None, truncate_timestamps: bool, *, private: bool
) -> Iterator["FileFormat"]:
    """Each kind of file needs an extra of its own."""
    if path.suffix.lower() in (".parquet", ".parq", ".pq"):
        from wiretag.cli.exporting.parquet import ParquetFile

        with (
            whole_or_absent(path, private=private) as file,
            closing(ParquetFile(file, codec, truncate_timestamps)) as parquet,
        ):
            yield parquet
    elif truncate_timestamps:
        raise UsageError("--truncate-timestamps is for a .parquet file")
    else:
        from wiretag.cli.exporting.container import ContainerFile

        with whole_or_absent(path, private=private) as file:
            yield ContainerFile(file, codec)
