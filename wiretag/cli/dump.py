"""`wiretag dump`: writes a database table to an Avro container file."""

from contextlib import closing
from typing import Annotated

import typer

from wiretag.cli import terminal
from wiretag.cli.avro_containers.options import Codec, Force, Output, check_output, whole_or_absent
from wiretag.cli.schema import Name
from wiretag.serdes.errors import MissingExtra

EXAMPLE = "Example: wiretag dump postgresql://user@host/shop sales.orders orders.avro"

Database = Annotated[str, typer.Argument(metavar="URL", help="The database, as a SQLAlchemy URL.")]
Source = Annotated[str, typer.Argument(metavar="TABLE", help="The table or view.")]

_PROGRESS_ROWS = 10_000


def dump(
    url: Database,
    table: Source,
    path: Output,
    *,
    name: Name = None,
    codec: Codec = "deflate",
    force: Force = False,
) -> None:
    """Write a database table to an Avro container file.

    The file has the schema that `schema --table` prints. A value that it cannot hold exactly stops
    the command.
    """
    from wiretag.cli.avro_containers.blocks import BlockWriter

    try:
        from wiretag.cli.sql_tables import column_types, reflection, rows
    except ModuleNotFoundError as error:
        raise MissingExtra.of("dump", "sql", error) from None

    count = 0
    with reflection.connected(url) as connection:
        check_output(path, force)
        source = reflection.table_named(connection, table)
        schema = column_types.schema_of(source, name)
        with (
            whole_or_absent(path) as file,
            closing(rows.encoded_rows(connection, source, schema)) as records,
            terminal.working("Dumping") as progress,
        ):
            blocks = BlockWriter(file, schema, codec)
            for count, record in enumerate(records, 1):
                blocks.write(record)
                if count % _PROGRESS_ROWS == 0:
                    progress(count)
            blocks.flush()
    terminal.note(f"Dumped {terminal.counted(count, 'row')} to {path}.")
    if '"big-decimal"' in schema.text:
        terminal.note(
            "A numeric column with no precision is a big-decimal, which some readers, such as "
            "fastavro, give as raw bytes. For them, dump a view that casts it to numeric(p, s)."
        )
