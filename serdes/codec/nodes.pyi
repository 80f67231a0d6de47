from collections.abc import Callable
from typing import Any

from wiretag.serdes.errors import DecodeError

class Reader:
    def decode(self, data: bytes, start: int = 0) -> Any: ...

class Writer:
    def encode(self, value: object, prefix: bytes = b"") -> bytes: ...

def read_index(data: bytes, start: int = 0) -> tuple[int, int]: ...

class Failing(Reader):
    def __init__(self, reason: str, path: str = "", kind: type[DecodeError] = ...) -> None: ...

class Converted(Reader):
    def __init__(self, inner: Reader, convert: Callable[[Any], Any]) -> None: ...

class Elsewhere(Reader):
    def __init__(self, inner: Reader, data: bytes) -> None: ...
