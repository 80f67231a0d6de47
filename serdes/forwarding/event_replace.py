"""Implements `event.replace`: copies a dict, an instance or a Protobuf message, with changes."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

from wiretag.serdes.errors import EncodeError


def copy_with(part: Any, changes: dict[str, Any]) -> Any:
    cls = type(part)
    if isinstance(part, Mapping):
        return part | changes if isinstance(part, dict) else {**part, **changes}
    if hasattr(cls, "model_copy"):
        return _of_pydantic(part, changes)
    if hasattr(cls, "__struct_fields__"):
        return sys.modules["msgspec"].structs.replace(part, **changes)
    if hasattr(cls, "__attrs_attrs__"):
        return sys.modules["attr"].evolve(part, **changes)
    if hasattr(cls, "__dataclass_fields__"):
        return dataclasses.replace(part, **changes)
    if isinstance(part, tuple) and hasattr(cls, "_replace"):
        return cls._replace(part, **changes)
    if hasattr(cls, "MergeFrom"):
        return _of_protobuf(part, changes)
    raise EncodeError(f"event.replace takes a dict, an instance or a message, not {cls.__name__}")


def _of_pydantic(model: Any, changes: dict[str, Any]) -> Any:
    cls = type(model)
    unknown = changes.keys() - cls.model_fields.keys()
    if unknown and cls.model_config.get("extra") != "allow":  # model_copy would say nothing.
        raise TypeError(f"{cls.__name__} has no field {min(unknown)!r}")
    return model.model_copy(update=changes)


def _of_protobuf(message: Any, changes: dict[str, Any]) -> Any:
    copy = type(message)()
    copy.CopyFrom(message)
    for name in changes:
        copy.ClearField(name)
    copy.MergeFrom(type(message)(**changes))
    return copy
