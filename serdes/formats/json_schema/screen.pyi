from collections.abc import Callable, Iterable
from typing import Any, final

from wiretag.serdes.codec.nodes import Writer

@final
class Screen:
    def define(
        self,
        kinds: Iterable[str],
        otherwise: Screen | None,
        *,
        listed: tuple[bytes, ...] | None = None,
        low: float = ...,
        high: float = ...,
        least: int = 0,
        most: int = -1,
        shape: bytes | None = None,
        members: Iterable[tuple[bytes, Screen, bool]] = (),
        inner: Screen | None = None,
        accepts: Callable[[bytes], bool] | None = None,
    ) -> None: ...
    def passes(self, body: bytes) -> bool: ...

class ScreenedWriter(Writer):
    def __init__(
        self, screen: Screen, dump: Callable[[Any], bytes], check: Callable[[bytes], object]
    ) -> None: ...

def may_hold_long_decimal(body: bytes) -> bool: ...
