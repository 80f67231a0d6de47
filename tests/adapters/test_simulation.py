import logging
from collections import Counter
from contextvars import Context
from random import Random

import pytest

from tests.adapters.simulation import Simulation
from wiretag.adapters import outage
from wiretag.adapters.delivery import output, retry, state


@pytest.fixture
def play(monkeypatch, caplog):
    caplog.set_level(logging.CRITICAL, "wiretag")
    jitter = Random()
    for module in outage, retry:
        monkeypatch.setattr(module, "SystemRandom", lambda: jitter)

    def play(seeds):
        happened = Counter()
        for seed in seeds:
            jitter.seed(seed)
            simulation = Simulation(seed)
            try:
                Context().run(simulation.play)
            except AssertionError as error:
                error.add_note(f"with seed {seed}, in the style {simulation.style!r}")
                raise
            happened += simulation.happened
        return happened

    return play


def test_nothing_is_committed_early_or_lost_and_it_always_makes_progress(play):
    happened = play(range(10_000))
    assert len(happened) == 8
    assert min(happened.values()) > 300


def test_the_simulation_notices_a_commit_that_does_not_wait_for_output(play, monkeypatch):
    monkeypatch.setattr(output.OutputTracker, "oldest", lambda _: float("inf"))
    with pytest.raises(AssertionError, match="too early"):
        play(range(100))


def test_the_simulation_notices_workers_that_ignore_keys(play, monkeypatch):
    monkeypatch.setattr(state.KeyOrder, "claim", lambda *_: True)
    with pytest.raises(AssertionError):
        play(range(100))
