"""Finds the defaults that are the same in every run, since only those belong in a schema.

Calling a factory twice would not tell: `date.today` agrees with itself. So a factory is called only
if everything that it refers to is known to be constant.
"""

import builtins
import dis
from dataclasses import MISSING
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum
from types import CodeType, FunctionType
from typing import Any, cast
from uuid import UUID

from wiretag.serdes.typed.class_fields import Member, is_record_class, members

_PURE = (
    *(list, set, frozenset, dict, str, bytes, int, float, bool),
    *(Decimal, UUID, date, time, datetime, UTC, cast),
)
_HOOKS = ("__post_init__", "__attrs_post_init__", "__pydantic_post_init__")


def steady_default(member: Member) -> Any:
    """Its default, or MISSING."""
    if member.required or not _is_steady(member, ()):
        return MISSING
    return member.factory() if member.factory else member.default


def _is_steady(member: Member, within: tuple[type, ...]) -> bool:
    if member.factory is None:
        return _is_steady_value(member.default, within)
    used = _used_by(member.factory) if type(member.factory) is FunctionType else [member.factory]
    return all(_is_pure(each, within) for each in used)


def _is_steady_value(value: Any, within: tuple[type, ...]) -> bool:
    """An instance that serves as a default got its own defaults when its module was imported."""
    if isinstance(value, list | tuple | set | frozenset | dict):
        parts = value.values() if isinstance(value, dict) else value
        return all(_is_steady_value(each, within) for each in parts)
    return not is_record_class(type(value)) or _is_pure(type(value), within)


def _is_pure(used: Any, within: tuple[type, ...]) -> bool:
    if not is_record_class(used):
        if isinstance(used, type) and issubclass(used, Enum | tuple):
            return True
        return isinstance(used, Enum) or any(used is each for each in _PURE)
    if any(getattr(used, hook, None) for hook in _HOOKS):
        return False
    return used in within or all(_is_steady(each, (*within, used)) for each in members(used))


def _used_by(function: FunctionType) -> list[Any]:
    """What each dotted name in it stands for; MISSING where that cannot be told."""
    code = function.__code__
    if code.co_argcount or any(isinstance(each, CodeType) for each in code.co_consts):
        return [MISSING]
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    used: list[Any] = []
    follows_name = False
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            builtin = getattr(builtins, step.argval, MISSING)
            used.append(function.__globals__.get(step.argval, builtin))
        elif step.opname == "LOAD_DEREF":
            used.append(cells[step.argval].cell_contents)
        elif step.opcode in dis.hasname:
            used.append(getattr(used.pop(), step.argval, MISSING) if follows_name else MISSING)
        else:
            follows_name &= step.opname == "EXTENDED_ARG"
            continue
        follows_name = True
    return used
