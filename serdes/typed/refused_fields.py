"""Puts another value in the field of a sample that a class's validator refused, at any depth."""

import re
from collections.abc import Callable
from random import Random
from typing import Any

from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.typed.shapes import Shape, records_within

_COMMON_TEXTS = ("user{}@example.com", "https://example.com/{}")


def refused_name(refusal: DecodeError) -> str:
    """The innermost field in its path."""
    return re.sub(r"\[[^]]*\]", "", refusal.path).rpartition(".")[2]


def field_examples(shape: Shape, name: str) -> list[Any]:
    """Those of each pydantic field that has this name or alias."""
    return [
        example
        for record in records_within(shape)
        for attribute, field in getattr(record.cls, "__pydantic_fields__", {}).items()
        if name in (attribute, field.alias, field.serialization_alias)
        for example in field.examples or ()
    ]


def with_field(value: Any, name: str, change: Callable[[Any], Any]) -> Any:
    """A copy, in which each field of that name is changed."""
    if isinstance(value, Branch):
        return Branch(value.branch, with_field(dict(value), name, change))
    if isinstance(value, list):
        return [with_field(each, name, change) for each in value]
    if isinstance(value, dict):
        return {
            key: change(each) if key == name else with_field(each, name, change)
            for key, each in value.items()
        }
    return value


def with_common_text(value: Any, refusal: DecodeError, random: Random) -> Any:
    """Many validators of a plain `str` ask for an email address or a URL."""
    form = random.choice(_COMMON_TEXTS)

    def change(old: Any) -> Any:
        return form.format(random.randrange(100)) if isinstance(old, str) else old

    return with_field(value, refused_name(refusal), change)
