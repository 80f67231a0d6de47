"""Subclasses of the public errors, for the cases that a consumer treats differently."""

from inspect import iscoroutine
from typing import Self

from wiretag.serdes.errors import (
    ENVIRONMENT_ERRORS,
    BrokerError,
    DecodeError,
    DeliveryError,
    RegistryUnavailable,
    SchemaError,
    Undelivered,
    WiretagError,
)


class HandlerMisuse(TypeError):
    """A handler returned something that has yet to run, so its event has not been handled."""

    @classmethod
    def of(cls, result: object, advice: str) -> Self:
        if iscoroutine(result):
            result.close()
        return cls(f"the handler returned a {type(result).__name__}, which has not run. {advice}.")


THE_SERVICES_FAULTS = (*ENVIRONMENT_ERRORS, BrokerError, SchemaError, HandlerMisuse)
"""Every event would fail in the same way, and the whole stream would go to the dead letters."""


class NeverAwaited(DeliveryError, HandlerMisuse):
    """A handler called an async `publish`, `forward` or `reject`, and dropped the coroutine."""


class DeliveryLimit(DecodeError):
    """Consumers keep exiting while they have this message, and the broker would soon drop it."""

    advice = "Set it aside, and see why its handler does not return."


class DeliveryTimeout(DeliveryError, TimeoutError):
    """The broker has not answered in time. The message may still arrive."""


class BatchRefused(Undelivered):
    """The broker refused the batch that the message was in, perhaps for another message's fault."""


class ProducerStopped(Undelivered, BrokerError):
    """The fault is the producer's and not the message's: its rights, or its connection."""


class TransactionAborted(DeliveryError):
    """The open transaction cannot be committed. Its events are handled again, in a new one."""

    retriable = True


def delivery_error(reason: str, *, retriable: bool) -> DeliveryError:
    error = DeliveryError(reason)
    error.retriable = retriable
    return error


def as_failure(error: BaseException, what_happened: str) -> DeliveryError:
    """For a consumer to deal with, if `error` ends a task that nobody awaits."""
    if isinstance(error, DeliveryError):
        return error
    said = f": {error}" if isinstance(error, WiretagError) else ""
    reason = f"{what_happened}: {type(error).__name__}{said}"
    if isinstance(error, RegistryUnavailable):
        return delivery_error(reason, retriable=True)
    return (ProducerStopped if isinstance(error, THE_SERVICES_FAULTS) else DeliveryError)(reason)
