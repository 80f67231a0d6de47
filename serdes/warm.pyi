from typing import Any

from wiretag.serdes.codec.choice import Choice
from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.event import Event, Plan
from wiretag.serdes.rewrite.outlet import Outlet
from wiretag.serdes.subjects import Context

Data = bytes | bytearray | memoryview | None

class Route:
    def __init__(self, prefix: bytes, writer: Writer, name: str | None) -> None: ...

class WarmSerializer:
    _value_routes: tuple[dict[str | None, Route], ...]
    _key_routes: tuple[dict[str | None, Route], ...]
    _outlets: dict[tuple[Plan, str | None, bool], Outlet]
    def __init__(self, schemas: int, choice: Choice | None) -> None: ...
    def __call__(self, value: object, ctx: Context | None = None) -> bytes | None: ...
    def forward(self, event: Event, ctx: Context | None = None, /) -> bytes | None:
        """Write an `Event` with the changes to its value, and all that its reader could not see."""

class WarmDeserializer:
    _plans: dict[int | bytes, Plan]
    def __call__(self, data: Data, ctx: Context | None = None) -> Any: ...
    def read(self, data: Data, ctx: Context | None = None) -> Event: ...
