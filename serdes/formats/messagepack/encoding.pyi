from wiretag.serdes.formats.json_schema.encoding import Encoding

class Packed(Encoding):
    def __init__(self) -> None: ...
