"""`read` and `forward`, beside a plain decode and encode that drop what the reader cannot see."""

from collections.abc import Iterator

from benchmarks.timing import Race, call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Avro, Deserializer, MessageContext, Registry, Serializer


def races() -> Iterator[Race]:
    for workload in VALUES:
        yield _race("same version", workload, 1)
        yield _race("evolved", workload, 2)


def _race(work: str, workload: str, version: int) -> Race:
    writer, reader = (Avro.load(WORKLOADS / f"{workload}_v{n}.avsc") for n in (1, version))
    registry, ctx = Registry("memory://", compatibility="NONE"), MessageContext(workload)
    data = Serializer(registry, writer)(VALUES[workload], ctx)
    serialize, deserialize = Serializer(registry, reader), Deserializer(registry, reader)
    lossless = call(lambda: serialize.forward(deserialize.read(data, ctx), ctx))
    assert lossless.result() == data
    plain = call(lambda: serialize(deserialize(data, ctx), ctx))
    return Race(work, workload, lossless, {"decode and encode": plain})
