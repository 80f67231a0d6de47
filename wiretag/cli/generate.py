"""`wiretag generate`: writes typed classes for an Avro schema."""

from pathlib import Path
from typing import Annotated

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import schema_names, terminal
from wiretag.serdes.schema_files import in_file, nesting_checked

EXAMPLE = "Example: wiretag generate order.avsc --output order.py"

Source = Annotated[
    str,
    typer.Argument(metavar="SCHEMA", help="An Avro schema file: order.avsc, or shop.avdl:Order."),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write this file, not standard output."),
]


def generate(
    reference: Source, output: Output = None, include: schema_names.Include = None
) -> None:
    """Write typed Python classes for an Avro schema."""
    from wiretag.cli.class_generation.module_source import module_for
    from wiretag.serdes.formats.avro import Avro

    path = schema_names.split_file(reference)[0]
    schema = schema_names.load(reference, include)
    if not isinstance(schema, Avro):
        raise UsageError(f"{path} is {schema.described}; classes are generated for Avro only")
    with in_file(path), nesting_checked():
        source = module_for(schema)
    if output is None:
        terminal.out.out(source, end="")
        return
    try:
        if output.exists() and output.samefile(path):
            raise UsageError(f"{output} is the schema itself")
        output.write_text(source, encoding="utf-8", newline="\n")
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}") from None
