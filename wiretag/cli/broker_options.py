"""The options that name a broker and say what to read from it, made from the table of brokers."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from inspect import Parameter
from typing import Annotated, Any, ClassVar, Self

import typer

from wiretag.adapters.tools.broker import Broker, ReadRequest
from wiretag.adapters.tools.catalog import BROKERS, BrokerOption, open_broker
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import terminal
from wiretag.cli.option_groups import OptionGroup, setting
from wiretag.cli.options import parse_time

Count = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, help="Stop after this many messages.", rich_help_panel="Reading"
    ),
]

_TYPES: dict[str, Any] = {
    "switch": bool,
    "list": list[str] | None,
    "file": typer.FileText | None,
    "count": int | None,
}


@dataclass(frozen=True, repr=False)
class BrokerOptions(OptionGroup):
    """The options with which to connect to any of the brokers."""

    values: dict[str, Any]
    """Those that were given, by name."""

    @classmethod
    def parameters(cls) -> list[Parameter]:
        options = dict.fromkeys(each for entry in BROKERS.values() for each in entry.connecting)
        return [_parameter(each, "Broker", each.help, each.kind != "list") for each in options]

    @classmethod
    def of(cls, typed: frozenset[str], values: dict[str, Any]) -> Self:
        given = {name: each for name, each in values.items() if each not in (None, False, [])}
        return cls(typed, given)

    def open(self) -> "closing[Broker]":
        """The one broker that is named. It connects when it is first used."""
        return closing(self._open(self._chosen()))

    def all_named(self) -> list[Broker]:
        """Each broker that is named, on the command line or in the environment."""
        return list(map(self._open, _brokers_with(self.values)))

    def _chosen(self) -> str:
        """The command line wins over the environment."""
        named = _brokers_with(self.typed) or _brokers_with(self.values)
        if len(named) != 1:
            addresses = (entry.connecting[0] for entry in BROKERS.values())
            choices = " or ".join(f"{each.flag} {each.metavar}" for each in addresses)
            raise UsageError(f"name one broker, with {choices}")
        return named[0]

    def _open(self, name: str) -> Broker:
        return open_broker(name, self._values_of(BROKERS[name].connecting), terminal.note)

    def _values_of(self, options: Iterable[BrokerOption]) -> dict[str, Any]:
        values = {each: self.values[each.name] for each in options if each.name in self.values}
        return {
            each.name: parse_time(each.flag, value) if each.kind == "time" else value
            for each, value in values.items()
        }


class _ReadOptions(BrokerOptions):
    command: ClassVar[str]

    @classmethod
    def parameters(cls) -> list[Parameter]:
        reading = [
            _parameter(option, "Reading", f"{', '.join(brokers)}: {option.help}", False)
            for option, brokers in cls._reading().items()
        ]
        return [*reading, *super().parameters()]

    def request(self, count: int | None, *, stop_at_end: bool) -> ReadRequest:
        """Refuses an option that belongs to another broker."""
        chosen = self._chosen()
        own = [option for option, brokers in self._reading().items() if chosen in brokers]
        for option, brokers in self._reading().items():
            if option.name in self.values and option not in own:
                others = ", ".join(each.flag for each in own)
                advice = f"; {chosen} has {others}" if own else ""
                raise UsageError(f"{option.flag} is for {' and '.join(brokers)}{advice}")
        return ReadRequest(count=count, stop_at_end=stop_at_end, options=self._values_of(own))

    @classmethod
    def _reading(cls) -> dict[BrokerOption, list[str]]:
        """Each of this command's options, with the brokers that take it."""
        options: dict[BrokerOption, list[str]] = {}
        for name, entry in BROKERS.items():
            for option in entry.reading:
                if cls.command in option.commands:
                    options.setdefault(option, []).append(name)
        return options


class TailOptions(_ReadOptions):
    """The options with which to connect, and those that say where `tail` reads."""

    command = "tail"


class ExportOptions(_ReadOptions):
    """The options with which to connect, and those that say where `export` reads."""

    command = "export"


class ReadersOptions(_ReadOptions):
    """The options with which to connect, and those that say whose readers to look for."""

    command = "readers"


def _brokers_with(given: Iterable[str]) -> list[str]:
    names = set(given)
    return [name for name, each in BROKERS.items() if any(o.name in names for o in each.connecting)]


def _parameter(option: BrokerOption, panel: str, help: str, has_variable: bool) -> Parameter:
    more: dict[str, Any] = {}
    if option.kind == "file":
        more = {"encoding": "utf-8-sig", "errors": "replace"}
    elif option.kind == "count":
        more = {"min": 1, "max": option.maximum}
    if has_variable:
        declared = setting(option.flag.removeprefix("--"), option.metavar, help, panel, **more)
    else:
        declared = typer.Option(
            option.flag, metavar=option.metavar, help=help, rich_help_panel=panel, **more
        )
    annotation = Annotated[_TYPES.get(option.kind, str | None), declared]  # type: ignore[valid-type]
    default = False if option.kind == "switch" else None
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
