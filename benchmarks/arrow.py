"""Avro messages into an Arrow table: beside our own dicts, beside peers, and on two threads."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import fastavro
import polars_avro
import pyarrow
import pyruhvro

from benchmarks.timing import ROUNDS
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Avro, Deserializer, Registry, Serializer

MESSAGES = 10_000
COLUMNS = ["dicts and `from_pylist`", "pyruhvro", "polars-avro"]


def report() -> None:
    print(f"\n| To Arrow | Workload | wiretag, µs | {' | '.join(COLUMNS)} | Two threads |")
    print("|---|---|" + "--:|" * (2 + len(COLUMNS)))
    for workload, value in VALUES.items():
        v1, v2 = ((WORKLOADS / f"{workload}_v{number}.avsc").read_text() for number in (1, 2))
        registry = Registry("memory://")
        old, new = (
            Serializer(registry, Avro(each), subject=f"v{n}") for n, each in enumerate((v1, v2))
        )
        deserialize = Deserializer(registry, Avro(v2))
        as_new = deserialize(old(value))
        mixed = [new(as_new) if n % 2 else old(value) for n in range(MESSAGES)]
        schema = pyarrow.schema(deserialize.to_arrow([]))

        def to_table(messages=mixed, deserialize=deserialize):
            return pyarrow.table(deserialize.to_arrow(messages))

        def by_dicts(messages=mixed, deserialize=deserialize, schema=schema):
            return pyarrow.Table.from_pylist([deserialize(each) for each in messages], schema)

        assert to_table() == by_dicts()
        peers = dict(_peers(v2, as_new))
        calls = {"ours": to_table, COLUMNS[0]: by_dicts, **peers}
        seconds = dict(zip(calls, _best(list(calls.values()), time.process_time), strict=True))
        ours = seconds["ours"]
        ratios = [f"{seconds[name] / ours:.1f}" if name in seconds else "fails" for name in COLUMNS]
        threads = _speed_on_two_threads(deserialize, mixed * 10)
        cells = [f"{ours / MESSAGES * 1e6:.3f}", *ratios, f"{threads:.2f}"]
        print(f"| Avro | {workload} | {' | '.join(cells)} |", flush=True)


def _peers(text: str, value: dict) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each gets one version, in the form that it reads: bare bodies, or a container file."""
    bodies = [Avro(text).writer().encode(value) for _ in range(MESSAGES)]
    fastavro.writer(file := BytesIO(), json.loads(text), [value] * MESSAGES)
    container = file.getvalue()
    peers = {
        "pyruhvro": lambda: pyruhvro.deserialize_array(bodies, text),
        "polars-avro": lambda: polars_avro.read_avro(BytesIO(container)),
    }
    for name, read in peers.items():
        try:
            assert len(read()) == MESSAGES
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's, which no module exports.
                raise
        else:
            yield name, read


def _speed_on_two_threads(deserialize: Deserializer, messages: list[bytes]) -> float:
    """As a multiple of one thread's, by the clock. It needs two idle cores."""

    def rows(_: int) -> int:
        """Drops the table, or a lone thread would hold more memory, and pay for its pages."""
        return len(deserialize.to_arrow(messages))

    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(2) as two:
        calls = [lambda pool=pool: list(pool.map(rows, range(4))) for pool in (one, two)]
        alone, together = _best(calls, time.perf_counter)
    return alone / together


def _best(calls: list[Callable[[], object]], clock: Callable[[], float]) -> list[float]:
    def seconds(call: Callable[[], object]) -> float:
        start = clock()
        call()
        return clock() - start

    rounds = [[seconds(each) for each in calls] for _ in range(ROUNDS)]
    return [min(turns) for turns in zip(*rounds, strict=True)]
