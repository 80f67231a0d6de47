from typing import final

from wiretag.serdes.arrow.columns import Filler
from wiretag.serdes.formats.protobuf.model import Message
from wiretag.serdes.formats.protobuf.transcoding import Transcoder

@final
class ProtobufFiller(Filler):
    def __init__(self, root: Message, transcoder: Transcoder | None) -> None: ...
