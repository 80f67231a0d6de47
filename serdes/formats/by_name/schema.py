"""The base class of the schemas whose fields match by name."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from random import Random
from types import MappingProxyType
from typing import Any, ClassVar, Self

from wiretag.serdes.codec.nodes import Converted, Failing, FunctionWriter, Reader, Rest, Writer
from wiretag.serdes.errors import DecodeError, EncodeError, SchemaError, ValueFault
from wiretag.serdes.formats.by_name import compatibility, forwarding
from wiretag.serdes.formats.by_name.checks import Budget
from wiretag.serdes.formats.by_name.compatibility import Trial, Violation
from wiretag.serdes.formats.by_name.match import Match, Matcher, Misreading
from wiretag.serdes.formats.by_name.model import Field, Record, Type, types_in
from wiretag.serdes.formats.by_name.reading import Convert, converter
from wiretag.serdes.formats.by_name.samples import MOST_LEVELS, Samples
from wiretag.serdes.formats.by_name.validation import Validate, validator
from wiretag.serdes.formats.by_name.value_types import value_type
from wiretag.serdes.formats.by_name.writing import Clean, cleaner
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.mismatches import Mismatch
from wiretag.serdes.schema import BodyEditor, Resolution, Schema
from wiretag.serdes.schema_files import nesting_checked, parse_json, print_json
from wiretag.serdes.values.value_type import ValueType

Encode = Callable[[Any], bytes]
Decode = Callable[[bytes, Budget], Any]

# Only in the versions that `assert_forwards` makes up, which reach no lasting registry.
_MADE_UP = "x-made-up-field"
_SAMPLE_TRIES = 20
_MOST_GROWTH = 64
"""The most that a byte of a body takes while it is decoded, beyond its records and lists."""


class NamedFieldsSchema(Schema):
    """A format gives its root record and a codec, which takes and gives values as they are read.

    Neither half of the codec need check bounds or required fields. Both raise `ValueFault`.
    """

    schema_type = "JSON"
    registry_can_judge = False
    imports: Mapping[str, Schema] = MappingProxyType({})

    _stored_under: ClassVar[str]
    _root: Record

    @abstractmethod
    def _link(self, media_type: object, held: Any) -> Record:
        """The root, from what the stored document holds. Sets `name` and `content_type`."""

    @abstractmethod
    def _codec(self) -> tuple[Encode, Decode]: ...

    @abstractmethod
    def _misreadings(self, writer: Type, reader: Type) -> Iterable[Misreading]:
        """Of two records or scalars whose Python values are alike."""

    @abstractmethod
    def _on_the_wire(self, writer: Self, match: Match) -> Iterable[Violation]:
        """What hurts other libraries' readers, which do not have the writer's schema."""

    @abstractmethod
    def _made_up_field(self, record: Record, name: str) -> Field | None:
        """An optional string for the end of a record, if it can have one."""

    @classmethod
    def from_registry(cls, text: str, imports: Mapping[str, Schema]) -> Self:
        schema, document = cls.__new__(cls), parse_json(text, strict=False)
        document = document if isinstance(document, dict) else {}
        with nesting_checked():
            root = schema._link(document.get("contentMediaType"), document.get(cls._stored_under))
            for each in types_in(root) if _MADE_UP in document else ():
                if isinstance(each, Record) and not each.is_choice:
                    made_up = schema._made_up_field(each, str(document[_MADE_UP]))
                    each.define([*each.content.parts, *filter(None, [made_up])])
        schema._adopt(root, text)
        return schema

    def content(self) -> str:
        document = parse_json(self.text, strict=False)
        held = self._normal_form(document[self._stored_under])
        return print_json([self.content_type, held, *filter(None, [document.get(_MADE_UP)])])

    @abstractmethod
    def _normal_form(self, held: Any) -> list[Any]:
        """What the stored document says, without spacing or comments. It must never change."""

    def text_with_field(self, name: str) -> str:
        return print_json(parse_json(self.text, strict=False) | {_MADE_UP: name})

    def build_value_type(self) -> ValueType:
        return value_type(self._root)

    def writer(self) -> Writer:
        return FunctionWriter(partial(self._write, self._validate_written), self._root.fields)

    def resolve(self, writer: Self) -> Resolution:
        match = self._match(writer)
        if match.fault:
            return Resolution(Failing(match.fault))
        with nesting_checked():
            return Resolution(
                writer._reader(converter(match)),
                unseen=match.paths(lambda record: record.unseen),
                defaulted=match.paths(lambda record: record.added),
            )

    def rewrite(self, writer: Self) -> Rewrite:
        with nesting_checked():
            return forwarding.rewrite(self._match(writer), writer.writer(), writer._reader(None))

    def mismatches(self, writer: Self, between: Sequence[Self] = ()) -> list[Mismatch]:
        if writer == self:
            return []
        trial = Trial(
            writer._write_sample,
            self.resolve(writer).reader.decode,
            lambda body: self._in_encoding_of(writer)._reader(None).decode(body),
        )
        on_the_wire = partial(self._on_the_wire, writer)
        with nesting_checked():
            return list(compatibility.mismatches(self._match(writer), on_the_wire, trial))

    def sample(self, random: Random) -> Any:
        """As it is read back, since an encoding may have a canonical order or spelling."""
        for attempt in range(_SAMPLE_TRIES):
            try:
                with nesting_checked():
                    value = Samples(self._root, random).value(
                        self._root, MOST_LEVELS - attempt // 3
                    )
                return self._reader(None).decode(self._write_sample(value))
            except (SchemaError, EncodeError) as error:
                reason = error.located if isinstance(error, EncodeError) else str(error)
        raise SchemaError(f"cannot make a sample: {reason}")

    def body_editor(self) -> BodyEditor:
        read = Converted(Rest(), partial(self._read, None, None)).decode
        write = FunctionWriter(partial(self._write, None), ()).encode
        return lambda body, change: write(change(read(body)))

    def _validate_written(self, value: Any) -> None:
        self._validate(value)

    def _write_sample(self, value: Any) -> bytes:
        """It may first change the value, to keep to a rule that is about the whole of it."""
        return self.writer().encode(value)

    def _in_encoding_of(self, writer: Self) -> Self:
        return self

    def _adopt(self, root: Record, text: str) -> None:
        self._root, self.text = root, text
        with nesting_checked():
            self._encode, self._decode = self._codec()
            self._validate = validator(root)

    @cached_property
    def _clean(self) -> Clean:
        return cleaner(self._root)

    def _match(self, writer: Self) -> Match:
        if not self.is_same_type(writer):
            fault = f"the writer's {writer.name} cannot be read as {self.name}"
            return Match(writer._root, self._root, fault, is_renamed=True)
        with nesting_checked():
            written = self._root if writer == self else writer._root
            return Matcher(self._misreadings).match(written, self._root)

    def _reader(self, convert: Convert | None) -> Reader:
        return Converted(Rest(), partial(self._read, self._validate, convert))

    def _read(self, validate: Validate | None, convert: Convert | None, body: bytes) -> Any:
        try:
            value = self._decode(body, budget := Budget())
            if validate:
                validate(value)
            return convert(value, budget) if convert else value
        except DecodeError:
            raise  # with its own advice
        except ValueFault as error:
            raise DecodeError(error.reason, error.path) from None

    def _write(self, validate: Validate | None, value: Any) -> bytes:
        try:
            value = self._clean(value, budget := Budget())
            if validate:
                validate(value)
            body = self._encode(value)
            if len(body) * _MOST_GROWTH > budget.memory_left:
                self._decode(body, Budget())  # What is written must be readable.
            return body
        except ValueFault as error:
            raise EncodeError(error.reason, error.path) from None
