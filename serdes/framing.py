"""Confluent's framing: a zero byte, the schema's id in four big-endian bytes, then the body."""

from wiretag.serdes.errors import DecodeError

PREFIX_LENGTH = 5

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


def split(data: bytes) -> tuple[int, int]:
    """The schema's id, and where the prefix ends."""
    if data[:1] != b"\0":
        raise DecodeError(f"it does not start with a schema id, and {_appearance(data)}")
    if len(data) < PREFIX_LENGTH:
        raise DecodeError(f"it is cut short within its prefix, at {len(data)} bytes")
    return int.from_bytes(data[1:PREFIX_LENGTH], "big"), PREFIX_LENGTH


def _appearance(data: bytes) -> str:
    if not data:
        return "is empty"
    opening = data[:64].removeprefix(b"\xef\xbb\xbf").lstrip()
    for starts, name in _LOOKS_LIKE.items():
        if opening.startswith(starts):
            return f"looks like {name}"
    return f"its first byte is {data[0]:#04x}, not 0"
