"""Chooses the builder for a class: it calls the class, or fills in a plain dataclass directly."""

import dataclasses
import inspect
import sys
from types import MemberDescriptorType
from typing import Any

from wiretag.serdes.typed.builders import Calling, Filling, RecordBuilder
from wiretag.serdes.typed.constructors import Constructor
from wiretag.serdes.typed.shapes import ClassShape
from wiretag.serdes.values.value_type import RecordType

# From 3.13 a new instance keeps its attributes inline, and does not see a dict that it is given.
_CAN_ADOPT = sys.version_info < (3, 13)


def record_builder(record: ClassShape, fields: RecordType) -> RecordBuilder:
    """The fastest node that gives what calling the class would."""
    cls: Any = record.cls
    members = [each.member for each in record.fields.values()]
    keywords = [each.keyword for each in members if each.keyword]
    if len(keywords) < len(members):
        return RecordBuilder(Constructor(record))
    if not _init_only_assigns(cls, keywords):
        positional = len(cls.__match_args__) if hasattr(cls, "__struct_fields__") else 0
        return Calling(Constructor(record), keywords[positional:])
    targets = [each if _is_slot(each := getattr(cls, name, None)) else name for name in keywords]
    exact = fields.closed and not fields.optional and fields.types.keys() == set(keywords)
    adopts = _CAN_ADOPT and exact and list(record.fields) == targets and cls.__dictoffset__ != 0
    has_post_init = "__post_init__" in cls.__init__.__code__.co_names
    return Filling(Constructor(record), targets, adopts, has_post_init)


def _init_only_assigns(cls: Any, names: list[str]) -> bool:
    """Whether it is a dataclass that has left all of its construction to `dataclasses`."""
    owner = next(each for each in cls.__mro__ if "__init__" in vars(each))
    code = getattr(owner.__init__, "__code__", None)
    attributes = [inspect.getattr_static(cls, name, None) for name in names]
    return (
        code is not None
        and code.co_filename == "<string>"
        and "__dataclass_fields__" in vars(owner)
        and sorted(code.co_varnames[1:]) == sorted(names)
        and type(cls).__call__ is type.__call__
        and cls.__new__ is object.__new__
        and (owner.__dataclass_params__.frozen or cls.__setattr__ is object.__setattr__)
        and all(_is_slot(each) for each in attributes if inspect.isdatadescriptor(each))
        and len(dataclasses.fields(owner)) == len(names)
        and not inspect.isabstract(cls)
    )


def _is_slot(attribute: object) -> bool:
    return isinstance(attribute, MemberDescriptorType)
