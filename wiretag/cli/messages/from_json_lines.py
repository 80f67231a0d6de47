"""Turns the JSON lines that `publish` reads into messages."""

from collections.abc import Iterable, Iterator
from typing import Any

from wiretag.adapters.headers import Pairs
from wiretag.adapters.tools.broker import RawMessage
from wiretag.adapters.tools.catalog import BROKERS
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.messages import metadata_json
from wiretag.cli.messages.schema_selection import SchemaSelection, SelectedSchema
from wiretag.cli.messages.spool import PendingMessage, SendOptions, Spool
from wiretag.cli.terminal import exact_json
from wiretag.serdes import framing
from wiretag.serdes.errors import EncodeError, SchemaError

_METADATA = {name for entry in BROKERS.values() for name in entry.metadata}
_MEMBERS = {
    "value",
    "bare",
    "schema_id",
    "writer_id",
    "id_in_header",
    "type",
    "key",
    "headers",
    *_METADATA,
}


def drafts(
    lines: Iterable[tuple[str, Any]], spool: Spool, sending: SendOptions, *, envelopes: bool
) -> Iterator[PendingMessage]:
    for place, data in lines:
        try:
            yield _draft(_checked(data) if envelopes else {"value": data}, spool, sending)
        except (EncodeError, SchemaError, UnicodeError, RecursionError) as error:
            reason = error if isinstance(error, SchemaError) else EncodeError.of(error).located
            raise UsageError(f"{place}: {reason}\nNothing was sent.") from None


def _checked(envelope: Any) -> dict[str, Any]:
    if isinstance(envelope, dict) and "raw" in envelope:
        raise EncodeError("this message was unreadable, so it has no value to publish")
    if not (isinstance(envelope, dict) and "value" in envelope):
        raise EncodeError('with --envelope, each line is an object that has a "value"')
    if unknown := envelope.keys() - _MEMBERS:
        raise EncodeError(f"an envelope has no {min(unknown)!r:.60}")
    return envelope


def _draft(envelope: dict[str, Any], spool: Spool, sending: SendOptions) -> PendingMessage:
    value, selected = _written(envelope, spool.values)
    key, key_selected = sending.key_for(envelope["value"]), None
    if key is None:
        try:
            key, key_selected = _key(envelope.get("key"), spool.keys)
        except EncodeError as error:
            raise error.in_field("(key)") from None
    headers = _headers(envelope.get("headers"))
    # An id in a header would win over our prefix.
    framing.remove_header(headers, is_key=False)
    if key_selected or sending.key is not None or sending.key_field is not None:
        framing.remove_header(headers, is_key=True)
    metadata = {
        name: metadata_json.from_json({"table": each}) if isinstance(each, dict) else each
        for name, each in envelope.items()
        if name in _METADATA
    }
    message, in_header = RawMessage(value, key, headers, metadata), envelope.get("id_in_header")
    return spool.draft(message, selected, key_selected, id_in_header=in_header is True)


def _written(
    envelope: dict[str, Any], selection: SchemaSelection
) -> tuple[bytes | None, SelectedSchema | None]:
    """Null is a tombstone, unless an id says that some schema wrote it."""
    data, schema_id = envelope["value"], envelope.get("schema_id")
    if envelope.get("bare") is True and not selection.is_given:
        return exact_json(data).encode(), None
    if data is None and schema_id is None and envelope.get("writer_id") is None:
        return None, None
    selected = selection.choose(schema_id, envelope.get("type"))
    return selected.write(data), selected


def _key(data: Any, selection: SchemaSelection) -> tuple[bytes | None, SelectedSchema | None]:
    if isinstance(data, dict) and "value" in data:
        return _written(data, selection)
    if data is not None and selection.is_given:
        raise EncodeError('with --key-schema, a key is written {"value": ...}')
    if isinstance(data, str):
        return data.encode(), None
    if isinstance(data, dict) and "base64" in data:
        return bytes(metadata_json.from_json(data)), None
    if data is not None:
        raise EncodeError('a key is text, {"base64": ...} or, to use a schema, {"value": ...}')
    return None, None


def _headers(data: Any) -> Pairs:
    given = [list(each) for each in data.items()] if isinstance(data, dict) else data or []
    if not (isinstance(given, list) and all(map(_is_header, given))):
        raise EncodeError("expected an object, or a list of [name, value]", "headers")
    return [(name, metadata_json.from_json(value)) for name, value in given]


def _is_header(pair: Any) -> bool:
    return isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str)
