from collections.abc import Callable
from typing import final

from wiretag.serdes.codec.nodes import Reader

@final
class Transcoder:
    def __init__(self, plan: object) -> None: ...
    def body(self, written: bytes) -> tuple[bytes, bool] | None: ...

@final
class Translating(Reader):
    def __init__(
        self, transcoder: Transcoder, translate: Callable[[bytes], bytes], inner: Reader
    ) -> None: ...
