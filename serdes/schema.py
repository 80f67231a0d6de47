"""`Schema`, the class that every format extends."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Self

from wiretag.serdes.codec.nodes import Reader, Writer
from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.forwarding.default_rewrite import WholeValueRewrite
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.mismatches import Mismatch
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.values.json_form import JsonForm
from wiretag.serdes.values.samples import Sampler
from wiretag.serdes.values.value_type import ValueType

if TYPE_CHECKING:
    from wiretag.serdes.arrow.column_types import ColumnType
    from wiretag.serdes.arrow.columns import Filler

BodyEditor = Callable[[bytes, Callable[[Any], Any]], bytes]
"""Takes a body and a function that changes its value in place, and gives the new body."""


@dataclass(frozen=True)
class Resolution:
    """How one schema reads what another wrote, worked out once for the pair."""

    reader: Reader
    unseen: tuple[str, ...] = ()
    """Paths that the writer has and the reader lacks."""
    defaulted: tuple[str, ...] = ()
    """Paths that the reader has and the writer lacks."""
    passed_over: Callable[[bytes], tuple[str, ...]] | None = None
    """Gives the unseen paths that depend on the message, such as an undeclared JSON property."""
    stand_ins: tuple[str, ...] = ()
    """The very objects that `reader` gives for symbols that it lacks, and reads as a default."""


class Schema(ABC):
    """An immutable, hashable schema in one of the formats."""

    schema_type: ClassVar[str]
    """What a registry calls the format: AVRO, PROTOBUF or JSON."""

    registry_can_judge: ClassVar[bool] = True
    """Whether other registries can check its compatibility. If not, they only store it."""
    registry_may_alter: ClassVar[bool] = False
    """Whether a registry's reprinting can change its meaning. If so, producers ask `as_held_in`."""
    self_describing: ClassVar[bool] = False
    """Whether its values are JSON's, so that a field means the same under any schema."""
    marker_is_prefix: ClassVar[bool] = False
    """Whether the marker goes with the id into a header, or stays at the start of the body."""

    content_type: str
    text: str
    """The document that a registry stores."""
    imports: Mapping[str, Schema]
    """The documents that `text` refers to, by the name that it uses for each."""
    import_subjects: Mapping[str, str] = {}
    """The subject of each import, if the schema came from a registry."""
    name: str | None
    """The full name of the event type, if it has one."""
    marker: bytes = b""
    """Says which of a document's types a message is, after the id: Protobuf's message indexes."""
    named_by: tuple[str, ...] = ()
    """How a `wiretag` command would name it, if it came from a file or a class."""
    source_class: Any = None
    """The class that it was made from, if that class's own library writes and reads its bodies."""
    checks_formats = True
    """Whether it writes only text of the declared format. Those libraries write naive times."""

    @classmethod
    @abstractmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a schema file, and the files that it refers to."""

    @classmethod
    def load_parts(cls, path: Path, **keywords: Any) -> Mapping[str, Self]:
        """What `check --git` compares, by what follows the file in its name. "" is `load`'s."""
        schema = cls.load(path, **keywords)
        return {"": schema, **schema.definitions()}

    @classmethod
    @abstractmethod
    def from_registry(cls, text: str, imports: Mapping[str, Schema]) -> Self:
        """Parse a stored document, overlooking faults that cannot affect reading its messages."""

    def validate(self) -> None:  # noqa: B027
        """Raise `SchemaError` for the faults that `from_registry` overlooks."""

    @abstractmethod
    def content(self) -> str:
        """`text` in a normal form, without its spacing. Embedded ids are a hash of this."""

    @abstractmethod
    def build_value_type(self) -> ValueType:
        """Describes its values, for `value_type`, which caches the result."""

    @abstractmethod
    def writer(self) -> Writer:
        """The node that checks a value and writes its body."""

    @abstractmethod
    def resolve(self, writer: Self) -> Resolution:
        """Read bodies of `writer` as this schema. What cannot be read fails when it is met."""

    @abstractmethod
    def mismatches(self, writer: Self, between: Sequence[Self] = ()) -> Iterable[Mismatch]:
        """All that can go wrong when this schema reads `writer`, by the format's own rules.

        `between` are the versions that came between the two, which can tell a reuse from a rename.
        """

    def value_type(self) -> ValueType:
        """Describes the values that it reads and writes, in the same terms for every format."""
        return self._value_type

    def sample(self, random: Random) -> Any:
        """A random value that this schema can write."""
        with nesting_checked():
            return self._sampler.sample(self.value_type(), random)

    def to_json(self, value: Any) -> Any:
        """A value that this schema read, as data for `json.dumps`. `from_json` undoes it."""
        return self._json_form().to_json(self.value_type(), value)

    def from_json(self, data: Any) -> Any:
        """The value that JSON data stands for. Raises `EncodeError`, or leaves that to writing."""
        try:
            return self._json_form().from_json(self.value_type(), data)
        except RecursionError:
            raise EncodeError("it is nested too deeply") from None

    def rewrite(self, writer: Self) -> Rewrite:
        """For `forward`: writes what `resolve` read, and a handler edited, as `writer` again.

        It must lose nothing. This default cannot keep what the reader does not see, so it refuses
        an edited event that has any such thing.
        """
        seen = self.resolve(writer)
        as_written = writer.resolve(writer).reader
        return WholeValueRewrite(
            writer.writer(), seen.reader, as_written, seen.unseen, seen.passed_over
        )

    def resolve_for_class(self, writer: Self, *, needs_digits: bool) -> Resolution:
        """`resolve` for values that become instances, whose class has defaults for unset fields.

        With `needs_digits`, a number that is text in the body may come as a `WrittenFloat`.
        """
        return self.resolve(writer)

    def arrow_filler(self, writer: Self, column: ColumnType) -> Filler | None:
        """Compiled code that appends bodies of `writer` to `column`, which is of `value_type`.

        Without one, `to_arrow` goes by way of the values that `resolve` reads.
        """
        return None

    def layout(self) -> object:
        """As JSON data, everything in the document that decides what a body's bytes mean.

        Messages carry its hash, so it must never change, nor depend on how a registry prints the
        document. Where a body names its own fields, only the type's name is left to say.
        """
        return self.name if self.self_describing else self.content()

    def text_as(self, form: str) -> str:
        """`text` in a form that a registry's client asks for, if the format has that form."""
        return self.text

    def alternatives(self) -> Sequence[Self]:
        """The other documents as which a registry may hold this very schema."""
        return ()

    def self_contained(self) -> Self:
        """With imports for those built-in files that some registries lack."""
        return self

    def as_held_in(self, held: Schema) -> Schema:
        """This type in a registry's copy of its document. A `SchemaError` says how it differs."""
        return self

    def body_carrier(self, writer: Self) -> Callable[[bytes], bytes | None]:
        """Gives a body of `writer` as one of this schema, where no value need change for that.

        None means that it needs converting, and an `EncodeError` that no conversion would help.
        """
        return lambda body: None

    def rewrite_as(self, writer: Self, target: Self) -> Rewrite:
        """`rewrite` for a message of `writer` that goes out as `target`, or an `EncodeError`."""
        return self.rewrite(target)

    def text_with_field(self, name: str) -> str:
        """`text`, with one more optional string field in every record. For `assert_forwards`."""
        raise SchemaError(f"wiretag cannot make up a newer version of {self.described}")

    def body_editor(self) -> BodyEditor:
        """For transforms. It must keep all else in a body, and let ciphertext break constraints.

        Raises `SchemaError` if the schema has a tag that `value_type` does not show.
        """
        decode, rewrite = self.resolve(self).reader.decode, self.rewrite(self)

        def edit(body: bytes, change: Callable[[Any], Any]) -> bytes:
            value = decode(body)
            snapshot = rewrite.watch(value, body, 0) if rewrite.watches else None
            return rewrite.encode(change(value), body, 0, snapshot, b"")

        return edit

    def tags_on_types(self) -> frozenset[str]:
        """The inline tags that are on no field, and so are not in `value_type`."""
        return frozenset()

    def without_class(self) -> Self:
        """The same schema, for plain values that its `source_class` is to have no say in."""
        if self.source_class is None:
            return self
        other = self._with(source_class=None)
        other.named_by = self.named_by
        return other

    def is_same_type(self, writer: Self) -> bool:
        """Whether `writer` is some version of the event type that this schema describes."""
        return self.name == writer.name

    def is_namesake(self, writer: Self) -> bool:
        """Whether `is_same_type` holds only because it overlooks that their namespaces differ."""
        return False

    def reads(self, writer: Schema) -> bool:
        """Whether `writer` has this format, and is some version of this type."""
        return type(writer) is type(self) and self.is_same_type(writer)

    def counterpart(self, other: Schema) -> Self | None:
        """The type in this document that is some version of `other`, if there is one."""
        return self if self.reads(other) else None

    def type_named(self, name: str) -> Self | None:
        """The event type in this document that has this name, if there is one."""
        return self if name == self.name else None

    def event_types(self) -> Sequence[Self]:
        """All that `type_named` can give, or else this schema alone."""
        return (self,)

    def select(self, body: bytes) -> tuple[Self, int]:
        """The type in this document that wrote `body`, and the length of the marker before it."""
        return self, 0

    def definitions(self) -> Mapping[str, Self]:
        """The parts that other documents can import, if `mismatches` may not cover them."""
        return {}

    def unmarked_types(self) -> Sequence[Self]:
        """The event types, if this document is only a choice of them, and a body has no marker."""
        return ()

    @property
    def value_class(self) -> type:
        """The class of the values that it reads, unless the deserializer has a class of its own."""
        return dict

    @property
    def described(self) -> str:
        """Its format and its name, for errors."""
        return f"{type(self).__name__} {self.name or 'with no name'}"

    @cached_property
    def digest(self) -> bytes:
        """Identifies the document. Embedded ids derive from it, so it must never change."""
        imports = sorted((name, schema.digest.hex()) for name, schema in self.imports.items())
        return hashlib.sha256(
            json.dumps([self.schema_type, imports, self.content()]).encode()
        ).digest()

    @cached_property
    def _value_type(self) -> ValueType:
        with nesting_checked():
            return self.build_value_type()

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler()

    def _json_form(self) -> JsonForm:
        """A format whose JSON form differs from the shared one gives a subclass."""
        return JsonForm()

    def _given_as(self, reference: object, folders: Iterable[object] = ()) -> Self:
        """Sets `named_by`, on a schema that was just made."""
        self.named_by = (*(f"--include={each}" for each in folders), str(reference))
        return self

    def _with(self, **attributes: object) -> Self:
        """The same document, for `select` to point at another of its types."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), named_by=(), **attributes)
        vars(other).pop("_value_type", None)
        return other

    @classmethod
    def _unpickled(cls, text: str, imports: Mapping[str, Schema], marker: bytes) -> Self:
        schema = cls.from_registry(text, imports)
        return schema.select(marker)[0] if marker else schema

    def __reduce__(self) -> tuple[Any, ...]:
        # For worker processes: compiled nodes cannot be pickled, so the text is parsed again.
        return self._unpickled, (self.text, dict(self.imports), self.marker)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Schema):
            return NotImplemented
        return (self.digest, self.marker) == (other.digest, other.marker)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name or 'schema'} {self.digest.hex()[:8]}>"


def namespaces_differ(one: str, other: str) -> bool:
    """Of two full names. A name with no namespace, such as a class's, differs from none."""
    ours, theirs = one.rpartition(".")[0], other.rpartition(".")[0]
    return bool(ours and theirs) and ours != theirs
