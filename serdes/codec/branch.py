"""Values that remember which branch of a union they are."""

from collections.abc import Mapping
from typing import Any


class Branch(dict[str, Any]):
    """What a union gives where its keys alone would not say which branch was written."""

    __slots__ = ("branch",)

    def __init__(self, branch: str, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        self.branch = branch

    def copy(self) -> "Branch":
        return Branch(self.branch, self)

    def __or__(self, changes: Any) -> Any:
        return Branch(self.branch, {**self, **changes})

    def __repr__(self) -> str:
        return f"Branch({self.branch!r}, {super().__repr__()})"


class Symbol(str):
    """What a union gives for a symbol that more than one of its enums has."""

    branch: str

    def __new__(cls, branch: str, symbol: str) -> "Symbol":
        made = super().__new__(cls, symbol)
        made.branch = branch
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Symbol, (self.branch, str(self))
