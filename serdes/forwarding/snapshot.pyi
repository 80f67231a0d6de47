from typing import Any

DECLARED_NEW: object

def twin_of(text: str) -> str: ...

class Snapshot:
    root: Any
    held: dict[int, Any]
    sources: dict[int, Any]
    linked: list[Any]
    carried: dict[int, dict[Any, Any]] | None
    def __init__(
        self,
        root: object,
        marked: bool = True,
        every_key: bool = False,
        every_root_key: bool = False,
    ) -> None: ...
    def is_in_place(self, value: object) -> bool: ...
    def carry(self, old: object, new: object) -> None: ...
    def link(self, new: object, source: object) -> None: ...
    def source(self, value: object) -> Any: ...
