"""Makes one instance from its fields, so that the class's own checks run."""

import dataclasses
import inspect
import sys
from types import MemberDescriptorType
from typing import Any

from wiretag.serdes.errors import NOT_THE_MESSAGES, DecodeError
from wiretag.serdes.typed.builders import Calling, Filling, RecordBuilder
from wiretag.serdes.typed.shapes import ANY, NONE, Field, Record
from wiretag.serdes.values.value_type import RecordType

# From 3.13 a new instance keeps its attributes inline, and does not see a dict that it is given.
_CAN_ADOPT = sys.version_info < (3, 13)


class Maker:
    def __init__(self, record: Record) -> None:
        self.record = record

    def make(self, fields: dict[str, Any]) -> Any:
        given, set_later = {}, {}
        for name, field in self.record.fields.items():
            member = field.member
            if name not in fields and not (member.required and member.keyword):
                continue
            if name not in fields and is_needed(field):
                raise DecodeError(f"it is not set, and {self.record.cls.__name__} needs it", name)
            if member.keyword:
                given[member.keyword] = fields.get(name)
            else:
                set_later[member.attribute] = fields[name]
        try:
            made = self.record.cls(**given)
            for attribute, value in set_later.items():
                object.__setattr__(made, attribute, value)
        except Exception as error:
            refusal = self.refusal(error)
        else:
            return made
        raise refusal

    def refusal(self, error: Exception) -> DecodeError:
        """Without the error's text, which may quote the payload."""
        if isinstance(error, NOT_THE_MESSAGES):
            raise error
        refused = f"{self.record.cls.__name__} refused it with {type(error).__name__}"
        if not type(error).__module__.startswith("pydantic_core") or not hasattr(error, "errors"):
            return DecodeError(refused).caused_by(error)
        place = error.errors()[0]["loc"][:1]
        names = [n for n, f in self.record.fields.items() if (f.member.keyword,) == place]
        return DecodeError(refused, *names).caused_by(error)


def is_needed(field: Field) -> bool:
    """Whether there is nothing to stand for it when it is not set."""
    return field.member.required and NONE not in field.shape and ANY not in field.shape


def why_not_callable(record: Record) -> str | None:
    """As with an `InitVar` that has no default."""
    if hasattr(record.cls, "__pydantic_fields__"):
        return None  # Its signature leaves out aliases that are not identifiers.
    keywords = filter(None, (each.member.keyword for each in record.fields.values()))
    try:
        inspect.signature(record.cls).bind(**dict.fromkeys(keywords))
    except TypeError as error:
        return f"{record.cls.__name__} cannot be made from its fields: {error}"
    return None


def record_builder(record: Record, fields: RecordType) -> RecordBuilder:
    """The fastest node that gives what calling the class would."""
    cls: Any = record.cls
    members = [each.member for each in record.fields.values()]
    keywords = [each.keyword for each in members if each.keyword]
    if len(keywords) < len(members):
        return RecordBuilder(Maker(record))
    if not _init_only_assigns(cls, keywords):
        positional = len(cls.__match_args__) if hasattr(cls, "__struct_fields__") else 0
        return Calling(Maker(record), keywords[positional:])
    targets = [each if _is_slot(each := getattr(cls, name, None)) else name for name in keywords]
    exact = fields.closed and not fields.optional and fields.types.keys() == set(keywords)
    adopts = _CAN_ADOPT and exact and list(record.fields) == targets and cls.__dictoffset__ != 0
    has_post_init = "__post_init__" in cls.__init__.__code__.co_names
    return Filling(Maker(record), targets, adopts, has_post_init)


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
