"""Reads the far side of a breaking change: with its own schema, then the user's function."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from wiretag.serdes.codec.nodes import Converted, Failing
from wiretag.serdes.errors import DecodeError, EncodeError, guarded
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.typed.outline import has_field, outline_of, undeclared
from wiretag.serdes.typed.writing import encoder_as_held


@dataclass(frozen=True)
class Upgrade:
    old: Schema
    function: Callable[[Any], Any]
    current: Schema | None
    """The schema that the function's result must fit, if it can be told."""
    binding: Binding | None = None
    """Builds the function's argument, if `old` was given as a class."""

    def resolve(self, writer: Schema) -> Resolution:
        for path in _gap(writer, self.old).unseen:
            if self.current is not None and has_field(outline_of(self.current), path):
                reason = "its upgrade would lose this field; give the writer's schema its own"
                return Resolution(Failing(reason, path))
        resolution = self.old.resolve(writer)
        reader = resolution.reader
        if self.binding is not None:
            reader = Converted(reader, self.binding.build)
        reader = Converted(reader, guarded(self.function, "its upgrade"))
        check = _not_none if self.current is None else _conforming(self.current)
        return replace(resolution, reader=Converted(reader, check))


class _Distance(NamedTuple):
    differs: bool
    breaks: int
    fields: int


def successor(old: Schema, schemas: Sequence[Schema]) -> Schema | None:
    """The only schema, or else the one with the same short name."""
    named = [each for each in schemas if _short_name(each) == _short_name(old)]
    able = schemas if len(schemas) == 1 else named
    return able[0] if len(able) == 1 else None


def nearest(writer: Schema, reader: Schema | None, upgrades: Iterable[Upgrade]) -> Upgrade | None:
    """The upgrade whose schema is nearer to the writer's than the reader's is, if there is one."""
    able = [each for each in upgrades if each.old.reads(writer)]
    best = min(able, key=lambda each: _distance(writer, each.old), default=None)
    if best is None or reader is None or best.old == writer:
        return best
    return best if reader != writer and _predates_break(writer, best.old, reader) else None


def _gap(writer: Schema, reader: Schema) -> Resolution:
    """By the declared fields where messages name their own, since an open object takes any."""
    resolution = reader.resolve(writer)
    if not writer.self_describing:
        return resolution
    written, read = outline_of(writer), outline_of(reader)
    return replace(
        resolution, unseen=undeclared(written, read), defaulted=undeclared(read, written)
    )


def _distance(writer: Schema, reader: Schema) -> _Distance:
    gap = _gap(writer, reader)
    breaks = sum(each.rule.breaking for each in reader.mismatches(writer))
    return _Distance(reader != writer, breaks, len(gap.unseen) + len(gap.defaulted))


def _predates_break(writer: Schema, old: Schema, reader: Schema) -> bool:
    to_old, to_new = _distance(writer, old), _distance(writer, reader)
    if to_old.breaks != to_new.breaks:
        return to_old < to_new
    as_old, as_new = _gap(writer, old), _gap(writer, reader)
    if set(as_new.unseen) < set(as_old.unseen):
        return False  # It has nothing that the break took away, and something that came since.
    # A field of `old` would be passed over, and the reader's default given in its place.
    replaced = set(as_new.unseen) - set(as_old.unseen) and as_new.defaulted
    return to_old < to_new or bool(replaced and not as_old.defaulted)


def _not_none(value: Any) -> Any:
    if value is None:
        raise DecodeError("its upgrade returned None, which would pass for a tombstone")
    return value


def _conforming(schema: Schema) -> Callable[[Any], Any]:
    """Checks a value and fills its defaults, so that handlers cannot tell that it was upgraded."""
    encode, decode = encoder_as_held(schema), schema.resolve(schema).reader.decode

    def conform(value: Any) -> Any:
        try:
            return decode(encode(value))
        except EncodeError as error:
            reason = f"its upgrade's result does not fit {schema.described}: {error.reason}"
            raise DecodeError(reason, error.path) from error

    return conform


def _short_name(schema: Schema) -> str:
    return (schema.name or "").rpartition(".")[2]
