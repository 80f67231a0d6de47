from typing import Any

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.typed.layouts import Layout
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.outline import Outline

def flatten(
    value: object,
    outline: Outline,
    origins: Origins | None = None,
    records: list[tuple[dict[str, Any], Layout]] | None = None,
    *,
    as_held: bool = False,
) -> Any: ...

class Flattening(Writer):
    def __init__(self, inner: Writer, outline: Outline) -> None: ...
