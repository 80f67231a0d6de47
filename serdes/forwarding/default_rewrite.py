"""`forward` for a format that cannot merge an edit with what the reader did not see."""

from collections.abc import Callable
from typing import Any

from wiretag.serdes.codec.nodes import Reader, Writer
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.forwarding.snapshot import Snapshot


class WholeValueRewrite(Rewrite):
    """Writes the reader's value as it stands, if the reader saw the whole message. Else refuses.

    `sees` reads a body as the reader does, and `as_written` as its writer does.
    """

    def __init__(
        self,
        writer: Writer,
        sees: Reader,
        as_written: Reader,
        unseen: tuple[str, ...],
        passed_over: Callable[[bytes], tuple[str, ...]] | None,
    ) -> None:
        # Watching is what stops a handler from moving a part with unseen fields to another event.
        super().__init__(writer, watches=bool(unseen))
        self._writer, self._sees, self._as_written = writer, sees, as_written
        self._unseen, self._passed_over = unseen, passed_over

    def encode(
        self, value: Any, data: bytes, start: int, snapshot: Snapshot | None, prefix: bytes
    ) -> bytes:
        reason = "this format cannot forward an edited event whose reader lacks some of it"
        if self._unseen:
            raise EncodeError(f"{reason}; add the field to the reader's schema", self._unseen[0])
        body = data[start:]
        # A read can also lose a value's precision, or a symbol that the reader lacks.
        again = self._writer.encode(self._sees.decode(body))
        if (self._passed_over and self._passed_over(body)) or not same(
            self._as_written.decode(body), self._as_written.decode(again)
        ):
            raise EncodeError(f"{reason}; read it with the writer's schema")
        return self._writer.encode(value, prefix)
