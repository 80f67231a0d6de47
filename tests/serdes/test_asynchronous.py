import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serdes.support import PAID, REFUND, record
from wiretag import (
    AsyncDeserializer,
    AsyncSerializer,
    DecodeError,
    Deserializer,
    Registry,
    RegistryUnavailable,
    SchemaError,
    Serializer,
)


class Slow:
    """A registry that answers only once the event loop has run meanwhile."""

    def __init__(self):
        self.registry, self.calls, self.down = Registry("memory://"), [], False
        self.loop = asyncio.get_running_loop()

    def watch(self, forget):
        pass

    def __getattr__(self, name):
        def call(*arguments):
            self.calls.append(name)
            ran = threading.Event()
            self.loop.call_soon_threadsafe(self.loop.call_later, 0.02, ran.set)
            assert ran.wait(10), "the event loop is blocked"
            if self.down:
                raise RegistryUnavailable("down")
            return getattr(self.registry, name)(*arguments)

        return call


def test_100_tasks_share_one_fetch_and_the_loop_goes_on():
    async def main():
        slow = Slow()
        serialize, deserialize = AsyncSerializer(slow, PAID), AsyncDeserializer(slow, PAID)
        messages = await asyncio.gather(*(serialize({"id": n}) for n in range(100)))
        values = await asyncio.gather(*map(deserialize, messages))
        assert values == [{"id": n} for n in range(100)]
        assert (await deserialize.read(messages[0])).name == "shop.Paid"
        assert slow.calls == ["rule_sets", "register", "rule_sets", "registered"]
        await serialize.prepare("orders")
        await deserialize.prepare()
        assert slow.calls[4:] == ["rule_sets", "register", "rule_sets", "ping"]

    asyncio.run(main())


def test_one_tasks_cancellation_or_bad_message_spares_the_others():
    async def main():
        slow = Slow()
        data = Serializer(slow.registry, PAID)({"id": 1})
        deserialize = AsyncDeserializer(slow)
        cancelled, bad, good = (asyncio.create_task(deserialize(d)) for d in (data, data[:5], data))
        await asyncio.sleep(0)
        cancelled.cancel()
        assert await good == {"id": 1}
        with pytest.raises(DecodeError):
            await bad

    asyncio.run(main())


def test_the_loops_own_executor_is_left_free():
    async def main():
        slow = Slow()
        slow.loop.set_default_executor(executor := ThreadPoolExecutor())
        executor.shutdown()
        data = await AsyncSerializer(slow, PAID)({"id": 1})
        assert await AsyncDeserializer(slow)(data) == {"id": 1}

    asyncio.run(main())


def test_an_outage_is_not_remembered():
    async def main():
        slow = Slow()
        serialize, slow.down = AsyncSerializer(slow, PAID), True
        with pytest.raises(RegistryUnavailable):
            await serialize({"id": 1})
        slow.down = False
        assert await serialize({"id": 1}) == Serializer(slow.registry, PAID)({"id": 1})

    asyncio.run(main())


def test_forwarding_waits_for_each_request_without_blocking():
    async def main():
        slow, old = Slow(), record("Refund", id="long")
        data = Serializer(slow.registry, REFUND, subject="in")({"id": 1, "reason": "late"})
        deserialize = AsyncDeserializer.of(Deserializer(slow, old))
        serialize = AsyncSerializer.of(Serializer(slow, old))
        events = [await deserialize.read(data) for _ in range(20)]
        assert await asyncio.gather(*map(serialize.forward, events)) == [data] * 20
        assert serialize.blocking.forward(events[0]) == data
        registering = ["rule_sets", "register", "rule_sets"]
        assert slow.calls == ["registered", "lookup", "history", *registering]

    asyncio.run(main())


def test_without_auto_register_a_schema_is_only_looked_up():
    registry = Registry("memory://")
    serialize = AsyncSerializer(registry, PAID, auto_register=False)
    with pytest.raises(SchemaError, match=r"not registered under 'shop\.Paid'"):
        asyncio.run(serialize({"id": 1}))
    assert registry.subjects() == []
    data = Serializer(registry, PAID)({"id": 1})
    assert asyncio.run(serialize({"id": 1})) == data
