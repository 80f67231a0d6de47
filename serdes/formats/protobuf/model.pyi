from collections.abc import Iterable
from typing import Any, final

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor

from wiretag.serdes.formats.protobuf.well_known import Form

STAND_IN: str

@final
class Enum:
    name: str
    closed: bool
    numbers: dict[str, int]
    symbols: dict[int, str]
    def __init__(self, descriptor: EnumDescriptor) -> None: ...

@final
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
    def __init__(
        self,
        descriptor: FieldDescriptor,
        in_entry: bool,
        message: Message | None,
        enum: Enum | None,
    ) -> None: ...

@final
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
    def __init__(self, descriptor: Descriptor) -> None: ...

def messages_of(descriptors: Iterable[Descriptor]) -> dict[str, Message]: ...
def reachable(root: Message) -> list[Message]: ...
