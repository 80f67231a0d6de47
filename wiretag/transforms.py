"""Hooks that change a message's fields or its body: pass a `Transform` in `transforms=`."""

from wiretag.serdes.transforms.transform import Transform, TransformContext
from wiretag.serdes.values.value_type import RecordField, RecordType

__all__ = ["RecordField", "RecordType", "Transform", "TransformContext"]
