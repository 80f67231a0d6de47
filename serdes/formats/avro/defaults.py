"""Checks the JSON defaults of a schema's fields, and puts them in the binary encoding."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from wiretag.serdes.errors import EncodeError, SchemaError, ValueFault
from wiretag.serdes.formats.avro.model import PRIMITIVES, Collection, Field, Record, Type, Union
from wiretag.serdes.formats.avro.scalar_nodes import leaf_reader, leaf_writer
from wiretag.serdes.limits import limits

_long = leaf_writer(PRIMITIVES["long"]).encode
_string = leaf_writer(PRIMITIVES["string"]).encode
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")


class UnescapedText(str):
    """A string that a person typed without escapes, and so is unlikely to have meant as bytes."""


class _SpelledNumber(Exception):
    """It is no `ValueFault`, since a union would then pass on to a branch that Avro does not."""


class DefaultEncoder:
    """Encodes the defaults of one schema. Unless `strict`, an invalid one counts as none."""

    def __init__(self, pending: dict[Field, tuple[str, Any]], *, strict: bool) -> None:
        """`pending` has each field's place, for errors, and its default."""
        self._pending = pending
        self._strict = strict
        self._bytes_left = limits.schema_bytes
        # Without this, unions of records would be tried an exponential number of times.
        self._unions: dict[tuple[Union, int], bytes | None] = {}

    def encode_all(self) -> None:
        for field in list(self._pending):
            self._of(field)

    def _of(self, field: Field) -> bytes | None:
        # Taken off the list first, so that a default which needs itself finds none.
        if field in self._pending:
            place, data = self._pending.pop(field)
            try:
                field.default = self._encode(field.type, data)
            except _SpelledNumber as error:
                raise SchemaError(f"{place}: {error}") from None
            except ValueFault as error:
                if self._strict:
                    reason = _decimal_advice(field.type, data) or error.reason
                    raise SchemaError(
                        f"{place}: the default {data!r:.60} is not a {field.type}: {reason}"
                    ) from None
        return field.default

    def _encode(self, kind: Type, data: Any) -> bytes:
        if isinstance(kind, Union):
            return self._union(kind, data)
        if isinstance(kind, Record):
            return self._record(kind, data)
        if not isinstance(kind, Collection):
            return _leaf(kind, data)
        if kind.kind == "array" and isinstance(data, list):
            items = [self._encode(kind.item, item) for item in data]
        elif kind.kind == "map" and isinstance(data, dict):
            items = [_string(key) + self._encode(kind.item, item) for key, item in data.items()]
        else:
            raise EncodeError("it is the wrong kind of JSON value")
        return (_long(len(items)) if items else b"") + b"".join(items) + b"\0"

    def _record(self, record: Record, data: Any) -> bytes:
        if not isinstance(data, dict):
            raise EncodeError("it is not an object")
        parts = []
        for field in record.fields:
            if field.name in data:
                parts.append(self._encode(field.type, data[field.name]))
            elif (default := self._of(field)) is None:
                raise EncodeError(f"it lacks {field.name}")
            else:
                self._spend(len(default) + 1)
                parts.append(default)
        return b"".join(parts)

    def _union(self, union: Union, data: Any) -> bytes:
        key = union, id(data)
        if key not in self._unions:
            self._unions[key] = self._first_fit(union, data)
        if (encoded := self._unions[key]) is None:
            raise EncodeError("it fits no branch")
        return encoded

    def _first_fit(self, union: Union, data: Any) -> bytes | None:
        for index, branch in enumerate(union.branches):
            with suppress(ValueFault):
                return _long(index) + self._encode(branch, data)
        return None

    def _spend(self, size: int) -> None:
        """Defaults that use other defaults can double at every level."""
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise SchemaError(
                f"the defaults expand to over {limits.schema_bytes} bytes (limits.schema_bytes)"
            )


def _leaf(kind: Type, data: Any) -> bytes:
    """A default is given in the underlying type, and must also be a value of the logical one."""
    if isinstance(data, UnescapedText) and (advice := _decimal_advice(kind, data)):
        raise _SpelledNumber(f"the default {data!r:.60} would not be read as that number: {advice}")
    try:
        if kind.kind in ("bytes", "fixed"):
            data = str.encode(data, "latin-1")
        elif kind.kind in ("float", "double") and type(data) in (int, str):
            data = float(data)  # JSON has no other way to say "NaN"
    except (TypeError, ValueError, OverflowError):
        raise EncodeError("it is the wrong kind of JSON value") from None
    encoded = leaf_writer(kind, underlying=True).encode(data)
    if kind.logical:
        leaf_reader(kind, kind).decode(encoded)
    return encoded


def _decimal_advice(kind: Type, data: Any) -> str | None:
    """What to write, if `data` spells a number where a decimal's bytes belong."""
    if isinstance(kind, Union):
        return next(filter(None, (_decimal_advice(each, data) for each in kind.branches)), None)
    if not (kind.logical and kind.logical.meaning == "amount" and _NUMBER.fullmatch(str(data))):
        return None
    rule = "Avro takes a decimal's default as a string of its bytes"
    try:
        encoded = leaf_writer(kind).encode(Decimal(str(data)))
    except ValueFault as error:
        return f"{rule}, and this number does not fit: {error.reason}"
    if kind.kind == "bytes":
        encoded = leaf_reader(PRIMITIVES["bytes"], PRIMITIVES["bytes"]).decode(encoded)
    escaped = "".join(f"\\u{byte:04x}" for byte in encoded)
    return f'{rule}. For {data}, write "{escaped}"'
