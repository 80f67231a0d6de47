from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.formats.protobuf.model import Message

class DictWriter(Writer):
    def __init__(self, root: Message) -> None: ...
