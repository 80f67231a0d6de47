"""STOMP 1.2's frames, to and from bytes."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_ESCAPES = {"\\": r"\\", "\n": r"\n", "\r": r"\r", ":": r"\c"}
_ESCAPING = str.maketrans(_ESCAPES)
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPE = re.compile(r"\\[\\nrc]")
_COMMAND = re.compile(rb"(CONNECTED|MESSAGE|RECEIPT|ERROR)\n")
_LONGEST_COMMAND = len("CONNECTED\n")
_HEARTBEATS = re.compile(rb"[\r\n]*")


class Frame(NamedTuple):
    """What the broker sent."""

    command: str
    headers: dict[str, str]
    body: bytes


def header_lines(headers: Mapping[str, str]) -> bytes:
    return "".join(
        f"{name.translate(_ESCAPING)}:{value.translate(_ESCAPING)}\n"
        for name, value in headers.items()
    ).encode()


class FrameReader:
    """Splits a connection's bytes into frames. Raises `ValueError` at what is not STOMP."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._head: tuple[str, dict[str, str]] | None = None
        self._searched = 0

    def feed(self, data: bytes) -> Iterator[Frame]:
        buffer = self._buffer
        buffer += data
        while head := self._head or self._read_head():
            if "content-length" in head[1]:
                if (end := int(head[1]["content-length"])) >= len(buffer):
                    return
                if end < 0 or buffer[end]:
                    raise ValueError("a frame does not end where its content-length says")
            elif (end := self._find(b"\0")) < 0:
                return
            body, self._head = bytes(buffer[:end]), None
            del buffer[: end + 1]
            yield Frame(*head, body)

    def _read_head(self) -> tuple[str, dict[str, str]] | None:
        buffer = self._buffer
        if heartbeats := _HEARTBEATS.match(buffer):
            del buffer[: heartbeats.end()]
        if len(buffer) >= _LONGEST_COMMAND and not _COMMAND.match(buffer):
            raise ValueError("its answer is not STOMP")
        if (end := self._find(b"\n\n")) < 0:
            return None
        command, *lines = buffer[:end].decode(errors="replace").split("\n")
        del buffer[: end + 2]
        headers: dict[str, str] = {}
        for line in lines:
            name, _, value = line.partition(":")
            if "\\" in line:
                name, value = _unescape(name), _unescape(value)
            headers.setdefault(name, value)
        self._head = command, headers
        return self._head

    def _find(self, end: bytes) -> int:
        """Goes on from where the last search gave up, so that a long frame is searched once."""
        found = self._buffer.find(end, self._searched)
        self._searched = 0 if found >= 0 else max(len(self._buffer) - len(end), 0)
        return found


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _UNESCAPES[escape[0]], text)
