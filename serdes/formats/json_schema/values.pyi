from collections.abc import Collection, Container, Iterable
from enum import IntEnum
from typing import Any, TypeVar, final, type_check_only

from wiretag.serdes.errors import EncodeError, ValueFault

_F = TypeVar("_F", bound=ValueFault)

class Place:
    takes_text: bool
    takes_bytes: bool
    takes_numbers: bool
    only_whole: bool
    is_union: bool
    expected: str
    parts: dict[str | int | None, Place]
    names: Collection[str] | None
    declared: Collection[str]
    prefix: int
    def at(self, key: str | int) -> Place: ...
    @type_check_only  # The subclass defines it.
    def meant_by(self, value: dict[str, Any]) -> Place: ...

class Floats(IntEnum):
    GIVEN = 0
    ROUNDED = 1
    CHECKED = 2
    WITH_DIGITS = 3

@final
class Values:
    def __init__(self, binary: bool, declares_bytes: bool, floats: Floats) -> None: ...

def at_key(fault: _F, key: object, declared: Container[object] = ()) -> _F: ...
def no_such_property(value: dict[str, Any], name: str, known: Iterable[str]) -> EncodeError: ...
def as_json(value: Any) -> Any: ...
def as_literal(number: Any) -> Any: ...
def require_few_digits(amount: object) -> None: ...
