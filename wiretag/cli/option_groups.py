"""Lets a command take several options as one parameter: a dataclass with a field for each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, NamedTuple, Self, get_args

import typer

from wiretag.adapters.tools.errors import UsageError


@dataclass(frozen=True)
class OptionGroup:
    """The base of such dataclasses. Each field is `Annotated` with its option."""

    typed: frozenset[str]
    """The options that were given on the command line, and not by the environment."""

    @classmethod
    def parameters(cls) -> list[Parameter]:
        """One for each option."""
        return list(signature(cls).parameters.values())[1:]

    @classmethod
    def of(cls, typed: frozenset[str], values: dict[str, Any]) -> Self:
        """From the value of each of the `parameters`."""
        return cls(typed, **values)


class GroupOption(NamedTuple):
    """An option whose name starts with its group's, so that a command can have two such groups."""

    suffix: str
    metavar: str
    help: str


def setting(
    name: str, metavar: str | None, help: str, panel: str | None = None, **more: Any
) -> Any:
    """An option that the environment can give too."""
    variable = f"WIRETAG_{name.upper().replace('-', '_')}"
    return typer.Option(
        f"--{name}", envvar=variable, metavar=metavar, help=help, rich_help_panel=panel, **more
    )


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer wants it, with one parameter for each option."""
    groups: dict[str, dict[str, str]] = {}
    declared = signature(command).parameters
    flat = [Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    for name, each in declared.items():
        if isinstance(each.annotation, type) and issubclass(each.annotation, OptionGroup):
            fields = each.annotation.parameters()
            groups[name] = {field.name: f"{name}_{field.name}" for field in fields}
            flat += [_option(name, field) for field in fields]
        else:
            flat.append(each.replace(kind=Parameter.KEYWORD_ONLY))

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(context: Any, **given: Any) -> None:
        if context.args:  # Typer's own complaint would quote it, and it may hold a password.
            raise UsageError(f"one argument too many; see {context.command_path} --help")
        for name, fields in groups.items():
            sources = {field: context.get_parameter_source(key) for field, key in fields.items()}
            typed = frozenset(field for field in fields if sources[field].name == "COMMANDLINE")
            values = {field: given.pop(key) for field, key in fields.items()}
            given[name] = declared[name].annotation.of(typed, values)
        command(**given)

    vars(run)["__signature__"] = Signature(flat)
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


def _option(group: str, field: Parameter) -> Parameter:
    kind, option = get_args(field.annotation)
    if isinstance(option, GroupOption):
        option = setting(group + option.suffix, option.metavar, option.help, group.capitalize())
    annotation = Annotated[kind, option]  # type: ignore[valid-type]
    return field.replace(
        name=f"{group}_{field.name}", kind=Parameter.KEYWORD_ONLY, annotation=annotation
    )
