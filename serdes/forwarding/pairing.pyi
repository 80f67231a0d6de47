from collections.abc import Callable, Iterable
from typing import Any, final

from wiretag.serdes.codec.nodes import Reader, Writer
from wiretag.serdes.forwarding.provenance import Provenance
from wiretag.serdes.forwarding.snapshot import Snapshot

NO_DEFAULT: object

class Rewrite:
    watches: bool
    def __init__(
        self,
        writer: Writer,
        pairing: Pairing | None = None,
        hidden: Reader | None = None,
        watches: bool = False,
    ) -> None: ...
    def watch(self, value: Any, data: bytes, start: int) -> Snapshot | None: ...
    def carry(self, old: Any, new: Any, snapshot: Snapshot | None) -> None: ...
    def encode(
        self, value: Any, data: bytes, start: int, snapshot: Snapshot | None, prefix: bytes
    ) -> bytes: ...

class Pairing:
    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any: ...
    def parts(
        self, was: Any, hidden: Any, provenance: Provenance
    ) -> Iterable[tuple[str, Pairing | None, Any, Any]]: ...
    def hides(self, hidden: Any) -> bool: ...

class ScalarPairing(Pairing):
    def __init__(self, sees: Reader, convert: Callable[[Any], Any]) -> None: ...
    def unchanged(self, value: Any, hidden: Any) -> bool: ...

@final
class FieldPairing:
    def __init__(
        self, name: str, written: str, pairing: Pairing | None, default: object = ...
    ) -> None: ...

class RecordPairing(Pairing):
    def define(
        self,
        fields: Iterable[FieldPairing],
        unseen: Iterable[str],
        own: dict[str, Any],
        defaults: dict[str, Any] | None = None,
    ) -> None: ...
