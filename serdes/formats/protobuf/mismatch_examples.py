"""Shows a mismatch with a small event, which Google's runtime really reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from google.protobuf import message as runtime
from google.protobuf.message_factory import GetMessageClass

from wiretag.serdes.errors import DecodeError, EncodeError, join_path
from wiretag.serdes.formats.protobuf.codec import DictWriter
from wiretag.serdes.formats.protobuf.match import FieldPair, Match
from wiretag.serdes.formats.protobuf.model import Field, Message
from wiretag.serdes.formats.protobuf.translation import ToReader
from wiretag.serdes.mismatches import Example

ValuesByField = Mapping[Field, list[Any]]
"""What to write in some of a message's fields. None stands for any value but zero."""

_SCALARS = {"string": "text", "bytes": b"text", "bool": True, "float": 5.0, "double": 5.0}


@dataclass(frozen=True)
class MatchLocation:
    """A match, and the path to it from a message that can be an event."""

    match: Match
    path: str
    outer: "tuple[MatchLocation, FieldPair] | None" = None

    def within(self, pair: FieldPair, inner: Match) -> "MatchLocation":
        step = self.match.step(pair.reader) + "[]" * pair.reader.repeated
        return MatchLocation(inner, join_path(self.path, step), (self, pair))

    def misread(self, values: ValuesByField) -> Example | None:
        """For what the runtime reads wrong, or fails to parse."""
        return self._example(values, _as_runtime_reads)

    def incomplete(self, field: Field) -> Example | None:
        def read(root: Match, event: Any, body: bytes) -> Example | None:
            message: Any = GetMessageClass(root.reader.descriptor).FromString(body)
            missing = message.FindInitializationErrors()
            paths = [path for path in missing if path.rpartition(".")[2] == field.name]
            return Example(event, f"{paths[-1]}: the field is required") if paths else None

        return self._example({}, read)

    def refused(self, values: ValuesByField) -> Example | None:
        """For what wiretag refuses, whatever other readers do."""

        def read(root: Match, event: Any, body: bytes) -> Example | None:
            try:
                ToReader(root).body(body)
            except DecodeError as error:
                return Example(event, error.located)
            return None

        return self._example(values, read)

    def _example(
        self, values: ValuesByField, read: Callable[[Match, Any, bytes], Example | None]
    ) -> Example | None:
        try:
            place, event = self, _least(self.match.writer, values)
            while place.outer:
                place, pair = place.outer
                if pair.reencoded:
                    return None  # Other readers never get this far.
                event = _least(place.match.writer, {pair.writer: [event]})
            return read(place.match, event, DictWriter(place.match.writer).encode(event))
        except (EncodeError, RecursionError, runtime.DecodeError):
            return None  # The writer has no such event, or it fails for another reason first.


def unknown_type(message: Message) -> Example | None:
    error = f"it is {message.name}, which the reader's file lacks"
    return MatchLocation(Match(message, message), "")._example(
        {}, lambda _, event, __: Example(event, error)
    )


def _least(message: Message, values: ValuesByField) -> dict[str, Any]:
    """The required fields, and those in `values`."""
    needed = message.fields if message.is_entry else message.required
    record: dict[str, Any] = {}
    for field, given in ({each: [None] for each in needed} | dict(values)).items():
        items = [_some(field) if item is None else item for item in given]
        if field.is_map:
            record[field.name] = dict(tuple(entry.values()) for entry in items)
        else:
            record[field.name] = items if field.repeated else items[-1]
    return record


def _some(field: Field) -> Any:
    if field.message:
        scalars = [each for each in field.message.fields if each.message is None]
        return _least(field.message, {each: [None] for each in scalars[:1]})
    if field.enum:
        named = [symbol for number, symbol in field.enum.symbols.items() if number]
        return named[-1] if named else field.enum.symbols[0] if field.enum.closed else 1
    return _SCALARS.get(field.type_name, 5)


def _as_runtime_reads(root: Match, event: Any, body: bytes) -> Example:
    try:
        message = GetMessageClass(root.reader.descriptor).FromString(body)
    except runtime.DecodeError:
        return Example(event, f"it is not a valid {root.reader.name}")
    return Example(event, read=_shown(root.reader, message))


def _shown(message: Message, value: runtime.Message) -> dict[str, Any]:
    """In the dict form, which a partial message could not be read into."""
    found = {field.number: item for field, item in value.ListFields()}
    record: dict[str, Any] = {}
    for field in message.fields:
        item = found.get(field.number)
        if field.message and field.is_map:
            values = field.message.fields[1]
            record[field.name] = {key: _item(values, each) for key, each in (item or {}).items()}
        elif field.repeated:
            record[field.name] = [_item(field, each) for each in item or ()]
        else:
            record[field.name] = field.absent if item is None else _item(field, item)
    return record


def _item(field: Field, value: Any) -> Any:
    if field.message:
        return _shown(field.message, value)
    return field.enum.symbols.get(value, value) if field.enum else value
