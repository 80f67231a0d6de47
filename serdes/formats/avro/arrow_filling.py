"""Builds the compiled steps that read a match into Arrow's columns. `reading.py` is their model."""

from functools import cache

from wiretag.serdes.arrow.column_types import ColumnType
from wiretag.serdes.formats.avro import arrow_steps as steps, codec
from wiretag.serdes.formats.avro.arrow_steps import Step
from wiretag.serdes.formats.avro.logical_types import Logical
from wiretag.serdes.formats.avro.match import (
    FromUnion,
    IntoUnion,
    ItemsMatch,
    Match,
    Matcher,
    NoMatch,
    RecordMatch,
    is_parsed,
)
from wiretag.serdes.formats.avro.model import Collection, Enum, Fixed, Record, Type, Union
from wiretag.serdes.formats.avro.value_types import ValueTypes, scalar_type

_PLAIN_READ = Step()
_RANGES = {"int": (-(2**31), 2**31 - 1), "long": (-(2**63), 2**63 - 1)}
_PLAIN = {
    "null": steps.NullStep(),
    "boolean": steps.BooleanStep(),
    "int": steps.IntegerStep(*_RANGES["int"]),
    "long": steps.IntegerStep(*_RANGES["long"]),
    "float": steps.FloatStep(),
    "double": steps.DoubleStep(),
    "bytes": steps.BytesStep(False),
    "string": steps.BytesStep(True),
}


class Steps:
    """Builds one step for each match and column. `types` has described the reader."""

    def __init__(self, types: ValueTypes) -> None:
        self._types, self._matcher = types, Matcher()
        self._steps: dict[tuple[Match, ColumnType], Step] = {}
        self._skippers: dict[Type, Step] = {}
        # Like unions share a step, which keeps a wide record's steps in the processor's cache.
        self._union = cache(lambda *branches: steps.UnionStep(branches))

    def between(self, writer: Type, reader: Type, column: ColumnType) -> Step:
        return self._step(self._matcher.match(writer, reader), column)

    def _step(self, match: Match, column: ColumnType) -> Step:
        if (match, column) not in self._steps:
            self._steps[match, column] = self._new_step(match, column)
        return self._steps[match, column]

    def _new_step(self, match: Match, column: ColumnType) -> Step:
        if isinstance(match, NoMatch):
            return _PLAIN_READ
        if isinstance(match, RecordMatch):
            return self._record(match, column)
        if isinstance(match, ItemsMatch):
            *_, items = column.children.values()
            return _items(match.writer, match.item.writer, self._step(match.item, items))
        if isinstance(match, FromUnion):
            return self._union(*(self._step(each, column) for each in match.branches))
        if isinstance(match, IntoUnion):
            place = column.branches.get(self._types.of(match.branch.reader).branches[0])
            if place is None:
                return self._step(match.branch, column)
            child = list(column.children.values())[place]
            return steps.BranchStep(self._step(match.branch, child), place)
        return _leaf(match.writer, match.reader, column)

    def _record(self, match: RecordMatch, column: ColumnType) -> Step:
        places = {name: place for place, name in enumerate(column.children)}
        fields: list[tuple[Step, int]] = []
        for written in match.writer.fields:
            if shared := match.shared.get(written):
                name = shared.reader.name
                fields.append((self._step(shared.match, column.children[name]), places[name]))
            else:
                fields.append((self._skipper(written.type), -1))
        for added in match.added:
            if added.default is None:
                return _PLAIN_READ
            inner = self.between(added.type, added.type, column.children[added.name])
            fields.append((steps.DefaultStep(inner, added.default), places[added.name]))
        record = steps.RecordStep()
        record.define(fields, match.writer.zero_width_fields)
        return record

    def _skipper(self, kind: Type) -> Step:
        if kind not in self._skippers:
            self._skippers[kind] = self._new_skipper(kind)
        return self._skippers[kind]

    def _new_skipper(self, kind: Type) -> Step:
        if isinstance(kind, Record):
            record = self._skippers[kind] = steps.RecordStep()
            fields = [(self._skipper(each.type), -1) for each in kind.fields]
            record.define(fields, kind.zero_width_fields)
            return record
        if isinstance(kind, Collection):
            return _items(kind, kind.item, self._skipper(kind.item))
        if isinstance(kind, Union):
            return self._union(*map(self._skipper, kind.branches))
        if isinstance(kind, Enum):
            return steps.EnumStep(kind.symbols)
        if isinstance(kind, Fixed):
            return steps.BytesStep(False, kind.size)
        return _PLAIN["bytes" if kind.kind == "string" else kind.kind]


def _items(collection: Type, item: Type, step: Step) -> Step:
    if collection.kind == "map":
        return steps.ItemsStep(_PLAIN["string"], step, False)
    return steps.ItemsStep(None, step, item.zero_width)


def _leaf(writer: Type, reader: Type, column: ColumnType) -> Step:
    if isinstance(writer, Enum) and isinstance(reader, Enum):
        known = set(reader.symbols)
        return steps.EnumStep([s if s in known else reader.default for s in writer.symbols])
    if reader.logical:
        # A union's two decimals, say, share a column that is of neither's type.
        if is_parsed(writer, reader) or column.source != scalar_type(reader) or column.truncates:
            return _PLAIN_READ
        return _logical(writer, reader, reader.logical, column)
    if writer.kind in _RANGES and reader.kind in ("float", "double"):
        return steps.PromotedStep(*_RANGES[writer.kind], reader.kind == "float")
    if isinstance(reader, Fixed):
        return steps.BytesStep(False, reader.size)
    return _PLAIN[writer.kind if writer.kind in ("int", "float") else reader.kind]


def _logical(writer: Type, reader: Type, logical: Logical, column: ColumnType) -> Step:
    if logical.per_second:
        unit = codec.Unit(logical.name, logical.per_second)
        factors = _factors((writer.unit or logical).per_second, logical.per_second)
        return steps.IntegerStep(unit.lowest, unit.highest, *factors)
    size = reader.size if isinstance(reader, Fixed) else -1
    if logical.name == "uuid":
        return steps.TextUuidStep() if size < 0 else steps.BytesStep(False, size)
    if logical.name == "duration":
        return steps.DurationStep()
    written = writer.logical or logical
    shift = logical.scale - written.scale
    if column.kind != "fixed" or written.name != "decimal" or abs(shift) > 18:
        return _PLAIN_READ
    factors = 10 ** max(shift, 0), 10 ** max(-shift, 0)
    return steps.DecimalStep(size, logical.precision, written.precision, *factors)


def _factors(written_per_second: int, per_second: int) -> tuple[int, int]:
    return max(per_second // written_per_second, 1), max(written_per_second // per_second, 1)
