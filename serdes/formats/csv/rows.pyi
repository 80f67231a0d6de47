from collections.abc import Iterable
from typing import final

from wiretag.serdes.formats.json_schema.encoding import Encoding

@final
class Column:
    def __init__(
        self, name: str, kind: str, nullable: bool, required: bool, default: object
    ) -> None: ...

@final
class Row(Encoding):
    def __init__(self, columns: Iterable[Column]) -> None: ...
