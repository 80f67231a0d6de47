"""Keeps the fuzzer's targets working, and looks for leaks along the same paths."""

import gc
import subprocess
import sys
from random import Random

import pytest

from tests.cli.command import ENVIRONMENT
from tests.fuzz.targets import TARGETS
from wiretag.serdes.forwarding import other_events


@pytest.mark.parametrize("name", TARGETS)
def test_good_and_damaged_messages_leak_nothing(name):
    # The table of parts with unseen fields would swing by hundreds after other tests.
    program = f"from tests.fuzz.test_targets import look_for_leaks; look_for_leaks({name!r})"
    subprocess.run([sys.executable, "-c", program], env=ENVIRONMENT, check=True)


def look_for_leaks(name):
    target, random = TARGETS[name](6), Random(0)
    inputs = target.seeds()
    for seed in inputs * 10:
        place = random.randrange(1, len(seed) + 1)
        inputs.append(seed[:place] + random.randbytes(random.randrange(3)) + seed[place + 1 :])

    # From Python 3.12 on the constants are immortal, and their huge counts drift and mean nothing.
    counted = [each for each in [*inputs, None, True, False, 0] if sys.getrefcount(each) < 2**29]

    def held_after(rounds):
        for data in inputs * rounds:
            target.check(data)
        gc.collect()
        other_events.sweep()  # It drops only the notes of values that are out of use.
        gc.collect()
        return sys.getallocatedblocks(), sum(map(sys.getrefcount, counted))

    before, after = held_after(3), held_after(30)
    assert after[0] - before[0] < 30  # What leaks once for any one input leaks 30 times.
    assert after[1] - before[1] < 30
