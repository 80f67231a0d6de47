from wiretag.serdes.codec.nodes import Reader, Writer

class ListReader(Reader):
    def __init__(self, compact: bool, code: int, item: Reader) -> None: ...

class SetReader(ListReader): ...

class ListWriter(Writer):
    def __init__(self, compact: bool, code: int, item: Writer) -> None: ...

class SetWriter(ListWriter): ...

class MapReader(Reader):
    def __init__(
        self, compact: bool, key_code: int, key: Reader, item_code: int, item: Reader
    ) -> None: ...

class EntriesReader(MapReader): ...

class MapWriter(Writer):
    def __init__(
        self,
        compact: bool,
        key_code: int,
        key: Writer,
        item_code: int,
        item: Writer,
        may_repeat: bool = True,
    ) -> None: ...

class EntriesWriter(MapWriter): ...

class FailingWriter(Writer):
    def __init__(self, reason: str) -> None: ...
