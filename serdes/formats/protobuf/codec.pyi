from wiretag.serdes.codec.nodes import Reader, Writer
from wiretag.serdes.formats.protobuf.model import Message

UNKNOWN: str

class DictReader(Reader):
    def __init__(self, root: Message, for_rewrite: bool = False) -> None: ...

class DictWriter(Writer):
    def __init__(self, root: Message) -> None: ...

class ClassReader(Reader):
    def __init__(self, root: Message, cls: type) -> None: ...

class ClassWriter(Writer):
    def __init__(self, root: Message, cls: type, with_unknown: bool = False) -> None: ...

def unknown_depth(message: Message, data: bytes, start: int = 0) -> int: ...
