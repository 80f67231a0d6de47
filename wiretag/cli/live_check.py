"""`wiretag check --live`: its options, and how they choose what is compared."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, schema_names
from wiretag.cli.broker_options import ReadersOptions
from wiretag.cli.option_groups import OptionGroup
from wiretag.live import judging
from wiretag.live.report import LiveReport
from wiretag.serdes.deserializer import Deserializer

_PANEL = "Against what is running"


@dataclass(frozen=True)
class LiveOptions(OptionGroup):
    """The options of a check against a topic's readers or messages."""

    topic: Annotated[
        str | None,
        typer.Option(
            "--live",
            metavar="TOPIC",
            help="Check a producer against the consumers of this topic, exchange or queue.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            "--ignore",
            metavar="NAME",
            help="A service, group or queue that is not to count. May be repeated.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    as_reader: Annotated[
        bool,
        typer.Option(
            "--as-reader",
            help="Check a consumer against the messages that the topic holds. NEW may then be "
            "module:name of its Deserializer.",
            rich_help_panel=_PANEL,
        ),
    ] = False
    skip_unknown_types: Annotated[
        bool,
        typer.Option(
            "--skip-unknown-types",
            help="With --as-reader: the consumer has skip_unknown_types=True.",
            rich_help_panel=_PANEL,
        ),
    ] = False


def check_live(
    new: str,
    old: list[str],
    subject: str | None,
    topic: str,
    live: LiveOptions,
    source: ReadersOptions,
    registry: options.RegistryOptions,
    include: list[Path] | None,
    key: bool,
) -> LiveReport:
    reading = source.request(None, stop_at_end=True).options
    if not live.as_reader:
        if live.skip_unknown_types:
            raise UsageError("--skip-unknown-types needs --as-reader")
        writer = schema_names.load_as_given(new, include)
        today = [schema_names.load_as_given(each, include) for each in old]
        if subject:
            with registry.open() as opened:
                registry_versions = opened.history(subject)
            if not registry_versions:
                raise UsageError(f"the registry has no subject {subject!r}")
            today += [each.schema for each in registry_versions]
        with source.open() as broker:
            census = judging.census(broker, topic, reading)
        return judging.against_readers(
            writer, topic, census, today=today, key=key, ignore=live.ignore or ()
        )
    if old or subject or live.ignore or reading:
        raise UsageError(
            "--as-reader takes no earlier versions, --ignore, --management or --routing-key"
        )

    def judge(reader: Deserializer) -> LiveReport:
        with source.open() as broker:
            return judging.against_writers(
                reader, topic, broker, key=key, skips_unknown_types=live.skip_unknown_types
            )

    if (own := schema_names.load_deserializer(new)) is not None:
        return judge(own)
    with registry.open() as opened:
        return judge(Deserializer(opened, schema_names.load_as_given(new, include)))
