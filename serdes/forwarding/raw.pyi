from typing import final

from wiretag.serdes.codec.nodes import Reader, Writer

@final
class Raw:
    data: bytes
    def __init__(self, data: bytes) -> None: ...

class RawReader(Reader):
    def __init__(self, skipper: Reader, lead: bytes = b"") -> None: ...

class OrRaw(Writer):
    def __init__(self, inner: Writer) -> None: ...
