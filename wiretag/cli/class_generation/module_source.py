"""Writes a module with a class for each record and enum, and an alias for each fixed."""

import datetime as dt
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from uuid import UUID

from rich.cells import cell_len

from wiretag.cli.class_generation import names
from wiretag.cli.class_generation.connect_types import asked_for, is_timedelta
from wiretag.cli.class_generation.literals import INDENT, WIDTH, docstring, quoted
from wiretag.serdes.errors import DecodeError, SchemaError
from wiretag.serdes.formats.avro import Avro, Duration
from wiretag.serdes.formats.avro.match import Matcher
from wiretag.serdes.formats.avro.model import (
    Collection,
    Enum,
    Field,
    Fixed,
    Named,
    Record,
    Type,
    Union,
)
from wiretag.serdes.formats.avro.reading import Readers
from wiretag.serdes.formats.avro.value_types import scalar_type

_MARKED = {"int": "Int32", "float": "Float32"}
_IMPLIED = ("date", "time-micros", "timestamp-micros", "uuid", "duration")
# Long names, and text in other scripts, are the schema's own.
_NOQA = "# ruff: noqa: E501, RUF001, RUF002, RUF100"


def module_for(schema: Avro) -> str:
    if not schema._named:
        raise SchemaError("the schema has no record, enum or fixed to make a class of")
    return _Module(schema).source()


def _fits(line: str) -> bool:
    return cell_len(line) <= WIDTH


