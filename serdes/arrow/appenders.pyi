from typing import final

from wiretag.serdes.arrow.column_types import ColumnType

@final
class Appender:
    def __init__(self, column_type: ColumnType) -> None: ...
