from typing import Any

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.typed.field_mapping import Flattened
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.values.value_type import ValueType

def flatten(
    value: object,
    value_type: ValueType,
    origins: Origins | None = None,
    records: list[Flattened] | None = None,
    *,
    as_held: bool = False,
) -> Any: ...

class Flattening(Writer):
    def __init__(self, inner: Writer, value_type: ValueType) -> None: ...
