from collections.abc import Callable, Iterable
from typing import final

@final
class Screen:
    def define(
        self,
        *,
        kinds: Iterable[str],
        listed: tuple[bytes, ...] | None,
        low: float,
        high: float,
        least: int,
        most: int,
        members: Iterable[tuple[bytes, Screen, bool]],
        inner: Screen,
        accepts: Callable[[bytes], bool] | None,
        otherwise: Screen | None,
    ) -> None: ...
    def passes(self, body: bytes) -> bool: ...
