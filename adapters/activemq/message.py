"""A message, and how its key, headers and properties share STOMP's one list of text headers."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote, unquote, unquote_to_bytes

from wiretag.adapters.activemq.frames import Frame, header_lines
from wiretag.serdes.errors import EncodeError

COPIED = ("content-type", "correlation-id", "priority", "reply-to", "timestamp", "type")
"""The properties that a copy keeps. It must not expire, and is always persistent."""
UNSEEN_BODY = "it may be a JMS map, stream or object message, whose body STOMP does not show"

_KEY, _TEXT, _BYTES = "wiretag-key", "wiretag-text-", "wiretag-bytes-"
# The broker acts on these, or sets them. Some would make a message expire, or not persistent.
_RESERVED = re.compile(
    "|".join(COPIED)
    + "|ack|amq-msg-type|browser|content-length|destination|expires|message-id|persistent"
    "|receipt|redelivered|subscription|transaction|transformation"
    "|original-destination|originalExpiration|dlqDeliveryFailureCause"
    "|JMS(CorrelationID|DeliveryMode|Expiration|Priority|Redelivered|ReplyTo|Timestamp|Type)"
    f"|JMSX(DeliveryCount|GroupID|GroupSeq|UserID)|{_KEY}"
)
_NUMBER = re.compile("-?[0-9]{1,18}")
# Past these, the broker hangs up.
_LONGEST_HEADER, _MOST_HEADERS = 10_240, 1_000


@dataclass(eq=False, slots=True)
class Message:
    """A message on ActiveMQ."""

    body: bytes
    key: str | None = None
    headers: dict[str, Any] = field(default_factory=dict)
    """The application's own, each text or bytes."""
    properties: dict[str, str] = field(default_factory=dict)
    """The broker's, by STOMP's names, such as `message-id`, `redelivered` and `timestamp`."""
    is_text: bool = False
    """Whether it is anything but a JMS `BytesMessage`."""

    @classmethod
    def of(cls, frame: Frame) -> Self:
        message = cls(frame.body, is_text="content-length" not in frame.headers)
        for name, value in frame.headers.items():
            if name == _KEY:
                message.key = value
            elif _RESERVED.fullmatch(name):
                message.properties[name] = value
            elif name.startswith(_TEXT):
                message.headers[name.removeprefix(_TEXT)] = unquote(value)
            elif name.startswith(_BYTES):
                message.headers[name.removeprefix(_BYTES)] = unquote_to_bytes(value)
            else:
                message.headers[name] = value
        return message

    @property
    def sent_at(self) -> int | None:
        """Its timestamp in milliseconds. JMS writes 0 for none."""
        sent = self.properties.get("timestamp", "")
        return (int(sent) or None) if _NUMBER.fullmatch(sent) else None

    @property
    def has_unseen_body(self) -> bool:
        return self.is_text and not self.body

    def copy(self, headers: Iterable[tuple[str, Any]]) -> "Message":
        """To be sent in place of this one."""
        if self.has_unseen_body:
            raise EncodeError(f"{UNSEEN_BODY}. Move it with the broker's console")
        return Message(self.body, self.key, dict(headers), self.only(COPIED), self.is_text)

    def only(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.properties[name] for name in names if name in self.properties}

    def head(self, destination: str) -> bytes:
        """The header lines of a frame that sends it."""
        own = {"destination": destination, "persistent": "true", **self.properties}
        if not self.is_text:
            own["content-length"] = str(len(self.body))
        if self.key is not None:
            # The broker gives a group's messages to one consumer, but does not show it the group.
            own[_KEY] = own["JMSXGroupID"] = self.key
        if any("\0" in each for each in own.values()):
            raise EncodeError("STOMP cannot carry a NUL in a key or a property")
        if not all(_NUMBER.fullmatch(own.get(name, "0")) for name in ("priority", "timestamp")):
            raise EncodeError("a priority or a timestamp is a whole number")
        try:
            lines = header_lines(own | _as_text(self.headers))
        except UnicodeError:
            raise EncodeError("a key or a header has a lone surrogate, which is not text") from None
        if lines.count(b"\n") >= _MOST_HEADERS:
            raise EncodeError(f"ActiveMQ takes fewer than {_MOST_HEADERS:,} headers")
        if len(lines) > _LONGEST_HEADER and max(map(len, lines.split(b"\n"))) > _LONGEST_HEADER:
            raise EncodeError(f"ActiveMQ takes no header of over {_LONGEST_HEADER:,} bytes")
        return lines


def _as_text(headers: Mapping[str, Any]) -> dict[str, str]:
    """What could not arrive as it is gets a prefix to its name, and is percent-encoded."""
    text = {}
    for name, value in headers.items():
        if not isinstance(name, str) or not name or "\0" in name:
            raise EncodeError(f"a header's name is text with no NUL, not {name!r:.80}")
        if isinstance(value, bytes | bytearray) and b"\0" not in value:
            with suppress(UnicodeError):
                value = value.decode()
        if isinstance(value, bytes | bytearray):
            text[_BYTES + name] = quote(value)
        elif not isinstance(value, str):
            kind = type(value).__name__
            raise EncodeError(f"header {name!r:.80} must be text or bytes on ActiveMQ, not {kind}")
        elif "\0" in value or _RESERVED.fullmatch(name) or name.startswith((_TEXT, _BYTES)):
            text[_TEXT + name] = quote(value)
        else:
            text[name] = value
    return text
