"""Keeps the fuzzer's targets working, and looks for leaks along the same paths."""

import gc
import sys
from random import Random

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_good_and_damaged_messages_leak_nothing(name):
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
        return sys.getallocatedblocks(), sum(map(sys.getrefcount, counted))

    def grown():
        before, after = held_after(3), held_after(30)
        return max(after[0] - before[0], after[1] - before[1])

    # What leaks once for any one input leaks 30 times, and does so again. The count of blocks is
    # the whole process's, so a thread that an earlier test left behind can raise it once.
    assert grown() < 30 or grown() < 30
