"""Protobuf messages into an Arrow table: beside our own dicts, beside ptars, and on two threads."""

import time

import ptars
import pyarrow

from benchmarks.arrow import MESSAGES, _best, _speed_on_two_threads
from benchmarks.protobuf import generated, in_protobufs_types
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Deserializer, Protobuf, Registry, Serializer


def report() -> None:
    print("\n| To Arrow | Workload | wiretag, µs | dicts and `from_pylist` | ptars | Two threads |")
    print("|---|---|--:|--:|--:|--:|")
    for workload, value in in_protobufs_types(VALUES).items():
        print(f"| Protobuf | {workload} | {' | '.join(_cells(workload, value))} |", flush=True)


def _cells(workload: str, value: dict) -> list[str]:
    v1, v2 = (Protobuf.load(WORKLOADS / f"{workload}_v{number}.proto") for number in (1, 2))
    registry = Registry("memory://")
    old, new = (Serializer(registry, each, subject=f"v{n}") for n, each in enumerate((v1, v2)))
    deserialize = Deserializer(registry, v2)
    as_new = deserialize(old(value))
    mixed = [new(as_new) if n % 2 else old(value) for n in range(MESSAGES)]
    schema = pyarrow.schema(deserialize.to_arrow([]))
    # ptars gets one version, as bare bodies.
    bodies, descriptor = [new(as_new)[6:] for _ in range(MESSAGES)], generated(v2).DESCRIPTOR
    handler = ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)
    calls = [
        lambda: pyarrow.table(deserialize.to_arrow(mixed)),
        lambda: pyarrow.Table.from_pylist([deserialize(each) for each in mixed], schema),
        lambda: handler.list_to_record_batch(bodies),
    ]
    assert calls[0]() == calls[1]()
    assert len(calls[2]()) == MESSAGES
    ours, *theirs = _best(calls, time.process_time)
    threads = _speed_on_two_threads(deserialize, mixed * 10)
    return [f"{ours / MESSAGES * 1e6:.3f}", *(f"{t / ours:.2f}" for t in theirs), f"{threads:.2f}"]
