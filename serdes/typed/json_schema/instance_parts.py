"""Walks an instance, alone or beside the JSON that its library wrote for it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from wiretag.serdes.typed.class_fields import is_record_class, members

_LISTS = (list, tuple, set, frozenset, deque)
_SCALARS = {str, int, float, bool, type(None)}


class Names(NamedTuple):
    """The keys that one class's JSON can have."""

    attributes: dict[str, str]
    """By its key, the attribute of each field, excluded ones too."""
    computed: frozenset[str] = frozenset()
    aliases: frozenset[str] = frozenset()
    """Other keys that it reads a field from."""

    @property
    def written(self) -> set[str]:
        return self.attributes.keys() | self.computed


def _names_of(cls: Any) -> Names:
    if hasattr(cls, "__struct_fields__"):
        return Names({each.name: each.attribute for each in members(cls)})
    if not hasattr(cls, "__pydantic_fields__"):
        return Names({each.attribute: each.attribute for each in members(cls)})
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})

    def key(name: str, alias: str | None) -> str:
        return alias if alias and config.get("serialize_by_alias") else name

    attributes, read = {}, set()
    for name, info in cls.__pydantic_fields__.items():
        attributes[key(name, info.serialization_alias)] = name
        if config.get("validate_by_name") or config.get("populate_by_name"):
            read.add(name)
        choices = getattr(info.validation_alias, "choices", [info.validation_alias])
        aliases = {getattr(each, "path", [each])[0] for each in choices if each}
        read |= aliases
    computed = cls.__pydantic_decorators__.computed_fields.items()
    return Names(
        attributes,
        frozenset(key(name, each.info.alias) for name, each in computed),
        frozenset(read - attributes.keys()),
    )


names_of: Callable[[type], Names] = lru_cache(maxsize=1000)(_names_of)
is_record: Callable[[type], bool] = lru_cache(maxsize=1000)(is_record_class)


def parts_within(instance: Any) -> list[Any]:
    """It and all that it holds, but for the commonest scalars, in an order that is repeatable."""
    found, known = [instance], {id(instance)}
    for whole in found:
        inner: Iterable[Any] = ()
        if is_record(cls := type(whole)):
            inner = [getattr(whole, name, None) for name in names_of(cls).attributes.values()]
        elif isinstance(whole, _LISTS):
            inner = whole
        elif isinstance(whole, Mapping):
            inner = whole.values()
        for each in inner:
            if type(each) not in _SCALARS and id(each) not in known:
                known.add(id(each))
                found.append(each)
    return found


def beside(instance: Any, dumped: Any) -> Iterator[tuple[Any, Any]]:
    """Each list and dict of `dumped`, after the part of the instance that it was written from."""
    pending = [(instance, dumped)]
    for part, plain in pending:
        while getattr(type(part), "__pydantic_root_model__", False):
            part = part.root
        if isinstance(plain, dict | list) and (inner := _inner(part, plain)) is not None:
            yield part, plain
            pending += inner


def _inner(part: Any, plain: dict[str, Any] | list[Any]) -> Iterable[tuple[Any, Any]] | None:
    """None if a serializer made the one of the other."""
    if is_record(cls := type(part)):
        attributes = names_of(cls).attributes
        if isinstance(plain, list):  # An array-like Struct, whose tag comes first.
            start = getattr(getattr(cls, "__struct_config__", None), "tag", None) is not None
            plain = dict(zip(attributes, plain[start:], strict=False))
        return [(getattr(part, attributes[k], None), plain[k]) for k in plain if k in attributes]
    if isinstance(part, Mapping) and isinstance(plain, dict):
        if plain.keys() <= part.keys():
            return [(part[key], item) for key, item in plain.items()]
        part, plain = list(part.values()), list(plain.values())  # Its keys are not text.
    if isinstance(part, _LISTS) and isinstance(plain, list) and len(part) == len(plain):
        return zip(part, plain, strict=True)
    return None
