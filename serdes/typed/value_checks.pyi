from collections.abc import Callable
from typing import Any, final

from wiretag.serdes.codec.nodes import Writer

@final
class ValueCheck:
    exact: tuple[type, ...]
    bases: tuple[type, ...]
    require: Callable[[Any], None] | None
    item: ValueCheck | None
    key: ValueCheck | None
    entry: ValueCheck | None
    has_map: bool
    records: list[tuple[type, list[tuple[str, str, ValueCheck]]]]

class CheckedWriter(Writer):
    def __init__(self, inner: Writer, expected: ValueCheck) -> None: ...
