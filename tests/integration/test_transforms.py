"""Transforms, through the producers and consumers of both brokers."""

import pytest

from tests.integration.rigs import RIGS, bodies
from tests.integration.streams import NOTED, TICK, in_event_loop, take
from tests.serdes.test_transforms import Fields, hide
from wiretag import Deserializer, Registry, RuleError, Serializer


@pytest.fixture(params=RIGS)
def rig(request):
    return RIGS[request.param](request.getfixturevalue(request.param))


@in_event_loop
async def test_a_relay_sends_only_encoded_bytes(rig):
    registry, transforms = Registry("memory://"), [Fields("note")]
    write = Serializer(registry, NOTED, transforms=transforms)
    relay = Serializer(registry, TICK, transforms=transforms)
    read = Deserializer(registry, TICK, transforms=transforms)
    async with rig:
        source, sink, dead = await rig.stream(), await rig.stream(), await rig.stream()
        async with rig.producer(write) as producer:
            await producer.publish(source, {"n": 1, "note": "secret"})
        await rig.send(source, [damaged := write({"n": 2, "note": "secret"}) + b"!"])
        consumer = await rig.consumer(source, read, dead_letter=dead)
        async with rig.producer(relay) as producer, consumer:
            async for event in consumer:
                await producer.forward(sink, event)
        [forwarded] = bodies(await rig.read(sink))
        assert Deserializer(registry)(forwarded) == {"n": 1, "note": hide("secret")}
        assert bodies(await rig.read(dead)) == [damaged]


def no_key(value):
    raise RuleError("no key")


class Overriding(Deserializer):
    def __call__(self, data, ctx=None):
        return super().__call__(data, ctx)


@in_event_loop
async def test_a_good_message_stays_where_the_consumer_is_at_fault(rig):
    registry = Registry("memory://")
    sent = [Serializer(registry, NOTED)({"n": 1})]
    keyless = Deserializer(registry, transforms=[Fields("note", hooks=(hide, no_key))])
    async with rig:
        for read, fault in (keyless, RuleError), (Overriding(registry), TypeError):
            stream, dead = await rig.stream(), await rig.stream()
            await rig.send(stream, sent)
            async with await rig.consumer(stream, read, dead_letter=dead) as consumer:
                with pytest.raises(fault):
                    await take(consumer)
            assert (bodies(await rig.read(stream)), await rig.read(dead)) == (sent, [])
