"""The `wiretag` command. Each subcommand is one module, and one line here."""

import sys
from collections.abc import Callable

import typer

from wiretag.cli import (
    check,
    config,
    copy,
    decode,
    dump,
    export,
    generate,
    history,
    import_,
    publish,
    readers,
    redrive,
    register,
    rehearse,
    schema,
    serve,
    subjects,
    tail,
    terminal,
)
from wiretag.cli.interrupts import exiting_on_signal
from wiretag.cli.option_groups import flattened
from wiretag.serdes.errors import WiretagError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_SECTIONS: dict[str, list[tuple[Callable[..., None], str]]] = {
    "Schemas": [
        (rehearse.rehearse, rehearse.EXAMPLE),
        (check.check, check.EXAMPLE),
        (readers.readers, readers.EXAMPLE),
        (schema.schema, schema.EXAMPLE),
        (generate.generate, generate.EXAMPLE),
    ],
    "The registry": [
        (register.register, register.EXAMPLE),
        (subjects.subjects, subjects.EXAMPLE),
        (history.history, history.EXAMPLE),
        (config.config, config.EXAMPLE),
        (copy.copy, copy.EXAMPLE),
        (serve.serve, serve.EXAMPLE),
    ],
    "Messages": [
        (decode.decode, decode.EXAMPLE),
        (tail.tail, tail.EXAMPLE),
        (publish.publish, publish.EXAMPLE),
        (redrive.redrive, redrive.EXAMPLE),
        (export.export, export.EXAMPLE),
        (import_.import_, import_.EXAMPLE),
        (dump.dump, dump.EXAMPLE),
    ],
}
for section, commands in _SECTIONS.items():
    for command, example in commands:
        app.command(
            command.__name__.rstrip("_"),
            epilog=example,
            rich_help_panel=section,
            context_settings={"allow_extra_args": True},
        )(flattened(command))


@app.callback()
def overview() -> None:
    """Schema-versioned events for Kafka and RabbitMQ."""


def main() -> None:
    terminal.set_up()
    try:
        with exiting_on_signal():
            app(prog_name="wiretag")
    except WiretagError as error:
        terminal.complain(str(error))
        sys.exit(2)
