from collections.abc import Callable
from typing import Any

class Encoding:
    binary: bool
    dumps: Callable[[Any], bytes]
    loads: Callable[[bytes], Any]
    loads_exactly: Callable[[bytes], Any]

class Json(Encoding):
    def __init__(self) -> None: ...

def exactly(text: str) -> Any: ...
