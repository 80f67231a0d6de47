from wiretag.serdes.codec.nodes import Reader
from wiretag.serdes.formats.protobuf.model import Message

UNKNOWN: str

class DictReader(Reader):
    def __init__(self, root: Message, for_rewrite: bool = False) -> None: ...
