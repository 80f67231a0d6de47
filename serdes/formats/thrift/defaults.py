"""Works out the defaults of fields, from literals, constants and enum symbols."""

import sys
from typing import Any

from lark import Token

from wiretag.serdes.errors import EncodeError, ValueFault
from wiretag.serdes.formats.thrift.files import File
from wiretag.serdes.formats.thrift.linking import Linker
from wiretag.serdes.formats.thrift.match import Matcher
from wiretag.serdes.formats.thrift.model import COMPACT, Type
from wiretag.serdes.formats.thrift.reading import Readers
from wiretag.serdes.formats.thrift.syntax import Pairs
from wiretag.serdes.formats.thrift.writing import Writers
from wiretag.serdes.limits import limits

_BOOLS = {"false": 0, "true": 1}


class DefaultEvaluator:
    """Sets the default of each field that a linker found one for."""

    def __init__(self, linker: Linker) -> None:
        self._linker = linker
        self._left = limits.schema_bytes

    def set_all(self) -> None:
        """Writing each and reading it back checks it, and gives it a reader's form."""
        writers, readers = Writers(Matcher(), COMPACT), Readers(Matcher(), COMPACT)
        values = {}
        for field, (file, line) in self._linker.defaults.items():
            try:
                data = writers.as_written(field.type).encode(
                    self._value(file, line.default, field.type)
                )
                values[field] = readers.as_written(field.type).decode(data)
            except ValueFault as error:
                reason = f"the default of {field.name} is not a valid {field.type}: {error.located}"
                raise file.fault(line.name, reason) from None
            except RecursionError:
                reason = f"the default of {field.name} needs itself, or is nested too deeply"
                raise file.fault(line.name, reason) from None
        for field, value in values.items():
            field.default = value

    def _value(self, file: File, literal: Any, kind: Type) -> Any:
        # Constants that use other constants can double at every level.
        self._left -= 1 + (len(literal) if type(literal) is str else len(kind.fields))
        if self._left < 0:
            raise EncodeError(
                f"defaults expand to over {limits.schema_bytes} (limits.schema_bytes)"
            )
        if isinstance(literal, Token):
            return self._named(file, literal, kind)
        if kind.is_scalar and not isinstance(literal, list | Pairs):
            return _scalar(literal, kind)
        if literal in ([], Pairs([])) and kind.kind in ("list", "set", "map"):
            return {} if kind.is_dict else []
        if isinstance(literal, list) and kind.kind in ("list", "set"):
            items = [self._value(file, each, *kind.parts) for each in literal]
            return set(items) if kind.is_keyed else items
        if isinstance(literal, Pairs) and kind.kind == "map":
            return self._map(file, literal, kind)
        if isinstance(literal, Pairs) and kind.is_struct:
            return self._struct(file, literal, kind)
        raise EncodeError("it is the wrong kind of value")

    def _named(self, file: File, name: Token, kind: Type) -> Any:
        if name in _BOOLS:
            return self._value(file, _BOOLS[name], kind)
        if found := file.find(name, constant=True):
            return self._value(found[0], found[1].body, kind)
        prefix, _, symbol = name.rpartition(".")
        found = None if kind.kind == "enum" else file.find(prefix)
        enum = self._linker.defined(*found) if found else kind
        if symbol not in enum.symbols:
            raise EncodeError(f"{name} is neither a constant nor one of its symbols")
        return self._value(file, enum.symbols[symbol], kind)

    def _map(self, file: File, literal: Pairs, kind: Type) -> Any:
        keys, values = kind.parts
        pairs = [
            (self._value(file, k, keys), self._value(file, v, values)) for k, v in literal.items
        ]
        return dict(pairs) if kind.is_keyed else [{"key": k, "value": v} for k, v in pairs]

    def _struct(self, file: File, literal: Pairs, kind: Type) -> dict[str, Any]:
        record = {}
        for name, item in literal.items:
            if not isinstance(name, str) or name not in kind.ids:
                raise EncodeError(f"{kind.name} has no field {name!s:.60}")
            record[str(name)] = self._value(file, item, kind.fields[kind.ids[name]].type)
        for field in kind.fields.values():
            if field.name not in record and field in self._linker.defaults:
                home, line = self._linker.defaults[field]
                record[field.name] = self._value(home, line.default, field.type)
        return record


def _scalar(literal: Any, kind: Type) -> Any:
    if kind.kind == "bool" and literal in (0, 1):
        return bool(literal)
    if kind.kind == "binary" and isinstance(literal, str):
        return literal.encode(errors="surrogatepass")
    if kind.kind == "double" and type(literal) is int and abs(literal) <= sys.float_info.max:
        return float(literal)
    return literal
