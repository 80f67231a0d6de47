"""What became of each published message, and who has yet to be told of a failure."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import NamedTuple
from weakref import ref

from confluent_kafka import KafkaError, Message

from wiretag.adapters import forks
from wiretag.adapters.delivery.actions import RECHECK
from wiretag.adapters.delivery.errors import DeliveryTimeout, ProducerStopped
from wiretag.adapters.delivery.interceptors import Outgoing
from wiretag.adapters.delivery.output import Receipt
from wiretag.adapters.kafka.client import ProducerClient
from wiretag.adapters.log import logger
from wiretag.serdes.errors import DeliveryError, Undelivered

_MOST_KEPT = 100_000  # As many as librdkafka queues by default.
_LOG_INTERVAL = 10.0


class Position(NamedTuple):
    """Where Kafka has put a message."""

    topic: str
    partition: int
    offset: int

    @classmethod
    def of(cls, message: Message) -> "Position":
        return cls(message.topic(), message.partition(), message.offset())  # type: ignore[arg-type]


class Delivery:
    """A message that has been queued."""

    __slots__ = ("__weakref__", "_failures", "_outcome", "_own", "_receipt")

    def __init__(self, failures: "Failures", own: "Untold", receipt: Receipt | None) -> None:
        self._failures, self._own, self._receipt = failures, own, receipt
        self._outcome: Message | Failure | None = None

    def result(self, timeout: float | None = None) -> Position:
        """Waits for the broker's answer. Raises `DeliveryError` for this message alone."""
        deadline = monotonic() + (inf if timeout is None else timeout)
        client = self._failures.client
        while (outcome := self._outcome) is None:
            if self not in client.in_flight and self._outcome is None:
                raise DeliveryError("the message was published by the parent of this process")
            client.poll(max(min(RECHECK, deadline - monotonic()), 0))
            if self._outcome is None and monotonic() > deadline:
                raise DeliveryTimeout(
                    f"Kafka has not answered in {timeout:g} s. "
                    "The message is still queued, and may yet arrive."
                )
        if isinstance(outcome, Failure):
            self._failures.told(outcome, is_its_publisher=True)
            raise outcome.error
        return Position.of(outcome)

    def _report(self, error: KafkaError | None, message: Message) -> None:
        client = self._failures.client
        if error is None:
            self._outcome = message
            if self._receipt is not None:
                self._receipt.withdraw()
        else:
            fault = client.failure(message.topic(), error, message)
            self._outcome = self._failures.add(
                Failure(fault, message, self._receipt, self._own, ref(self))
            )
        client.in_flight.discard(self)
        if client.on_delivery is not None:
            client.tell_user(error, message)

    def _report_to(self, observed: Outgoing, error: KafkaError | None, message: Message) -> None:
        """Interceptors come first, so that a `flush` returns only once they have been told."""
        observed.delivered(
            None if error is None else self._failures.client.failure(message.topic(), error)
        )
        self._report(error, message)


@dataclass(eq=False)
class Failure:
    """A message that Kafka did not take, and the thread that must be told."""

    error: DeliveryError
    message: Message
    receipt: Receipt | None
    own: "Untold"
    """Of the thread that published the message."""
    delivery: "ref[Delivery]"

    @property
    def is_taken_over(self) -> bool:
        return self.receipt is not None and self.receipt.is_taken_over


Untold = dict[Failure, None]


class _Thread(threading.local):
    own: Untold | None = None
    """None until the thread has published."""


class Failures:
    """A failed delivery is raised to the thread that published it, and at the latest on closing."""

    def __init__(self, client: ProducerClient) -> None:
        self.client = client
        self.after_fork()
        forks.watch(self)

    def after_fork(self) -> None:
        self.thread = _Thread()
        self._never_raised: Untold = {}
        self._log_at = 0.0

    def add(self, failure: Failure) -> Failure:
        if failure.receipt is not None:
            failure.receipt.fail(failure.error)
        failure.own[failure] = self._never_raised[failure] = None
        if len(self._never_raised) > _MOST_KEPT:
            self._never_raised.pop(next(iter(self._never_raised.copy())), None)
        if monotonic() > self._log_at:  # Its thread may never come back to be told.
            self._log_at = monotonic() + _LOG_INTERVAL
            logger.error("%s", failure.error)
        return failure

    def told(self, failure: Failure, *, is_its_publisher: bool) -> None:
        self._never_raised.pop(failure, None)
        if is_its_publisher or failure.own is self.thread.own:
            failure.own.pop(failure, None)
        if failure.receipt is not None and is_its_publisher:
            failure.receipt.reported()
        elif failure.receipt is not None and not failure.receipt.is_blamed:
            failure.receipt.was_passed_on = True

    def raise_abandoned(self, own: Untold) -> None:
        """For a later `publish`: those that no `Delivery` and no consumer will report."""
        abandoned = [
            each
            for each in self._untold(own)
            if each.delivery() is None and not (each.receipt and each.receipt.is_blamed)
        ]
        self._raise(abandoned, is_its_publisher=False)

    def raise_own(self) -> None:
        """For `flush`. A thread that has published nothing can only be asking about the others."""
        if (own := self.thread.own) is None:
            self._raise(self._untold(self._never_raised), is_its_publisher=False)
        else:
            self._raise(self._untold(own), is_its_publisher=True)

    def raise_all(self) -> None:
        untold = self._untold(self._never_raised | (self.thread.own or {}))
        self._raise(untold, is_its_publisher=False)

    def _untold(self, failures: Untold) -> list[Failure]:
        for failure in [each for each in list(failures) if each.is_taken_over]:
            self._never_raised.pop(failure, None)
            failure.own.pop(failure, None)
        return [each for each in list(failures) if not each.is_taken_over]

    def _raise(self, failures: list[Failure], *, is_its_publisher: bool) -> None:
        for failure in failures:
            self.told(failure, is_its_publisher=is_its_publisher)
        if failures:
            raise combined([each.error for each in failures], [each.message for each in failures])


def combined(faults: list[DeliveryError], messages: Iterable[Message]) -> DeliveryError:
    """One error for them all, in the words of the gravest."""
    gravest = min(faults, key=lambda each: (not isinstance(each, ProducerStopped), each.retriable))
    if not isinstance(gravest, Undelivered):
        return gravest
    tally = f"{len(faults)} failed, and they are" if len(faults) > 1 else "It is"
    error = type(gravest)(f"{gravest}. {tally} in this error's .messages.", list(messages))
    error.retriable = gravest.retriable
    return error
