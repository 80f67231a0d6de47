"""Makes one instance from its fields, so that the class's own checks run."""

import inspect
from typing import Any

from wiretag.serdes.errors import ENVIRONMENT_ERRORS, DecodeError
from wiretag.serdes.typed.class_fields import is_named_tuple, is_typed_dict
from wiretag.serdes.typed.shapes import ANY, NONE, ClassField, ClassShape, options_within


class Constructor:
    """Calls a class with a dict's fields, and turns what it raises into a `DecodeError`."""

    def __init__(self, record: ClassShape) -> None:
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

    def copied_fields(self) -> tuple[tuple[str, str], ...]:
        """The name and attribute of each in which pydantic copies a TypedDict or a NamedTuple."""
        fields = self.record.fields if hasattr(self.record.cls, "__pydantic_fields__") else {}
        return tuple(
            (name, field.member.attribute)
            for name, field in fields.items()
            if any(
                is_typed_dict(o.cls) or is_named_tuple(o.cls) for o in options_within(field.shape)
            )
        )

    def refusal(self, error: Exception) -> DecodeError:
        """Without the error's text, which may quote the payload."""
        if isinstance(error, ENVIRONMENT_ERRORS):
            raise error
        refused = f"{self.record.cls.__name__} refused it with {type(error).__name__}"
        if not type(error).__module__.startswith("pydantic_core") or not hasattr(error, "errors"):
            return DecodeError(refused).caused_by(error)
        place = error.errors()[0]["loc"][:1]
        names = [n for n, f in self.record.fields.items() if (f.member.keyword,) == place]
        return DecodeError(refused, *names).caused_by(error)


def is_needed(field: ClassField) -> bool:
    """Whether there is nothing to stand for it when it is not set."""
    return field.member.required and NONE not in field.shape and ANY not in field.shape


def why_not_callable(record: ClassShape) -> str | None:
    """As with an `InitVar` that has no default."""
    if hasattr(record.cls, "__pydantic_fields__") or is_typed_dict(record.cls):
        return None  # A signature leaves out names that are not identifiers.
    keywords = filter(None, (each.member.keyword for each in record.fields.values()))
    try:
        inspect.signature(record.cls).bind(**dict.fromkeys(keywords))
    except TypeError as error:
        return f"{record.cls.__name__} cannot be made from its fields: {error}"
    return None
