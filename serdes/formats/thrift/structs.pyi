from collections.abc import Iterable
from typing import final

from wiretag.serdes.codec.nodes import Reader, Writer

@final
class FieldReader:
    def __init__(self, id: int, code: int, name: str, reader: Reader, kept: bool) -> None: ...

@final
class Awaited:
    def __init__(self, id: int, name: str, reader: Reader) -> None: ...

@final
class StructReader(Reader):
    def __init__(self, compact: bool, is_union: bool) -> None: ...
    def define(
        self,
        fields: Iterable[FieldReader],
        template: dict[str, object],
        awaited: Iterable[Awaited] = (),
    ) -> None: ...

@final
class FieldWriter:
    def __init__(
        self, id: int, code: int, name: str, writer: Writer, required: bool, default: object
    ) -> None: ...

@final
class StructWriter(Writer):
    def __init__(self, compact: bool, is_union: bool, name: str) -> None: ...
    def define(self, fields: Iterable[FieldWriter]) -> None: ...
