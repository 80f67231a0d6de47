"""The class that users extend, to encrypt or compress, say."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wiretag.serdes.schema import Schema
from wiretag.serdes.values.value_type import RecordField, RecordType

Hooks = tuple[Callable[[Any], Any], Callable[[Any], Any]]
"""`(encode, decode)`. Each returns a `str` for a `str`, and `bytes` for `bytes`."""


@dataclass(frozen=True)
class TransformContext:
    """The messages to which a transform is being bound."""

    schema: Schema
    """The schema that writes them, or that wrote them. It is never the reader's."""
    subject: str | None
    """On reading, the one that a serializer with the same arguments would use, if there is one."""


class Transform:
    """Changes messages as they are written, and changes them back as they are read.

    Override either method, or both. They run before the first message of a schema and subject, and
    may block: the async classes call them on a worker thread. The functions that they return run
    for each message, on any thread, and should not block.
    """

    def bind_field(
        self, field: RecordField, record: RecordType, context: TransformContext
    ) -> Hooks | None:
        """`(encode, decode)` for each string or bytes value in the field, or None to leave it."""
        return None

    def bind_body(self, context: TransformContext) -> Hooks | None:
        """`(encode, decode)` for the bytes after the schema id, or None to leave them."""
        return None


class RuleTransform(Transform):
    """One of a registry's rules, bound for one direction. Its errors never quote a value."""

    chooses_fields = False

    def bind_check(self, context: TransformContext) -> Callable[[bytes], bytes] | None:
        """What raises if a body breaks a condition, and else returns it. It sees plaintext."""
        return None

    def prepare(self) -> None:
        """Blocks, to get what encoding needs, or to renew it."""

    def can_decode(self) -> bool:
        """Blocks, to find out whether it has what decoding needs."""
        return True


class KeyNotCached(Exception):
    """From a rule's `decode`. Its `args` are what `Wait` takes to fetch the data key."""
