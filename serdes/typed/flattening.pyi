from typing import Any

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.typed.layouts import Flattened
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.outline import Outline

def flatten(
    value: object,
    outline: Outline,
    origins: Origins | None = None,
    records: list[Flattened] | None = None,
    *,
    as_held: bool = False,
) -> Any: ...

class Flattening(Writer):
    def __init__(self, inner: Writer, outline: Outline) -> None: ...
