"""The rules that both brokers share, with numbers for messages."""

from contextlib import suppress
from types import SimpleNamespace

import pytest

from wiretag.adapters.ledger import Ledger, hold_input
from wiretag.serdes.errors import DeliveryError


@pytest.fixture
def ledger():
    ledger = Ledger(int)
    ledger.waiting.extend(range(4))
    leave_early(ledger)
    yield ledger
    ledger.close(quietly=True)


def leave_early(ledger):
    with suppress(KeyError), ledger.looping():
        raise KeyError


def take(ledger):
    event = SimpleNamespace(message=ledger.waiting.popleft())
    ledger.in_hand[id(event)] = event
    return event


def test_output_holds_back_its_event_but_not_an_earlier_one(ledger):
    ledger.finish(take(ledger))
    event = take(ledger)
    receipt = hold_input()
    ledger.finish(event)
    assert ledger.release() == [0]
    assert ledger.awaits_output()
    receipt.settle(None)
    assert ledger.release() == [1]


def test_output_with_no_event_in_hand_holds_back_nothing(ledger):
    ledger.finish(take(ledger))
    assert hold_input() is None


def test_confirmed_output_takes_no_room(ledger):
    take(ledger)
    for _ in range(100):
        hold_input().settle(None)
    assert not ledger.log


def test_failed_output_brings_back_in_order_all_that_may_have_caused_it(ledger):
    first, second, third = take(ledger), take(ledger), take(ledger)
    ledger.finish(first)
    hold_input().settle("refused")
    ledger.finish(third)
    assert ledger.release() == [0]
    with pytest.raises(DeliveryError, match="refused"):
        ledger.check_output()
    ledger.finish(second)
    assert ledger.release() == []
    assert list(ledger.waiting) == [1, 2, 3]


def test_an_old_copy_does_not_finish_the_new_one(ledger):
    old = take(ledger)
    leave_early(ledger)
    new = take(ledger)
    ledger.finish(old)
    assert ledger.release() == []
    ledger.finish(new)
    assert ledger.release() == [0]


def test_a_new_attempt_is_not_blamed_for_the_output_of_the_last(ledger):
    take(ledger)
    hold_input().settle("refused")
    leave_early(ledger)
    ledger.finish(take(ledger))
    ledger.check_output()
    assert ledger.release() == [0]


def test_a_loop_that_ran_to_its_end_leaves_events_with_their_handlers(ledger):
    with ledger.looping():
        event = take(ledger)
    leave_early(ledger)
    assert list(ledger.waiting) == [1, 2, 3]
    ledger.finish(event)
    assert ledger.release() == [0]
