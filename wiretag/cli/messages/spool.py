"""Messages wait in a temporary file until every one has been checked, and are then sent."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Annotated, Any, NamedTuple

import typer

from wiretag.adapters.tools.broker import Broker, RawMessage
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import terminal
from wiretag.cli.messages.schema_selection import UNREGISTERED, SchemaSelection, SelectedSchema
from wiretag.cli.option_groups import OptionGroup
from wiretag.cli.options import IgnoreRules
from wiretag.registry_client import Registry
from wiretag.serdes import framing
from wiretag.serdes.errors import EncodeError, WiretagError
from wiretag.serdes.rules.rule_sets import RuleCheck
from wiretag.serdes.schema import Schema
from wiretag.serdes.transforms.pipeline import body_start
from wiretag.serdes.values.json_scalars import is_whole_number

_BATCH_MESSAGES = 2_000
_BATCH_BYTES = 4_000_000

_SUBJECT = typer.Option(
    "--subject",
    metavar="NAME",
    help="The subject. By default TOPIC-value, or the type's full name where there is no topic.",
)
_KEY = typer.Option(
    "--key", "--routing-key", metavar="TEXT", help="The key, or routing key, of every message."
)
_KEY_FIELD = typer.Option("--key-field", metavar="FIELD", help="Take each key from this field.")
_ID_IN_HEADER = typer.Option(
    "--id-in-header", help="Put each value's schema id in a header, and leave its body bare."
)
_DRY_RUN = typer.Option("--dry-run", help="Check the messages, but register and send nothing.")


@dataclass(frozen=True)
class SendOptions(OptionGroup):
    """The options that `publish` and `import` share."""

    subject: Annotated[str | None, _SUBJECT] = None
    key: Annotated[str | None, _KEY] = None
    key_field: Annotated[str | None, _KEY_FIELD] = None
    id_in_header: Annotated[bool, _ID_IN_HEADER] = False
    dry_run: Annotated[bool, _DRY_RUN] = False
    ignore_rules: IgnoreRules = None

    def __post_init__(self) -> None:
        if self.key is not None and self.key_field is not None:
            raise UsageError("give --key or --key-field, not both")

    def key_for(self, data: Any) -> bytes | None:
        """From a value's JSON form. None if the options do not say."""
        key: Any = self.key
        if self.key_field is not None:
            key = data.get(self.key_field) if isinstance(data, dict) else None
            if is_whole_number(key):
                key = int(key)
            if type(key) not in (str, int):
                raise EncodeError("--key-field needs text or a whole number here", self.key_field)
        return None if key is None else str(key).encode(errors="surrogateescape")


class PendingMessage(NamedTuple):
    """A checked message. Its value or key may still have a placeholder for a new schema's id."""

    message: RawMessage
    value_is_new: bool
    key_is_new: bool
    header_length: int
    """How much of the value's start goes into the schema id header."""


class Spool:
    """Checks every message, then registers any new schema, and then sends them all."""

    def __init__(
        self,
        broker: Broker,
        name: str,
        registry: Registry,
        sending: SendOptions,
        schema: Schema | None,
        key_schema: Schema | None = None,
    ) -> None:
        topic = name if broker.has_topics else None
        rules = RuleCheck(sending.ignore_rules or ())
        self.values = SchemaSelection(
            registry, schema, sending.subject or (topic and f"{topic}-value"), rules
        )
        self.keys = SchemaSelection(registry, key_schema, topic and f"{topic}-key", rules)
        self._broker = broker
        self._name = name
        self._dry_run, self._id_in_header = sending.dry_run, sending.id_in_header

    def draft(
        self,
        message: RawMessage,
        selected: SelectedSchema | None,
        key_selected: SelectedSchema | None = None,
        *,
        id_in_header: bool = False,
    ) -> PendingMessage:
        """Checks a message, given the schemas that wrote its value and its key."""
        length = 0
        if selected:
            if id_in_header or self._id_in_header:
                length = body_start(selected.prefix + selected.schema.marker, selected.schema)
            message = self._broker.with_schema(
                message, selected.schema, is_new=self.values.is_given
            )
        self._broker.check(message)
        return PendingMessage(message, _is_new(selected), _is_new(key_selected), length)

    def send(self, drafts: Iterable[PendingMessage]) -> None:
        try:
            with TemporaryFile() as file:
                total = _fill(file, drafts)
                self._broker.find(self._name)
                if self._dry_run:
                    self.values.dry_run()
                    self.keys.dry_run()
                    terminal.note(f"Checked {terminal.counted(total)}, and sent none.")
                else:
                    self._send(_batches_in(file), total)
        except OSError as error:
            raise UsageError(f"cannot read the input, or keep it in TMPDIR: {error}") from None

    def _send(self, batches: Iterator[list[PendingMessage]], total: int) -> None:
        value_prefix, key_prefix, sent = self.values.register(), self.keys.register(), 0
        try:
            with terminal.working(f"Sending {terminal.counted(total)}") as progress:
                for batch in batches:
                    messages = [_finished(each, value_prefix, key_prefix) for each in batch]
                    self._broker.send(self._name, messages)
                    progress(sent := sent + len(batch))
        except (WiretagError, KeyboardInterrupt):
            unsure = min(total - sent, _BATCH_MESSAGES)
            terminal.warn(
                f"the first {sent:,} of {total:,} messages are published; some of the next "
                f"{unsure:,} may be too"
            )
            raise
        terminal.note(f"Published {terminal.counted(total)}.")


def _is_new(selected: SelectedSchema | None) -> bool:
    return selected is not None and selected.prefix == UNREGISTERED


def _fill(file: IO[bytes], drafts: Iterable[PendingMessage]) -> int:
    """The file has no name, so nothing else can put a pickle in it."""
    batch: list[PendingMessage] = []
    size = total = 0
    with terminal.working("Checking") as progress:
        for total, draft in enumerate(drafts, 1):
            batch.append(draft)
            value, key, headers, _ = draft.message
            size += len(value or b"") + len(key or b"") + (len(repr(headers)) if headers else 0)
            if len(batch) == _BATCH_MESSAGES or size > _BATCH_BYTES:
                pickle.dump(batch, file)
                batch, size = [], 0
                progress(total)
    pickle.dump(batch, file)
    file.flush()
    return total


def _batches_in(file: IO[bytes]) -> Iterator[list[PendingMessage]]:
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)


def _finished(draft: PendingMessage, value_prefix: bytes, key_prefix: bytes) -> RawMessage:
    value, key, headers, metadata = draft.message
    if value and draft.value_is_new:
        value = value_prefix + value.removeprefix(UNREGISTERED)
    if key and draft.key_is_new:
        key = key_prefix + key.removeprefix(UNREGISTERED)
    if value and draft.header_length:
        headers = list(headers or ())
        value = framing.move_to_header(value, draft.header_length, headers, is_key=False)
    return RawMessage(value, key, headers, metadata)
