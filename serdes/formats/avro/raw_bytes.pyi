from wiretag.serdes.codec.nodes import Reader, Writer

class UnsizedReader(Reader):
    def __init__(self, inner: Reader) -> None: ...

class UnsizedWriter(Writer):
    def __init__(self, inner: Writer) -> None: ...
