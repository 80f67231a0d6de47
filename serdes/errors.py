"""Every error that wiretag raises. Each class's docstring says what to do about it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from uuid import UUID

    from wiretag.serdes.mismatches import Finding


class WiretagError(Exception):
    """The base class of all of wiretag's errors."""


class SchemaError(WiretagError):
    """A schema is not valid. Fix the schema."""


class MissingExtra(WiretagError, ImportError):
    """A format or a command needs libraries that are not installed. Install the extra."""

    @classmethod
    def of(cls, feature: str, extra: str, error: ImportError) -> Self:
        return cls(
            f"{feature} needs {error.name}: install wiretag with its extra, wiretag[{extra}]"
        )


class IncompatibleSchema(SchemaError):
    """The registry refused a new version, for the reasons in `findings` where it gave any."""

    def __init__(self, message: str, findings: tuple[Finding, ...] = ()) -> None:
        super().__init__(message)
        self.findings = findings


class Redacted(Exception):
    """Replaces, in a traceback, an error whose text may quote the payload."""


class ValueFault(WiretagError):
    """The base class of `EncodeError` and `DecodeError`. `path` names the field at fault.

    These errors end up in logs and in dead letters' headers. So neither they nor their tracebacks
    show a value, a map's key, or the text of another error, which may quote those.
    """

    # A slot is not pickled, and another library's error may not survive that.
    __slots__ = ("original",)

    def __init__(self, reason: str, path: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = path
        self.original: Exception | None = None
        """The error that led to this one, such as a validator's. It may quote the payload."""
        self.__suppress_context__ = True

    @classmethod
    def of(cls, error: Exception) -> Self:
        """`error` if it is of this class, else one of this class that it caused."""
        if isinstance(error, cls):
            return error
        if isinstance(error, ENVIRONMENT_ERRORS):
            raise error
        unicode = isinstance(error, UnicodeError)
        reason = "text is not valid UTF-8" if unicode else f"it caused {type(error).__name__}"
        return cls(reason).caused_by(error)

    def caused_by(self, error: Exception) -> Self:
        """A traceback will show where `error` was raised, but not what it said."""
        self.original = error
        stand_in = Redacted(f"{type(error).__name__}, which is in .original of the error below")
        self.__cause__ = stand_in.with_traceback(error.__traceback__)
        return self

    def in_field(self, name: str) -> Self:
        self.path = join_path(name, self.path)
        return self

    def in_item(self, index: int) -> Self:
        """Of a list."""
        return self.in_field(f"[{index}]" if type(index) is int else "[]")

    def in_entry(self) -> Self:
        """Of a map. Its key is part of the payload."""
        return self.in_field("[]")

    @property
    def located(self) -> str:
        return f"{self.path}: {self.reason}" if self.path else self.reason


class EncodeError(ValueFault):
    """The value does not fit the schema, at `path`. Fix the value."""

    schema_name: str | None = None

    def __str__(self) -> str:
        return f"cannot write {self.schema_name or 'the value'}: {self.located}"


class DecodeError(ValueFault):
    """This message cannot be read, and a retry will not help. Dead-letter it, or skip it."""

    schema_id: int | UUID | None = None
    offset: int | None = None
    """How far into the message the reader had come, in bytes."""
    index: int | None = None
    """The message's position among those that `to_arrow` was given."""

    advice = "Dead-letter or skip it, and check its producer."

    def advising(self, advice: str) -> Self:
        """Replaces the advice, where the producer is not at fault."""
        self.advice = advice
        return self

    def __str__(self) -> str:
        origin = "" if self.schema_id is None else f" of schema id {self.schema_id}"
        which = "a message" if self.index is None else f"the message at index {self.index}"
        return f"cannot read {which}{origin}: {self.located}. {self.advice}"


class UnknownSchema(DecodeError):
    """The registry has no schema with the message's id."""

    advice = "Check that its producer and this consumer use the same registry."


class UnknownType(DecodeError):
    """The message is a type of event that this reader has no schema for."""

    advice = "Skip it, or give the reader a schema for that type."


class RegistryError(WiretagError):
    """The registry refused a request. The message is good: retry it once the cause is fixed."""


class RegistryUnavailable(RegistryError):
    """The registry could not answer. Keep the message, and retry."""


class KmsUnavailable(RegistryUnavailable):
    """The key management service could not answer. Keep the message, and retry."""


class RuleError(WiretagError):
    """A registry's rule or a transform cannot be run. The message is good, so do not skip it."""


class DeliveryError(WiretagError):
    """The broker refused a message, or has not acknowledged it."""

    retriable = False
    """Whether the failure is temporary, so that publishing the same message again can work."""


class Undelivered(DeliveryError):
    """Deliveries that failed after `publish` had returned. `messages` are the client's own."""

    def __init__(self, reason: str, messages: Sequence[Any] = ()) -> None:
        super().__init__(reason)
        self.messages = messages


class BrokerError(WiretagError):
    """A broker client failed on its settings, permissions or connection. Fix that, and retry."""


ENVIRONMENT_ERRORS = (MemoryError, MissingExtra, RegistryError, RuleError)
"""Errors that say nothing about the message being read, and so must not dead-letter it."""


def guarded(
    function: Callable[[Any], Any], what: str, advice: str = DecodeError.advice
) -> Callable[[Any], Any]:
    """Turns the errors of a user's function into a `DecodeError` that names it as `what`."""

    def call(given: Any) -> Any:
        try:
            return function(given)
        except ENVIRONMENT_ERRORS:
            raise
        except Exception as error:
            fault = DecodeError(f"{what} raised {type(error).__name__}").caused_by(error)
        raise fault.advising(advice)

    return call


def join_path(outer: str, inner: str) -> str:
    """`items` and `[2].price` make `items[2].price`."""
    dot = "." if outer and inner and not inner.startswith("[") else ""
    return f"{outer}{dot}{inner}"
