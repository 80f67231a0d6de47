"""The `wiretag` command. Each subcommand is one module, and one line here."""

import signal
import sys

import typer

from wiretag.cli import check, generate, rehearse, schema, serve, terminal
from wiretag.serdes.errors import WiretagError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(epilog=rehearse.EXAMPLE)(rehearse.rehearse)
app.command(epilog=check.EXAMPLE)(check.check)
app.command(epilog=schema.EXAMPLE)(schema.schema)
app.command(epilog=generate.EXAMPLE)(generate.generate)
app.command(epilog=serve.EXAMPLE)(serve.serve)


@app.callback()
def overview() -> None:
    """Schema-versioned events for Kafka and RabbitMQ."""


def main() -> None:
    terminal.set_up()
    signal.signal(
        signal.SIGTERM, signal.default_int_handler
    )  # So that it cleans up as Ctrl-C does.
    try:
        app(prog_name="wiretag")
    except WiretagError as error:
        terminal.complain(str(error))
        sys.exit(2)
