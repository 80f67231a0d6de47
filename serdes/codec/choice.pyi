from collections.abc import Iterable
from typing import Any

from wiretag.serdes.codec.nodes import Writer

class Choice(Writer):
    def __init__(
        self,
        branches: Iterable[Writer],
        names: Iterable[str],
        aliases: Iterable[tuple[str, int]] = (),
    ) -> None: ...
    def choose(self, value: object) -> tuple[int, Any]: ...
