"""A broker, a registry, handlers and a driver for `ConsumerState`, all moved by one seed.

The simulated broker checks each commit against what has really happened to the messages.
"""

from collections import Counter
from dataclasses import dataclass, field
from math import inf
from random import Random

from wiretag import DecodeError, DeliveryError, RegistryUnavailable
from wiretag.adapters import Retry
from wiretag.adapters.delivery.actions import (
    DRAIN_TIMEOUT,
    AbortTransaction,
    Commit,
    CommitTransaction,
    FetchSchema,
    Poll,
    Sleep,
    Stop,
)
from wiretag.adapters.delivery.errors import BatchRefused, delivery_error
from wiretag.adapters.delivery.options import Run, Settings
from wiretag.adapters.delivery.output import current, hold_input
from wiretag.adapters.delivery.records import ConsumerRecord
from wiretag.adapters.delivery.state import ConsumerState
from wiretag.serdes.asynchronous import Miss

STYLES = ("loop", "manual", "batches", "run", "workers", "exactly once", "exactly once, workers")
FLAWS = (None,) * 9 + ("unreadable", "poison", "output too large")
MAX_STEPS = 20_000


@dataclass(eq=False)
class Message:
    partition: int
    offset: int
    key: tuple
    schema_id: int
    flaw: str | None
    attempts: list = field(default_factory=list)
    has_raised: bool = False
    is_dead_lettered: bool = False
    is_committed: bool = False
    copies_seen: int = 0
    """Of its output or its dead letter, by a reader of committed transactions."""

    @property
    def is_safe(self):
        return self.is_dead_lettered or any(each.is_safe for each in self.attempts)


@dataclass(eq=False)
class Event:
    message: Message
    schema_id: int
    value = writer = None


@dataclass(eq=False)
class Attempt:
    record: ConsumerRecord
    event: Event
    context: object
    has_published: bool = False
    is_confirmed: bool = False
    has_returned: bool = False
    receipt: object = None

    @property
    def is_safe(self):
        return self.has_returned and self.is_confirmed


