from collections.abc import Iterable
from typing import Any, final

from wiretag.serdes.typed.constructors import Constructor
from wiretag.serdes.typed.origins import Origins

class Builder:
    def build(self, value: Any, origins: Origins | None) -> Any: ...

class ByClass(Builder):
    def __init__(self, builders: dict[type, Builder | None], expected: str) -> None: ...

class Lookup(Builder):
    def __init__(self, known: dict[Any, Any], otherwise: Builder | None) -> None: ...

class ItemsBuilder(Builder):
    def __init__(self, cls: type, item: Builder | None) -> None: ...

class EntriesBuilder(Builder):
    def __init__(self, key: Builder | None, item: Builder | None) -> None: ...

@final
class FieldBuilder:
    def __init__(self, name: str, builder: Builder | None, may_be_unset: bool) -> None: ...

class RecordBuilder(Builder):
    def __init__(self, maker: Constructor) -> None: ...
    def define(self, parts: Iterable[FieldBuilder]) -> None: ...

class Calling(RecordBuilder):
    def __init__(self, maker: Constructor, keywords: Iterable[str]) -> None: ...

class Filling(RecordBuilder):
    def __init__(
        self, maker: Constructor, targets: Iterable[object], adopts: bool, has_post_init: bool
    ) -> None: ...
