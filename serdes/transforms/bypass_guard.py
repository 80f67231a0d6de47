"""Refuses a call that would bypass a subclass's override, which may be what encrypts a message."""

from typing import Any, NoReturn


def refuse_bypass(cls: type, method: str) -> None:
    """Replaces `method` of a subclass that overrides `__call__` and leaves `method` as it was."""
    nearest = next(each for each in cls.__mro__ if {"__call__", method} & vars(each).keys())
    if method not in vars(nearest):

        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise bypassed(cls, "__call__", method)

        setattr(cls, method, refuse)


def bypassed(cls: type, override: str, by: str) -> TypeError:
    return TypeError(
        f"{cls.__name__} overrides {override}, which {by} would bypass. To change messages on "
        "every path, remove the override and pass transforms= (see wiretag.transforms)."
    )