class Simulation:
    name = "the simulated producer"
    has_dead_letter = True
    lag = None

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.style = STYLES[seed % len(STYLES)]
        self.is_transactional = self.style.startswith("exactly once")
        self.broker = "simulated"
        self.commits_offsets = self.is_transactional or random.random() < 0.5
        self.window, self.workers = random.randint(2, 12), 3 if "workers" in self.style else 1
        self.logs = [
            [
                Message(p, n, (p, random.randrange(3)), random.randrange(2), random.choice(FLAWS))
                for n in range(size)
            ]
            for p, size in enumerate([random.randint(1, 7), random.randint(1, 4)])
        ]
        self.messages = [message for log in self.logs for message in log]
        self.faults_left = random.randint(1, 8)
        self.now = self.registry_back_at = 0.0
        self.happened = Counter()
        self.state = None
        self.restart()

    def play(self):
        try:
            for _ in range(MAX_STEPS):
                if all(each.is_committed for each in self.messages):
                    break
                self.step()
            else:
                raise AssertionError("it makes no progress")
        finally:
            self.state.output.close()
        if self.is_transactional:
            assert [each.copies_seen for each in self.messages] == [1] * len(self.messages)

    def step(self):
        roll = self.random.random()
        if roll < 0.05 and self.strikes():
            self.random.choice(
                [
                    self.rebalance,
                    self.lose,
                    self.restart,
                    self.fail_registry,
                    self.publish_unrelated,
                ]
            )()
        elif roll < 0.3 and self.unanswered:
            self.answer()
        elif roll < 0.65 and self.attempts:
            self.advance(self.random.choice(self.attempts))
        elif roll < 0.75 and self.workers > 1:
            if len(self.attempts) < self.workers and (record := self.state.take(self.now)):
                self.start(record)
        elif roll < 0.8 and self.fetches:
            self.fetches.pop().run()
        elif self.is_driver_free:
            self.drive()

    def strikes(self, chance=1.0):
        if is_struck := self.faults_left > 0 and self.random.random() < chance:
            self.faults_left -= 1
        return is_struck

    # The source

    @property
    def assignment(self):
        return tuple(self.positions) or None

    @property
    def is_paused(self):
        return len(self.uncommitted) >= self.window

    def read(self, message):
        if message.schema_id not in self.schemas:
            raise Miss(
                message.schema_id, self.ask_registry, lambda _: self.schemas.add(message.schema_id)
            )
        if message.flaw == "unreadable":
            raise DecodeError("it is damaged")
        return Event(message, message.schema_id)

    def ask_registry(self):
        if self.now < self.registry_back_at:
            raise RegistryUnavailable("it is down")

    def key(self, message):
        return message.key

    def place(self, message):
        return f"{message.partition}:{message.offset}"

    def origin(self, message):
        return {}

    def collect(self):
        pass

    # The driver

    @property
    def is_driver_free(self):
        return self.workers > 1 or self.style == "manual" or not self.attempts

    def drive(self):
        is_filling = bool(self.batch)
        match step := self.state.next(self.now, self.fill_by if is_filling else inf):
            case ConsumerRecord() if self.style == "batches":
                self.batch.append((step, step.event))
                self.fill_by = self.fill_by if is_filling else self.now + 0.05
                if len(self.batch) == 3:
                    self.start_batch()
            case ConsumerRecord():
                self.start(step)
            case Stop():
                try:
                    self.state.raise_error()
                except DeliveryError:
                    self.happened["a loop that raised"] += 1
                    self.state.end(self.loop, early=True)
                    self.batch, self.loop = [], self.state.begin(self.run)
                    self.abort()
                else:
                    assert is_filling, "it stopped for no reason"
                    self.start_batch()
            case _:
                self.perform(step)

    def perform(self, step):
        match step:
            case Poll():
                self.poll(step)
            case Sleep(seconds):
                self.now += seconds
            case FetchSchema():
                self.fetches.append(step)
            case Commit(messages):
                self.commit(messages)
            case CommitTransaction(messages):
                assert not self.attempts
                is_committed = not (self.is_spoilt or self.strikes(0.1))
                if is_committed:
                    self.commit(messages)
                    for message in self.transaction:
                        message.copies_seen += 1
                    self.transaction = []
                self.state.transaction_ended(is_committed=is_committed)
            case AbortTransaction():
                self.happened["an abort"] += 1
                self.abort()
            case letter:
                letter.receipt.is_sent = True
                self.unanswered.append(lambda: self.answer_letter(letter))

    def abort(self):
        self.transaction, self.is_spoilt = [], False

    def poll(self, request):
        for partition in range(len(self.logs)) if request.may_subscribe else ():
            self.positions.setdefault(partition, 0)
        fetched = []
        for partition, position in self.positions.items():
            for message in self.logs[partition][position : position + self.random.randrange(4)]:
                if not self.is_paused:
                    self.positions[partition] += 1
                    if not message.is_committed:
                        self.uncommitted.add(message)
                        fetched.append((partition, message))
        self.state.received(fetched)
        self.now += 0.001 if fetched else request.timeout

    def commit(self, messages):
        for last in messages:
            assert last in self.uncommitted, "it committed a message that it does not have"
            covered = (
                self.logs[last.partition][: last.offset + 1] if self.commits_offsets else [last]
            )
            for message in covered:
                assert message.is_safe, f"{self.place(message)} was committed too early"
                message.is_committed = True
                self.uncommitted.discard(message)

    # The handlers

    def start(self, record, event=None, context=None):
        event = event or record.event
        message = event.message
        if self.run is not None:
            assert message.key not in [each.event.message.key for each in self.attempts]
            for earlier in self.logs[message.partition][: message.offset]:
                if earlier.key == message.key and earlier.flaw is None:
                    is_over = [a.has_returned or a.record.is_given_up for a in earlier.attempts]
                    assert any(is_over), "it is out of order"
        self.attempts.append(attempt := Attempt(record, event, context or event))
        message.attempts.append(attempt)

    def start_batch(self):
        kept = [each for each in self.batch if id(each[1]) in self.state.handling]
        self.batch, events = [], [event for _, event in kept]
        for record, event in kept:
            self.start(record, event, events)

    def advance(self, attempt):
        """First it publishes, and then it returns or raises."""
        message, state = attempt.event.message, self.state
        if message.flaw != "poison" and not attempt.has_published:
            return self.publish(attempt)
        self.attempts.remove(attempt)
        has_failed = message.flaw == "poison" or self.strikes(0.1)
        message.has_raised |= has_failed
        if self.run is not None:
            attempt.has_returned = not has_failed
            self.happened["a handler's error"] += has_failed
            return state.handled(
                attempt.record, attempt.event, KeyError() if has_failed else None, self.now
            )
        if has_failed or message.flaw == "output too large":
            letter = state.rejected(attempt.event, "it is no use")
            return letter and self.perform(letter)
        attempt.has_returned = True
        return state.finished(attempt.event)

    def publish(self, attempt):
        message, attempt.has_published = attempt.event.message, True
        # From a pool's thread, nothing says which event a message is for.
        is_pooled = (
            not self.is_transactional and message.flaw is None and self.random.random() < 0.3
        )
        current.set(None if is_pooled else attempt.context)
        receipt = hold_input(self, attempt.event if message.flaw else None)  # As `forward` does.
        if self.is_transactional and not (receipt and receipt.causes[self.state.output]):
            return  # The producer refuses, since the event has been revoked.
        if receipt is not None:
            receipt.is_sent = True

        (batch := self.output_batch).append(message.flaw)

        def answer():
            if batch is self.output_batch:
                self.output_batch = []
            is_refused = "output too large" in batch and self.run and not is_pooled
            if is_refused or message.flaw == "output too large" or self.strikes(0.2):
                self.happened["failed output"] += 1
                self.is_spoilt = True
                failure = delivery_error("refused", retriable=message.flaw is None)
                if receipt is not None:
                    receipt.fail(BatchRefused("too large", []) if is_refused else failure)
            else:
                attempt.is_confirmed = True
                self.transaction.append(message)
                if receipt is not None:
                    receipt.withdraw()

        self.unanswered.append(answer)

    def answer(self):
        self.unanswered.pop(self.random.randrange(len(self.unanswered)))()

    def answer_letter(self, letter):
        if self.strikes(0.2):
            self.is_spoilt = True
            letter.settle("refused", retriable=self.is_transactional)
        else:
            self.happened["a dead letter"] += 1
            assert letter.message.flaw or letter.message.has_raised, "a good event was set aside"
            letter.message.is_dead_lettered = True
            self.transaction.append(letter.message)
            letter.settle()

    # The faults

    def rebalance(self):
        self.happened["a rebalance"] += 1
        deadline = self.now + DRAIN_TIMEOUT
        while (step := self.state.drain(self.now, deadline)) is not None:
            self.perform(step)
            if isinstance(step, Sleep):
                if self.unanswered:
                    self.answer()
                elif self.workers > 1 and self.attempts:
                    self.advance(self.random.choice(self.attempts))
                else:
                    self.now += 1
        self.lose()

    def lose(self):
        self.happened["a revocation"] += 1
        gone = {p for p in self.positions if not self.commits_offsets or self.random.random() < 0.7}
        self.state.revoked(gone)
        self.positions = {p: position for p, position in self.positions.items() if p not in gone}
        self.uncommitted = {each for each in self.uncommitted if each.partition not in gone}

    def restart(self):
        """As after kill -9."""
        if self.state is not None:
            self.state.output.close()
        self.state = ConsumerState(self, Settings(auto_done=self.style != "manual"))
        self.positions, self.uncommitted, self.schemas = {}, set(), set()
        self.attempts, self.unanswered, self.fetches, self.batch = [], [], [], []
        self.output_batch = []
        self.abort()
        self.run = None
        if self.style not in ("loop", "manual", "batches"):
            retries = [Retry(attempts=self.random.randint(1, 3), delay=0.05)]
            self.run = Run(retries, self.workers, None, self.is_transactional, self.workers == 1)
        self.loop = self.state.begin(self.run)

    def fail_registry(self):
        self.happened["an outage"] += 1
        self.schemas.clear()
        self.registry_back_at = self.now + self.random.uniform(0, 0.5)

    def publish_unrelated(self):
        """As a web request's thread does. It is told of its failure."""
        current.set(None)
        if receipt := hold_input(self, None):
            receipt.is_sent = True
            self.unanswered += [
                lambda: (
                    receipt.fail(DeliveryError("refused")),
                    self.unanswered.append(receipt.reported),
                )
            ]
