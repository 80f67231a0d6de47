from collections.abc import Iterable
from typing import Any

from google.protobuf.descriptor import Descriptor

from wiretag.serdes.formats.protobuf.well_known import Form

class Enum:
    name: str
    closed: bool
    numbers: dict[str, int]
    symbols: dict[int, str]

class Field:
    name: str
    type_name: str
    oneof: str | None
    number: int
    kind: int
    wire_type: int
    repeated: bool
    packed: bool
    required: bool
    implicit: bool
    numeric: bool
    is_map: bool
    has_default: bool
    default: Any
    absent: Any
    signature: object
    form: Form | None
    message: Message | None
    enum: Enum | None

class Message:
    name: str
    descriptor: Descriptor
    is_entry: bool
    fields: tuple[Field, ...]
    required: tuple[Field, ...]
    repeated: tuple[Field, ...]
    parts: tuple[tuple[str, Message], ...]
    by_name: dict[str, Field]
    by_number: dict[int, Field]

def messages_of(descriptors: Iterable[Descriptor]) -> dict[str, Message]: ...
def reachable(root: Message) -> list[Message]: ...
