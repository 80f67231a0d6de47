from collections.abc import Iterable
from typing import final

from wiretag.serdes.codec.choice import Choice
from wiretag.serdes.codec.nodes import Reader, Writer

@final
class FieldReader:
    def __init__(self, name: str, reader: Reader, kept: bool) -> None: ...

class RecordReader(Reader):
    def define(
        self, fields: Iterable[FieldReader], template: dict[str, object], zero_width_fields: int
    ) -> None: ...

@final
class FieldWriter:
    def __init__(self, name: str, writer: Writer, default: bytes | None) -> None: ...

class RecordWriter(Writer):
    def define(self, name: str, fields: Iterable[FieldWriter], zero_width_fields: int) -> None: ...

class ArrayReader(Reader):
    def __init__(self, item: Reader, zero_width: bool) -> None: ...

class ArrayWriter(Writer):
    def __init__(self, item: Writer, zero_width: bool) -> None: ...

class MapReader(Reader):
    def __init__(self, item: Reader) -> None: ...

class MapWriter(Writer):
    def __init__(self, item: Writer) -> None: ...

class UnionReader(Reader):
    def __init__(self, branches: Iterable[Reader]) -> None: ...

class OptionalReader(Reader):
    def __init__(self, present: Reader, null_index: int) -> None: ...

class UnionWriter(Choice): ...
class OptionalWriter(UnionWriter): ...
