"""A pydantic model through `JsonSchema.from_type`, beside pydantic's bare JSON."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import PlainSerializer, create_model

from benchmarks.timing import Race, call
from benchmarks.typed import MAKERS, hint_for
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Avro, Deserializer, JsonSchema, MessageContext, Registry, Serializer


def races() -> Iterator[Race]:
    for workload, value in VALUES.items():
        avro, registry = Avro.load(WORKLOADS / f"{workload}_v1.avsc"), Registry("memory://")
        cls = hint_for(json.loads(avro.text), MAKERS["pydantic"])
        instance = Deserializer(registry, avro, into=cls)(Serializer(registry, avro)(value))
        yield _encoding("encode", workload, instance)
        yield _reading("read", workload, instance, cls)
        yield _reading("read, a field added", workload, instance, _with(cls, added=(str, "")))
        if workload == "order":
            customer = _with(type(instance.customer), added=(str, ""))
            newer = _with(cls, customer=customer)
            yield _reading("read, a nested field added", workload, instance, newer)
            masked = _with(cls, currency=Annotated[str, PlainSerializer(lambda text: text[:2])])
            yield _encoding("encode, with a serializer", workload, masked(**vars(instance)))


def _with(cls: type, **fields: Any) -> Any:
    return create_model(cls.__name__, __base__=cls, **fields)


def _encoding(work: str, workload: str, instance: Any) -> Race:
    serialize = Serializer(Registry("memory://"), JsonSchema.from_type(type(instance)))
    ours, bare = call(serialize, instance, MessageContext(workload)), call(instance.model_dump_json)
    assert ours.result()[5:] == bare.result().encode()
    return Race(work, workload, ours, {"pydantic": bare})


def _reading(work: str, workload: str, instance: Any, reader: Any) -> Race:
    """It times `read`, which consumers call. The plain call does less."""
    registry, ctx = Registry("memory://"), MessageContext(workload)
    data = Serializer(registry, JsonSchema.from_type(type(instance)))(instance, ctx)
    deserialize = Deserializer(registry, JsonSchema.from_type(reader), into=reader)
    ours, bare = call(deserialize.read, data, ctx), call(reader.model_validate_json, data[5:])
    assert ours.result().value == bare.result()
    return Race(work, workload, ours, {"pydantic": bare})
