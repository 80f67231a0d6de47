"""Converts messages of any schema version to a container's one schema, and counts what is lost."""

from collections import Counter
from typing import IO

from wiretag.adapters.tools.broker import RawMessage
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.avro_containers.blocks import BlockWriter
from wiretag.cli.avro_containers.records import RecordCodec, is_kept
from wiretag.cli.messages.decryption import RuleOptions
from wiretag.cli.messages.to_json_lines import MessageReader, explained
from wiretag.registry_client import Registry
from wiretag.serdes import framing
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.formats.avro import Avro
from wiretag.serdes.schema import Schema


class Exporter:
    """Writes messages to a container. With no `schema`, all must have the first message's."""

    def __init__(
        self,
        file: IO[bytes],
        codec: str,
        registry: Registry,
        schema: Schema | None,
        lossy: bool,
        rules: RuleOptions,
    ) -> None:
        self.exported = 0
        self.losses: Counter[str] = Counter()
        self._file = file
        self._codec = codec
        self._lossy, self._masks = lossy, not rules.decrypt
        self._as_written = MessageReader(registry, None, rules)
        self._as_given = MessageReader(registry, schema, rules) if schema else None
        self._schema: Schema | None = None
        if schema:
            self._begin(schema)

    def add(self, message: RawMessage) -> None:
        try:
            body = self._body(message)
        except (DecodeError, EncodeError) as error:
            reason = explained(error) if isinstance(error, DecodeError) else error.located
            self._lose(message, f"cannot be read: {reason}", "unreadable messages left out")
            return
        if body is None:
            self._lose(message, "is a tombstone", "tombstones left out")
            return
        self._blocks.write(self._records.of_body(body))
        self.exported += 1
        if message.key:
            self.losses["keys left out, since a container has none"] += 1
        if any(name not in framing.HEADERS for name, _ in message.headers or ()):
            self.losses["messages' headers left out, since a container has none"] += 1

    def finish(self) -> None:
        if self._schema is None:
            raise UsageError("there is no message to take the schema from; give --schema")
        self._blocks.flush()

    def _begin(self, schema: Schema) -> None:
        if not isinstance(schema, Avro):
            raise UsageError(f"a container holds Avro, not {schema.described}; use tail instead")
        self._schema, self._writer = schema, schema.writer()
        self._records = RecordCodec(schema)
        self._blocks = BlockWriter(self._file, schema, self._codec)

    def _body(self, message: RawMessage) -> bytes | None:
        written = self._as_written.event(message)
        if written.writer is None or written.schema_id is None:
            return None
        if written._decoded.encrypted and self._masks:
            self.losses["messages' encrypted fields masked; --decrypt exports them"] += 1
        if self._schema is None:
            branch = written.writer  # A container's schema is the whole document.
            self._begin(branch.from_registry(branch.text, branch.imports))
        assert self._schema
        if written.writer.digest == self._schema.digest:
            return written.writer.marker + written._body()
        if self._as_given is None:
            raise UsageError(
                f"the {message.place} has another schema than those before it, and a container "
                "has one. Choose it with --schema or --subject."
            )
        return self._converted(message, written, self._as_given.event(message))

    def _converted(self, message: RawMessage, written: Event, read: Event) -> bytes:
        body = self._writer.encode(read.value)
        if read.unseen:
            fields = ", ".join(read.unseen)
            self._lose(message, f"would lose {fields}", f"messages that lost {fields}")
        elif not is_kept(written.value, read.value):
            self._lose(message, "would have a value changed", "messages with a value changed")
        return body

    def _lose(self, message: RawMessage, fault: str, loss: str) -> None:
        if not self._lossy:
            raise UsageError(f"the {message.place} {fault}. To export anyway, give --lossy.")
        self.losses[loss] += 1
