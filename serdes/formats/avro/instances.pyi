from collections.abc import Iterable
from typing import final

from wiretag.serdes.codec.nodes import Writer

@final
class AttributeWriter:
    def __init__(
        self, name: str, attribute: str | None, writer: Writer, default: bytes | None
    ) -> None: ...

class InstanceWriter(Writer):
    def __init__(self, cls: type, otherwise: Writer, zero_width_fields: int) -> None: ...
    def define(self, fields: Iterable[AttributeWriter]) -> None: ...

class InstanceUnionWriter(Writer):
    def __init__(self, known: dict[type, tuple[int, Writer]], otherwise: Writer) -> None: ...