class _Module:
    def __init__(self, schema: Avro) -> None:
        self._types = list(schema._named.values())
        self._classes = names.class_names(self._types)
        self._has_namespaces = any("." in each.name for each in self._types)
        taken = set(self._classes.values())
        self._attributes: dict[Named, dict[str, str]] = {}
        for kind in self._types:
            if isinstance(kind, Record):
                given = [each.name for each in kind.fields]
                self._attributes[kind] = dict(
                    zip(given, names.field_names(given, taken), strict=True)
                )
            elif isinstance(kind, Enum):
                members = names.member_names(kind.symbols)
                self._attributes[kind] = dict(zip(kind.symbols, members, strict=True))
        self._writers, self._readers = schema._writers, Readers(Matcher())
        self._used: set[str] = set()
        self._named: set[Named] = set()

    def source(self) -> str:
        """Enums come before records, whose defaults name their members."""
        aliases = [self._alias(each) for each in self._types if isinstance(each, Fixed)]
        classes = [self._enum(each) for each in self._types if isinstance(each, Enum)]
        records = [each for each in self._types if isinstance(each, Record)]
        # A decimal's record needs a class only where a field has not asked for a Decimal.
        written = [self._record(each) for each in records if not each.connect]
        classes += [
            self._record(r) for r in records if r.connect and (r in self._named or not written)
        ]
        classes += written
        lines = ['"""Written by `wiretag generate`."""', "", *self._imports()]
        lines += ["", *aliases] if aliases else []
        lines += [line for each in classes for line in ["", "", *each]]
        if not all(map(_fits, lines)):
            lines.insert(1, "# fmt: off")  # Or a formatter's check would fail the file.
        if not all(line.isascii() and _fits(line) for line in lines):
            lines.insert(0, _NOQA)
        return "\n".join(lines) + "\n"

    def _imports(self) -> Iterator[str]:
        yield from ["from __future__ import annotations", ""]
        yield from ["import datetime as dt"] if "dt" in self._used else []
        ours_began = False
        for module, offered in names.IMPORTS.items():
            if not (used := [each for each in offered if each in self._used]):
                continue
            if module.startswith("wiretag") and not ours_began:
                ours_began = True
                yield ""
            line = f"from {module} import {', '.join(used)}"
            apart = [f"from {module} import (", *(f"{INDENT}{each}," for each in used), ")"]
            yield from [line] if _fits(line) else apart

    def _use(self, name: str) -> str:
        self._used.add(name.partition(".")[0])
        return name

    def _call(self, function: str, *arguments: str) -> str:
        return f"{self._use(function)}({', '.join(arguments)})"

    # Definitions

    def _alias(self, fixed: Fixed) -> str:
        arguments = [str(fixed.size), self._full_name(fixed.name)]
        if fixed.aliases:
            arguments.append(f"aliases=[{', '.join(map(self._full_name, fixed.aliases))}]")
        hint = self._annotated(self._leaf(fixed), self._call("Fixed", *arguments))
        return f"{self._classes[fixed]} = {hint}"

    def _enum(self, enum: Enum) -> list[str]:
        lines = self._decorators(enum)
        if enum.default is not None:
            lines.append(f"@{self._call('DefaultSymbol', quoted(enum.default))}")
        named = self._attributes[enum].items()
        members = [f"{INDENT}{member} = {quoted(symbol)}" for symbol, member in named]
        return lines + self._class(enum, f"({self._use('StrEnum')})", members)

    def _record(self, record: Record) -> list[str]:
        fields = [line for each in record.fields for line in self._field(record, each)]
        decorators = [*self._decorators(record), f"@{self._use('dataclass')}(kw_only=True)"]
        return decorators + self._class(record, "", fields)

    def _decorators(self, kind: Named) -> list[str]:
        marks = []
        if self._has_namespaces or self._classes[kind] != kind.name:
            marks.append(self._call("Name", self._full_name(kind.name)))
        if kind.aliases:
            marks.append(self._call("Aliases", *map(self._full_name, kind.aliases)))
        return [f"@{mark}" for mark in marks]

    def _class(self, kind: Named, bases: str, members: list[str]) -> list[str]:
        doc = docstring(kind.doc)
        body = [*doc, "", *members] if doc and members else doc or members or [f"{INDENT}pass"]
        return [f"class {self._classes[kind]}{bases}:", *body]

    def _field(self, record: Record, field: Field) -> list[str]:
        attribute, hint = (
            self._attributes[record][field.name],
            self._hint(field.type, self._asks(field)),
        )
        marks = [self._call("Name", quoted(field.name))] if attribute != field.name else []
        if field.aliases:
            marks.append(self._call("Aliases", *map(quoted, field.aliases)))
        if field.tags:
            marks.append(self._call("Tags", *map(quoted, sorted(field.tags))))
        if marks:
            hint = self._annotated(hint, ", ".join(marks))
        default = "" if (code := self._default(field)) is None else f" = {code}"
        return [f"{INDENT}{attribute}: {hint}{default}", *docstring(field.doc)]

    def _full_name(self, name: str) -> str:
        """A dot in front keeps it out of the event's namespace."""
        return quoted(f".{name}" if self._has_namespaces and "." not in name else name)

    # Annotations

    def _asks(self, field: Field) -> bool:
        """Whether its Connect types become Python's. Not if its default is infinity, say."""
        kind = field.type
        while isinstance(kind, Collection) or (
            isinstance(kind, Union) and kind.null_index is not None
        ):
            kind = (
                kind.item
                if isinstance(kind, Collection)
                else kind.branches[1 - (kind.null_index or 0)]
            )
        if kind.connect is None:
            return False
        if field.default is not None:
            try:
                self._value(
                    field.type, self._readers.as_written(field.type).decode(field.default), True
                )
            except DecodeError:
                return False
        return True

    def _hint(self, kind: Type, asks: bool) -> str:
        if asks and is_timedelta(kind):
            return self._use("dt.timedelta")
        kind = asked_for(kind) if asks else kind
        if isinstance(kind, Named):
            self._named.add(kind)
            return self._classes[kind]
        if isinstance(kind, Collection):
            item = self._hint(kind.item, asks)
            return f"list[{item}]" if kind.kind == "array" else f"dict[str, {item}]"
        if not isinstance(kind, Union):
            return self._leaf(kind)
        if not kind.branches:
            raise SchemaError("a union with no branches has no Python type")
        options = [
            self._hint(each, asks) for each in sorted(kind.branches, key=lambda b: b.kind == "null")
        ]
        return " | ".join(options)

    def _leaf(self, kind: Type) -> str:
        cls, logical = scalar_type(kind).read_as, kind.logical
        if logical is None and kind.kind in (*_MARKED, "null"):
            return self._use(_MARKED.get(kind.kind, "None"))
        name = self._use(f"dt.{cls.__name__}" if cls.__module__ == "datetime" else cls.__name__)
        if logical is None or logical.name in _IMPLIED:
            return name
        if logical.name == "decimal":
            precision = self._call("Precision", str(logical.precision), str(logical.scale))
            return self._annotated(name, precision)
        return self._annotated(name, self._call("AvroType", quoted(logical.name)))

    def _annotated(self, hint: str, mark: str) -> str:
        return f"{self._use('Annotated')}[{hint}, {mark}]"

    # Defaults

    def _default(self, field: Field) -> str | None:
        if field.default is None:
            return None
        value = self._readers.as_written(field.type).decode(field.default)
        code = self._value(field.type, value, self._asks(field))
        if not isinstance(value, list | dict | UUID | Duration):
            return code
        among_others = isinstance(field.type, Union) and field.type.null_index is None
        if among_others and value and code[0] in "[{":
            # There mypy infers the items' type from the items alone, and may find it too narrow.
            code = self._call("cast", quoted(self._use("Any")), code)
        factory = {"[]": "list", "{}": "dict"}.get(code) or f"lambda: {code}"
        return self._call("field", f"default_factory={factory}")

    def _value(self, kind: Type, value: Any, asks: bool) -> str:
        if isinstance(kind, Union):
            branch = kind.branches[self._writers.choice(kind).choose(value)[0]]
            return self._value(branch, value, asks)
        if asks and is_timedelta(kind):
            return self._call("dt.timedelta", f"microseconds={value}")
        if asks and (asked := asked_for(kind)) is not kind:
            encoded = self._writers.writer(kind).encode(value)
            return self._scalar(self._readers.between(kind, asked).decode(encoded))
        if isinstance(kind, Enum):
            return f"{self._classes[kind]}.{self._attributes[kind][value]}"
        if isinstance(kind, Record):
            attributes = self._attributes[kind]
            fields = [
                f"{attributes[f.name]}={self._value(f.type, value[f.name], self._asks(f))}"
                for f in kind.fields
            ]
            return f"{self._classes[kind]}({', '.join(fields)})"
        if not isinstance(kind, Collection):
            return self._scalar(value)
        if kind.kind == "array":
            return f"[{', '.join(self._value(kind.item, each, asks) for each in value)}]"
        entries = [f"{quoted(key)}: {self._value(kind.item, v, asks)}" for key, v in value.items()]
        return f"{{{', '.join(entries)}}}"

    def _scalar(self, value: Any) -> str:
        if isinstance(value, str | bytes):
            return quoted(value)
        if isinstance(value, float) and not math.isfinite(value):
            return f"float({quoted(str(value))})"
        if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
            return self._call("Decimal", str(value))
        if isinstance(value, Decimal | UUID):
            return self._call(type(value).__name__, quoted(str(value)))
        if isinstance(value, Duration):
            return self._call("Duration", *map(str, value))
        if isinstance(value, dt.date | dt.time):
            return self._moment(value)
        return repr(value).replace("e+", "e")

    def _moment(self, value: dt.date | dt.time) -> str:
        units = "year", "month", "day", "hour", "minute", "second", "microsecond"
        parts = [str(getattr(value, unit)) for unit in units if hasattr(value, unit)]
        while len(parts) > 2 and parts[-1] == "0":
            parts.pop()
        zone = ["tzinfo=dt.UTC"] if getattr(value, "tzinfo", None) else []
        return self._call(f"dt.{type(value).__name__}", *parts, *zone)
