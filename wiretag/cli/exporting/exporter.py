"""Converts messages of any schema version to a file's one schema, and counts what is lost."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Protocol

from wiretag.adapters.tools.broker import RawMessage
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.messages.decryption import RuleOptions
from wiretag.cli.messages.to_json_lines import MessageReader, explained
from wiretag.registry_client import Registry
from wiretag.serdes import framing
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.schema import Schema

Loss = tuple[str, str]
"""What is said of one message in a refusal, and of all such messages after `--lossy`."""


class FileFormat(Protocol):
    """Writes one file. A method that raises for a message has written nothing of it."""

    described: str

    def begin(self, schema: Schema) -> None: ...

    def copy(self, written: Event) -> None:
        """Adds a message that has the file's schema, or one branch of it."""

    def write(self, read: Event) -> None:
        """Adds a message that was read in the file's schema."""

    def losses(self, written: Event, read: Event) -> Iterator[Loss]:
        """What the file cannot hold of a message, though the schema can."""

    def finish(self) -> None: ...


class Exporter:
    """Writes messages to a file. With no `schema`, all must have the first message's."""

    def __init__(
        self,
        file: FileFormat,
        registry: Registry,
        schema: Schema | None,
        lossy: bool,
        rules: RuleOptions,
        *,
        skip_tombstones: bool = False,
        skip_unreadable: bool = False,
    ) -> None:
        self.exported = 0
        self.losses: Counter[str] = Counter()
        self._file = file
        self._lossy, self._masks = lossy, not rules.decrypt
        self._skips_tombstones = skip_tombstones or lossy
        self._skips_unreadable = skip_unreadable or lossy
        self._schema = schema = schema and schema.without_class()
        self._as_written = MessageReader(registry, None, rules)
        self._as_given = MessageReader(registry, schema, rules) if schema else None
        if schema:
            file.begin(schema)

    def add(self, message: RawMessage) -> None:
        try:
            written = self._as_written.event(message)
            if written.writer is None:
                return self._skip_tombstone(message)
            read = self._write(message, written, written.writer)
        except (DecodeError, EncodeError) as error:
            reason = explained(error) if isinstance(error, DecodeError) else error.located
            return self._skip_unreadable(message, reason)
        self.exported += 1
        if fields := ", ".join(read.unseen):
            self._lose(message, *lost_fields(fields))
        if read is not written and not _is_kept(written.value, read.value, bool(fields)):
            self._lose(message, *changed_value(self._changed_field(written, read)))
        elif not fields:
            for loss in self._file.losses(written, read):
                self._lose(message, *loss)
        if written._decoded.encrypted and self._masks:
            self.losses["messages' encrypted fields masked; --decrypt exports them"] += 1
        if message.key:
            self.losses[f"keys left out, since {self._file.described} has none"] += 1
        if any(name not in framing.HEADERS for name, _ in message.headers or ()):
            self.losses[f"messages' headers left out, since {self._file.described} has none"] += 1
        return None

    def finish(self) -> None:
        if self._schema is None:
            raise UsageError("there is no message to take the schema from; give --schema")
        self._file.finish()

    def _write(self, message: RawMessage, written: Event, writer: Schema) -> Event:
        """Returns the message as the file has it."""
        # A branch of an Avro union stands for the union. A .proto file's messages are unrelated.
        is_branch = not writer.marker_is_prefix
        if self._schema is None:
            whole = writer.from_registry(writer.text, writer.imports) if is_branch else writer
            self._file.begin(whole)
            self._schema = whole
        if writer == self._schema or (is_branch and writer.digest == self._schema.digest):
            self._file.copy(written)
            return written
        if self._as_given is None:
            raise UsageError(
                f"the {message.place} has another schema than those before it, and "
                f"{self._file.described} has one. Choose it with --schema or --subject."
            )
        self._file.write(read := self._as_given.event(message))
        return read

    def _changed_field(self, written: Event, read: Event) -> str | None:
        """Only one that the schema declares, since any other key is data."""
        assert self._schema is not None
        old, new = written.value, read.value
        if isinstance(old, dict) and isinstance(new, dict):
            for name in (n for each in self._schema.value_type().records for n in each.fields):
                if not _is_kept(old.get(name, new.get(name)), new.get(name), bool(read.unseen)):
                    return name
        return None

    def _skip_unreadable(self, message: RawMessage, reason: str) -> None:
        if not self._skips_unreadable:
            raise UsageError(
                f"the {message.place} cannot be read: {reason}. To export anyway, give "
                "--skip-unreadable."
            )
        self.losses["unreadable messages left out"] += 1

    def _skip_tombstone(self, message: RawMessage) -> None:
        if not self._skips_tombstones:
            raise UsageError(
                f"the {message.place} is a tombstone. To export anyway, give --skip-tombstones."
            )
        self.losses["tombstones left out"] += 1

    def _lose(self, message: RawMessage, fault: str, loss: str) -> None:
        if not self._lossy:
            raise UsageError(f"the {message.place} {fault}. To export anyway, give --lossy.")
        self.losses[loss] += 1


def changed_value(field: str | None = None) -> Loss:
    place = f" in {field}" if field else ""
    return f"would have a value changed{place}", f"messages with a value changed{place}"


def lost_fields(fields: str) -> Loss:
    return f"would lose {fields}", f"messages that lost {fields}"


def _is_kept(written: Any, read: Any, may_lack_fields: bool) -> bool:
    """Whether all of a value is still there as another schema read it, under whatever names."""
    if isinstance(written, dict) and isinstance(read, dict):
        renamed = [value for name, value in read.items() if name not in written]
        return all(
            _is_kept(value, read[name], may_lack_fields)
            if name in read
            else may_lack_fields or any(_is_kept(value, each, False) for each in renamed)
            for name, value in written.items()
        )
    if isinstance(written, list) and isinstance(read, list):
        return all(_is_kept(*pair, may_lack_fields) for pair in zip(written, read, strict=False))
    return bool(written == read or (written != written and read != read))  # NaN
