"""The fields of each kind of class that has some, in one form.

Each library is known by what it leaves on a class, so none is ever imported.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING
from types import MappingProxyType
from typing import Annotated, Any, NamedTuple

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.values.times import Duration


class Member(NamedTuple):
    """One field of a class, as its library declares it."""

    attribute: str
    name: str
    """Its name in a schema, by the library's own renaming."""
    keyword: str | None
    """What the constructor calls it, if it takes it."""
    default: Any = MISSING
    factory: Callable[..., Any] | None = None
    hint: Any = MISSING
    """Its type, where the class's annotations are not the last word."""
    options: Mapping[Any, Any] = MappingProxyType({})
    """The `metadata` of a dataclass's or an attrs class's field."""
    validator: object = None
    """Of an attrs class's field."""

    @property
    def required(self) -> bool:
        return self.default is MISSING and self.factory is None

    @property
    def can_be_unset(self) -> bool:
        """Whether its default is `msgspec.UNSET`, which is never written."""
        return type(self.default).__name__ == "UnsetType"


def is_record_class(cls: object) -> bool:
    return isinstance(cls, type) and any(hasattr(cls, sign) for sign in _LIBRARIES)


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields") and not issubclass(cls, Duration)


def is_typed_dict(cls: type) -> bool:
    return issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def members(cls: Any) -> list[Member]:
    """Those that belong to the event: not private state, nor what pydantic is told to exclude."""
    if is_typed_dict(cls):
        return [Member(key, key, key) for key in cls.__annotations__]
    if is_named_tuple(cls):
        return [Member(n, n, n, cls._field_defaults.get(n, MISSING)) for n in cls._fields]
    listed = next(read for sign, read in _LIBRARIES.items() if hasattr(cls, sign))
    return [each for each in listed(cls) if each.keyword or not each.attribute.startswith("_")]


def computed_members(cls: Any) -> Iterator[Member]:
    """pydantic's computed fields. An older message lacks them, so None is their default."""
    if hasattr(cls, "__pydantic_fields__"):
        for name, each in cls.__pydantic_decorators__.computed_fields.items():
            yield Member(name, each.info.alias or name, None, None, hint=each.info.return_type)


def _of_pydantic(cls: Any) -> Iterator[Member]:
    if hasattr(cls, "model_rebuild"):
        cls.model_rebuild(raise_errors=False)  # for classes that were defined after it
    for name, info in cls.__pydantic_fields__.items():
        if info.exclude:
            continue
        has_value = not info.is_required() and info.default_factory is None
        yield Member(
            name,
            info.serialization_alias or name,
            None
            if info.init is False and dataclasses.is_dataclass(cls)
            else _keyword(cls, name, info),
            info.default if has_value else MISSING,
            info.default_factory,
            Annotated[info.annotation, *info.metadata] if info.metadata else info.annotation,
        )


def _keyword(cls: Any, name: str, info: Any) -> str:
    """pydantic passes over any other, and takes the default."""
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
    if info.validation_alias is None or config.get("validate_by_alias") is False:
        return name
    choices = [*getattr(info.validation_alias, "choices", [info.validation_alias])]
    choices += [name] if config.get("validate_by_name") or config.get("populate_by_name") else []
    if keyword := next((each for each in choices if isinstance(each, str)), None):
        return keyword
    raise SchemaError(f"{cls.__name__}.{name}: with an AliasPath, it needs validate_by_name")


def _of_struct(cls: Any) -> Iterator[Member]:
    # msgspec.structs.fields would fail on an annotation that only a type checker can resolve.
    defaults = dict(zip(cls.__struct_fields__[::-1], cls.__struct_defaults__[::-1], strict=False))
    for attribute, name in zip(cls.__struct_fields__, cls.__struct_encode_fields__, strict=True):
        yield Member(attribute, name, attribute, *_default(defaults.get(attribute, MISSING)))


def _of_attrs(cls: Any) -> Iterator[Member]:
    for each in cls.__attrs_attrs__:
        hint = each.type if isinstance(each.type, type) else MISSING
        keyword = each.alias if each.init else None
        name = each.name.lstrip("_")
        default, factory = _default(each.default)
        yield Member(
            each.name, name, keyword, default, factory, hint, each.metadata, each.validator
        )


def _of_dataclass(cls: Any) -> Iterator[Member]:
    for each in dataclasses.fields(cls):
        factory = None if each.default_factory is MISSING else each.default_factory
        keyword = each.name if each.init else None
        yield Member(each.name, each.name, keyword, each.default, factory, options=each.metadata)


def _default(given: Any) -> tuple[Any, Callable[..., Any] | None]:
    """msgspec and attrs keep a factory, or the lack of a default, where the default would be."""
    kind = type(given).__name__
    if type(given).__module__.partition(".")[0] not in ("attr", "builtins", "msgspec"):
        return given, None
    if kind == "Factory":
        return MISSING, given.factory
    return MISSING if kind in ("NoDefaultType", "_Nothing") else given, None


# A pydantic dataclass is also a dataclass, so the order counts.
_LIBRARIES = {
    "__pydantic_fields__": _of_pydantic,
    "__struct_fields__": _of_struct,
    "__attrs_attrs__": _of_attrs,
    "__dataclass_fields__": _of_dataclass,
}
