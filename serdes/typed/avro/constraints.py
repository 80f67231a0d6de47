"""Lists a class's constraints by their place in its Avro schema."""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum, Flag
from functools import partial
from typing import Any

from wiretag.serdes.formats.avro import model
from wiretag.serdes.formats.avro.value_types import scalar_type
from wiretag.serdes.typed.avro.deriving import has_enum_form, records_by_name
from wiretag.serdes.typed.constraints import LENGTHS, UNCONSTRAINED, Condition, Constraint, operands
from wiretag.serdes.typed.scalars import plain_scalar
from wiretag.serdes.typed.shapes import (
    DictShape,
    EnumShape,
    ListShape,
    ScalarShape,
    Shape,
    ShapeOption,
    TupleShape,
)
from wiretag.serdes.typed.text_types import example_texts, is_text_type
from wiretag.serdes.values.value_type import TEXT

Constraints = Mapping[str, Constraint]
"""By place and class, such as `shop.Order.tags[] str`. History files hold these keys."""

KEYS = "{key}"
_MEMBERS = " members"
STEPS = {"array": "[]", "map": "{}"}


def constraints_of(shape: Shape, *, for_samples: bool = False) -> Constraints:
    """Those `for_samples` are narrower than the class, so they are never compared or recorded."""
    found: dict[str, Constraint] = {}
    for name, record in records_by_name(shape).items():
        config = getattr(record.cls, "model_config", {})
        narrowed = partial(_for_samples, config) if for_samples else _as_declared
        for field in record.fields.values():
            for key, constraint in _within(field.shape, f"{name}.{field.name}", narrowed):
                found[key] = tuple(dict.fromkeys(found.get(key, ()) + constraint))
    return {key: each for key, each in found.items() if all(each)}


def constraint_at(constraints: Constraints, place: str, kind: model.Type) -> Constraint:
    if isinstance(kind, model.Record | model.Union | model.Enum):
        return UNCONSTRAINED
    name = kind.kind if isinstance(kind, model.Collection) else scalar_type(kind).read_as.__name__
    return constraints.get(f"{place} {name}", UNCONSTRAINED)


def flag_members_at(constraints: Constraints, place: str) -> dict[str, int]:
    """The value of each member, if a Flag is there."""
    listed = operands(constraints.get(place + _MEMBERS, UNCONSTRAINED), "one_of")
    return {name: value for members in listed for name, value in members}


def _within(
    shape: Shape, place: str, narrowed: Callable[[ShapeOption], ShapeOption]
) -> Iterator[tuple[str, Constraint]]:
    for option in map(narrowed, shape):
        match option:
            case ScalarShape(cls=cls) if issubclass(cls, Flag):
                members = sorted((name, each.value) for name, each in cls.__members__.items())
                yield place + _MEMBERS, _only(Condition("one_of", tuple(members)))
            case ScalarShape():
                yield f"{place} {option.cls.__name__}", option.constraint
            case EnumShape() if not has_enum_form(option):
                yield f"{place} {option.cls.__name__}", _only(Condition("one_of", option.values))
            case ListShape():
                yield f"{place} array", option.constraint
                yield from _within(option.item, place + STEPS["array"], narrowed)
            case TupleShape(parts=parts):
                length = len(parts)
                yield f"{place} array", _only(*(Condition(n, length) for n in LENGTHS))
                yield from _within(sum(parts, ()), place + STEPS["array"], narrowed)
            case DictShape():
                yield f"{place} map", option.constraint
                yield from ((f"{place}{KEYS} str", _of_key(narrowed(each))) for each in option.key)
                yield from _within(option.item, place + STEPS["map"], narrowed)


def _as_declared(option: ShapeOption) -> ShapeOption:
    return option


def _for_samples(config: Mapping[str, Any], option: ShapeOption) -> ShapeOption:
    """The plain type, held to values that chance would not find. `config` is pydantic's."""
    if not isinstance(option, ScalarShape):
        return option
    cls: Any = option.cls
    if issubclass(cls, Flag):
        bits = [each.value for each in cls][:8]
        return ScalarShape(int, (), _only(Condition("one_of", (0, *bits, sum(bits)))))
    if option.is_email:
        added = [Condition("one_of", _emails(option.constraint))]
    elif is_text_type(cls):
        added = [Condition("one_of", tuple(example_texts(cls)))]
    elif cls is str:
        # A field's own bound replaces the model's.
        unset = [name for name in LENGTHS if not operands(option.constraint, name)]
        added = [Condition(n, config[f"str_{n}"]) for n in unset if config.get(f"str_{n}")]
    else:
        return option
    return ScalarShape(str, (), tuple((*each, *added) for each in option.constraint))


def _emails(constraint: Constraint) -> tuple[str, ...]:
    least = max(operands(constraint, "min_length"), default=0)
    return tuple(f"u{n}@example.com".rjust(least, "u") for n in range(100))


def _of_key(option: ShapeOption) -> Constraint:
    if isinstance(option, EnumShape):
        return _only(Condition("one_of", tuple(map(_key_text, option.values))))
    if isinstance(option, ScalarShape) and (option.cls is str or is_text_type(option.cls)):
        return option.constraint
    return _only(Condition("text_of", option.cls.__name__))


def _key_text(symbol: Any) -> Any:
    return plain_scalar(symbol, TEXT) if isinstance(symbol, Enum) else symbol


def _only(*conditions: Condition) -> Constraint:
    return (conditions,)
