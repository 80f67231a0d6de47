"""The descriptor pools in which the engine looks up the types of messages."""

from typing import Any

from google.protobuf import any_pb2, duration_pb2, struct_pb2, timestamp_pb2, wrappers_pb2
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

DECIMAL = "wiretag.cel.Decimal"
"""A decimal in an expression. Its `text` is in a normal form, so that `==` compares numbers."""
CONFLUENTS_DECIMAL = "confluent.type.Decimal"

_WELL_KNOWN = any_pb2, duration_pb2, struct_pb2, timestamp_pb2, wrappers_pb2
_OURS = FileDescriptorProto(name="wiretag/cel.proto", package="wiretag.cel", syntax="proto3")
_OURS.message_type.add(name="Decimal").field.add(
    name="text", number=1, type=FieldDescriptorProto.TYPE_STRING
)
FILE_NAMES = [*(each.DESCRIPTOR.name for each in _WELL_KNOWN), _OURS.name]


def new_pool(*files: Any) -> DescriptorPool:
    """With these file descriptors and their imports, and the files of `FILE_NAMES`."""
    pool, added = DescriptorPool(), set[str]()

    def add(file: Any) -> None:
        if file.name not in added:
            added.add(file.name)
            for each in file.dependencies:
                add(each)
            pool.AddSerializedFile(file.serialized_pb)

    for file in (*files, *(each.DESCRIPTOR for each in _WELL_KNOWN)):
        add(file)
    pool.AddSerializedFile(_OURS.SerializeToString())
    return pool


POOL = new_pool()
DecimalMessage: Any = GetMessageClass(POOL.FindMessageTypeByName(DECIMAL))
