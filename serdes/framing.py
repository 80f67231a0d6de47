"""Confluent's wire format: the schema id that comes before the body, or in a header.

That prefix is the byte 00 and a four-byte id, or the byte 01 and a GUID.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from wiretag.serdes.errors import DecodeError, EncodeError

HEADERS = ("__value_schema_id", "__key_schema_id")

_PREFIX_LENGTHS = {b"\0": 5, b"\1": 17}

_LOOKS_LIKE = {
    (b"{", b"[", b'"'): "plain JSON",
    tuple(b"\x80" + bytes([protocol]) for protocol in range(2, 6)): "a pickle (never loaded)",
    (b"(dp", b"(lp", b"}q", b"]q", b"ccopy_reg\n"): "a pickle (never loaded)",
    (b"\xac\xed",): "Java serialization (never loaded)",
    (b"Obj\x01",): "an Avro container file",
    (b"\xc3\x01",): "Avro's single-object encoding",
    (b"\x03\x00", b"\x03\x05"): "AWS Glue's framing",
    (b"\x1f\x8b",): "gzip",
}


def prefix(schema_id: int) -> bytes:
    return b"\0" + schema_id.to_bytes(4, "big")


def is_framed(data: bytes) -> bool:
    return data[:1] in _PREFIX_LENGTHS


def split(data: bytes) -> tuple[int | UUID, int]:
    """The schema's id, and where the prefix ends."""
    if not is_framed(data):
        raise DecodeError(unframed(data))
    end = _PREFIX_LENGTHS[data[:1]]
    if len(data) < end:
        raise DecodeError(f"it is cut short within its prefix, at {len(data)} bytes")
    return UUID(bytes=data[1:end]) if data[0] else int.from_bytes(data[1:end], "big"), end


def unframed(data: bytes) -> str:
    return f"it does not start with a schema id, and {_appearance(data)}"


def header_prefix(header: object) -> bytes:
    # AMQP clients give bytes as text wherever they can.
    with suppress(UnicodeError):
        header = header.encode() if isinstance(header, str) else header
    if isinstance(header, bytes | bytearray):
        lead = bytes(header)
        if is_framed(lead) and len(lead) >= _PREFIX_LENGTHS[lead[:1]]:
            return lead
    raise bad_header(None)


def bad_header(schema_id: int | UUID | None) -> DecodeError:
    error = DecodeError("its schema id header is malformed")
    error.schema_id = schema_id
    return error


def remove_header(headers: Any, is_key: bool) -> None:
    """From a mapping or a list of pairs, in place."""
    name = HEADERS[is_key]
    try:
        if isinstance(headers, Mapping):
            if name in headers:
                del headers[name]  # type: ignore[attr-defined]
        else:
            headers[:] = [each for each in headers if each[0] != name]
    except TypeError:
        raise EncodeError(
            f"the stale header {name} must be removed, so pass the headers as a list or a dict"
        ) from None


def move_to_header(message: bytes, length: int, headers: Any, is_key: bool) -> bytes:
    """Adds the first `length` bytes to `headers`, in place, and returns the rest."""
    try:
        if isinstance(headers, Mapping):
            headers[HEADERS[is_key]] = message[:length]  # type: ignore[index]
        else:
            headers.append((HEADERS[is_key], message[:length]))
    except (AttributeError, TypeError):
        raise EncodeError(
            'with schema_id="header", the call needs a ctx whose headers are a list or a dict, '
            "and they must be sent with the message. For SerializingProducer, pass headers=[]"
        ) from None
    return message[length:]


def amqp_payload(body: bytes, headers: Mapping[str, Any] | None) -> bytes | None:
    """AMQP has no null body, so an empty one is a tombstone, unless a header gives it a schema."""
    return body if body or (headers and HEADERS[0] in headers) else None


def _appearance(data: bytes) -> str:
    if not data:
        return "is empty"
    opening = data[:64].removeprefix(b"\xef\xbb\xbf").lstrip()
    for starts, name in _LOOKS_LIKE.items():
        if opening.startswith(starts):
            return f"looks like {name}"
    return f"its first byte is {data[0]:#04x}, not 0 or 1"
