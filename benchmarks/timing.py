"""Times rivals in turns, so that a noisy machine slows them all alike."""

import time
import timeit
from collections.abc import Callable, Iterable
from dataclasses import dataclass

ROUNDS = 15
TURN_SECONDS = 0.01


@dataclass(frozen=True)
class Call:
    """Timed as `function(*arguments)`, with no wrapper around it."""

    function: Callable[..., object]
    arguments: tuple[object, ...]

    def result(self) -> object:
        return self.function(*self.arguments)

    def timer(self) -> timeit.Timer:
        names = {f"a{place}": argument for place, argument in enumerate(self.arguments)}
        statement = f"f({', '.join(names)})"
        scope = {"f": self.function, **names}
        # timeit turns the collector off, but applications pay for it.
        return timeit.Timer(statement, "import gc; gc.enable()", time.thread_time, scope)


def call(function: Callable[..., object], *arguments: object) -> Call:
    return Call(function, arguments)


@dataclass(frozen=True)
class Race:
    work: str
    workload: str
    ours: Call
    peers: dict[str, Call]


def seconds_per_call(calls: list[Call]) -> list[float]:
    """The best turn of each."""
    timers = [each.timer() for each in calls]
    for timer in timers:
        timer.timeit(1)  # A first call may register or compile, and would shorten every turn.
    counts = [max(1, int(TURN_SECONDS * 20 / timer.timeit(20))) for timer in timers]
    rounds = [
        [timer.timeit(count) / count for timer, count in zip(timers, counts, strict=True)]
        for _ in range(ROUNDS)
    ]
    return [min(turns) for turns in zip(*rounds, strict=True)]


def print_table(title: str, races: Iterable[Race]) -> None:
    """A Markdown table of our time, and of each peer's as a multiple of ours."""
    races = list(races)
    peers = list(dict.fromkeys(name for race in races for name in race.peers))
    print(f"\n| {title} | Workload | wiretag, µs | {' | '.join(peers)} |")
    print("|---|---|" + "--:|" * (1 + len(peers)))
    for race in sorted(races, key=lambda race: [each.work for each in races].index(race.work)):
        ours, *theirs = seconds_per_call([race.ours, *race.peers.values()])
        ratios = {name: f"{each / ours:.2f}" for name, each in zip(race.peers, theirs, strict=True)}
        cells = " | ".join(ratios.get(name, "") for name in peers)
        print(f"| {race.work} | {race.workload} | {ours * 1e6:.2f} | {cells} |", flush=True)
