"""The policy that both brokers share, with bytes for messages and a clock of the test's own."""

import logging
from types import SimpleNamespace

import pytest

from wiretag import (
    Avro,
    BrokerError,
    DecodeError,
    Deserializer,
    Registry,
    RegistryUnavailable,
    Serializer,
    UnknownSchema,
    limits,
)
from wiretag.adapters.delivery.actions import FetchSchema, Poll, Sleep, Stop
from wiretag.adapters.delivery.dead_letters import DeadLetter
from wiretag.adapters.delivery.options import Settings
from wiretag.adapters.delivery.records import ConsumerRecord
from wiretag.adapters.delivery.state import ConsumerState
from wiretag.adapters.headers import reason_for

COUNTS = Avro({"type": "map", "values": {"type": "array", "items": "boolean"}})


def unknown(schema_id):
    return b"\0" + schema_id.to_bytes(4, "big")


class Desk:
    """The least of a broker and a driver."""

    broker = "fake"
    commits_offsets = is_paused = False
    assignment, lag = (), None

    def __init__(self, has_dead_letter=True, **options):
        self.now, self.sent, self.events, self.letters = 0.0, 0, 0, []
        self.has_dead_letter, self.down = has_dead_letter, lambda: False
        self.registry = Registry("memory://")
        self.good = Serializer(self.registry, COUNTS, subject="s")({})
        self._read = Deserializer(self.registry, fallback=bytes).read
        self.state = ConsumerState(self, Settings(**{"max_unknown_ids": 3} | options))

    def read(self, message):
        if self.down():
            raise RegistryUnavailable("down")
        return self._read(message.data)

    def place(self, _):
        return "x"

    def origin(self, _):
        return {}

    def backlog(self):
        return lambda message, end=self.sent: message.number < end

    def work(self, *bodies):
        for data in bodies:
            self.state.received([(0, SimpleNamespace(data=data, number=self.sent))])
            self.sent += 1
        loop = self.state.begin()
        try:
            while self.state.buffer or self.state.awaits_output:
                self._obey(self.state.next(self.now))
        finally:
            self.state.end(loop, early=False)
            self.state.output.close()

    def _obey(self, step):
        match step:
            case ConsumerRecord():
                self.events += 1
                self.state.finished(step.event)
            case Sleep(seconds) | Poll(seconds):
                self.now += seconds
            case FetchSchema():
                step.run()
            case DeadLetter():
                step.settle()
                self.letters.append(step.message.data)
            case Stop():
                self.state.raise_error()


def test_a_backlog_shares_one_grace_period_and_a_later_message_has_its_own():
    desk = Desk()
    desk.work(*(each for n in range(50) for each in (desk.good, unknown(n))))
    assert (desk.now, desk.events, len(desk.letters)) == (10, 50, 50)
    desk.work(desk.good, unknown(99))
    assert desk.now == 20
    desk.work(desk.good, unknown(99))
    assert desk.now == 20


def test_time_without_a_registry_is_no_grace():
    desk = Desk()
    desk.work(desk.good)
    desk.down = lambda: 5 < desk.now < 100
    desk.work(unknown(1))
    assert 110 <= desk.now <= 115


def test_an_outage_is_retried_ever_more_slowly_and_logged_once_a_minute(caplog):
    caplog.set_level(logging.INFO)
    desk, attempts = Desk(), []
    desk.down = lambda: attempts.append(desk.now) or desk.now < 170
    desk.work(desk.good)
    assert attempts[1] <= 0.1
    assert 2.5 <= attempts[-1] - attempts[-2] <= 5
    assert (caplog.text.count("Waiting for"), caplog.text.count("Going on after")) == (3, 1)


def test_too_many_unknown_ids_in_a_row_raise():
    desk = Desk()
    desk.work(desk.good, *map(unknown, range(3)), desk.good)
    with pytest.raises(UnknownSchema, match="none of the last 4"):
        desk.work(unknown(1), b"plain", unknown(1), None, unknown(1), unknown(1))
    assert (len(desk.letters), len(desk.state.buffer)) == (6, 1)


def test_a_registry_that_has_resolved_nothing_is_not_believed():
    desk = Desk()
    with pytest.raises(UnknownSchema, match="none of the schema ids seen"):
        desk.work(b"plain", None, unknown(1), unknown(2), b"plain")
    assert desk.letters == []
    desk.work(desk.good)
    assert desk.letters == [unknown(1), unknown(2)]


def test_the_guards_can_be_turned_off():
    desk = Desk(max_unknown_ids=None, unknown_id_grace=0)
    desk.work(*map(unknown, range(100)))
    assert (desk.now, len(desk.letters)) == (0, 100)


def test_without_dead_letters_an_unknown_id_raises_after_its_grace():
    desk = Desk(has_dead_letter=False)
    with pytest.raises(UnknownSchema, match="dead_letter="):
        desk.work(desk.good, unknown(1))
    assert desk.now == 10


@pytest.mark.parametrize("options", [{"unknown_id_grace": -1}, {"max_unknown_ids": -1}])
def test_negative_settings_are_refused(options):
    with pytest.raises(BrokerError):
        Desk(**options)


def test_counts_are_bounded_and_made_up_ids_take_one_entry(monkeypatch):
    monkeypatch.setattr(limits, "cache_entries", 5)
    desk = Desk(max_unknown_ids=None)
    desk.work(desk.good, *map(unknown, range(100)), None, b"plain", desk.good + b"!")
    counts = desk.state.counts.snapshot()
    assert [(c.read, c.set_aside) for c in counts.values()] == [(1, 1), (0, 100), (1, 0), (1, 0)]
    assert list(counts)[1:] == ["unknown", "tombstone", "unframed"]
    for size in range(1, 20):
        schema = Avro({"type": "fixed", "name": "F", "size": size})
        desk.work(Serializer(desk.registry, schema, subject=str(size))(bytes(size)))
    assert len(desk.state.counts.snapshot()) == 5


@pytest.mark.parametrize("key", ["s3cret", "]'.s3cret", "s3cret" * 30])
def test_a_reason_has_no_key_of_a_map(key):
    registry = Registry("memory://")
    data = Serializer(registry, COUNTS, subject="s")({key: [True]})
    with pytest.raises(DecodeError) as caught:
        Deserializer(registry)(data[:-3] + b"\7\0\0")
    assert reason_for(caught.value) == f"[][0]: {caught.value.reason}"


def test_a_reason_has_no_other_errors_words():
    fault = DecodeError.of(ValueError("year 31337 is out of range")).in_field("at").in_item(17)
    assert reason_for(fault) == "[17].at: it caused ValueError"
    assert reason_for(KeyError("s3cret")) == "KeyError"
