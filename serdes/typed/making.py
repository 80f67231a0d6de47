"""Makes one instance from its fields, so that the class's own checks run."""

import inspect
from dataclasses import is_dataclass
from types import MemberDescriptorType
from typing import Any

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.typed.builders import Calling, Filling, RecordBuilder
from wiretag.serdes.typed.outline import Fields
from wiretag.serdes.typed.shapes import ANY, NONE, Field, Record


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
            raise self.refusal(error) from error
        return made

    def refusal(self, error: Exception) -> DecodeError:
        """Without the error's text, which may quote the payload."""
        if isinstance(error, MemoryError):
            raise error
        refused = f"{self.record.cls.__name__} refused it with {type(error).__name__}"
        if not type(error).__module__.startswith("pydantic_core") or not hasattr(error, "errors"):
            return DecodeError(refused)
        place = error.errors()[0]["loc"][:1]
        names = [n for n, f in self.record.fields.items() if (f.member.keyword,) == place]
        return DecodeError(refused, *names)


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


def record_builder(record: Record, fields: Fields) -> RecordBuilder:
    """The fastest node that gives what calling the class would."""
    cls: Any = record.cls
    members = [each.member for each in record.fields.values()]
    keywords = [each.keyword for each in members if each.keyword]
    if len(keywords) < len(members):
        return RecordBuilder(Maker(record))
    if not _init_only_assigns(cls, keywords):
        positional = len(cls.__match_args__) if hasattr(cls, "__struct_fields__") else 0
        return Calling(Maker(record), keywords[positional:])
    exact = fields.closed and not fields.optional and fields.outlines.keys() == set(keywords)
    adopts = (
        exact
        and list(record.fields) == keywords
        and bool(cls.__dictoffset__)
        and not any(isinstance(getattr(cls, name, None), MemberDescriptorType) for name in keywords)
    )
    return Filling(Maker(record), adopts, "__post_init__" in cls.__init__.__code__.co_names)


def _init_only_assigns(cls: Any, names: list[str]) -> bool:
    """Whether it is a dataclass that has left all of its construction to `dataclasses`."""
    if not is_dataclass(cls) or inspect.isabstract(cls) or type(cls).__call__ is not type.__call__:
        return False
    maker: Any = next(each for each in inspect.getmro(cls) if "__init__" in vars(each))  # type: ignore[arg-type]
    code = getattr(maker.__init__, "__code__", None)
    return (
        code is not None
        and code.co_filename == "<string>"
        and list(vars(maker).get("__dataclass_fields__", ())) == names
        and maker.__dataclass_fields__ is cls.__dataclass_fields__
        and cls.__new__ is object.__new__
        and (maker.__dataclass_params__.frozen or cls.__setattr__ is object.__setattr__)
        and not any(_intercepts(inspect.getattr_static(cls, name, None)) for name in names)
    )


def _intercepts(attribute: object) -> bool:
    return inspect.isdatadescriptor(attribute) and not isinstance(attribute, MemberDescriptorType)
