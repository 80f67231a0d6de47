"""Reads a body as the value that a condition is about."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from wiretag.serdes.rules.cel.descriptors import POOL, new_pool
from wiretag.serdes.rules.cel.values import CannotEvaluate
from wiretag.serdes.schema import Schema

if TYPE_CHECKING:
    from wiretag.serdes.formats.json_schema import JsonSchema
    from wiretag.serdes.formats.protobuf import Protobuf


def pool_and_reader(schema: Schema) -> tuple[Any, Callable[[bytes], Any]]:
    """The pool has the types of the messages that the reader gives.

    Protobuf stays a message, since CEL has its own rules for its unset fields and enums.
    """
    if schema.self_describing:
        return POOL, cast("JsonSchema", schema).as_written().decode
    decode = schema.resolve(schema).reader.decode
    if schema.schema_type != "PROTOBUF":
        return POOL, decode
    descriptor = cast("Protobuf", schema).descriptor
    pool = new_pool(descriptor.file)
    parse = GetMessageClass(pool.FindMessageTypeByName(descriptor.full_name)).FromString

    def read(body: bytes) -> Any:
        try:
            return parse(body)
        except DecodeError:
            pass
        decode(body)  # If the body is damaged, this says where.
        raise CannotEvaluate("the Protobuf runtime cannot parse the message")

    return pool, read


def enum_constants(schema: Schema) -> list[str]:
    """Such as `shop.State.SENT`. Only Protobuf has them."""
    if schema.schema_type != "PROTOBUF":
        return []
    messages, enums = [cast("Protobuf", schema).descriptor], set()
    for field in (field for message in messages for field in message.fields):
        if field.enum_type:
            enums.add(field.enum_type)
        elif field.message_type and field.message_type not in messages:
            messages.append(field.message_type)
    return [f"{enum.full_name}.{value.name}" for enum in enums for value in enum.values]
