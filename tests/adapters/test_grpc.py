"""Real gRPC servers and clients, blocking and async, on different versions."""

import asyncio
import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import grpc
import pytest
from grpc import StatusCode

from tests.serdes.versions import FORMATS, new_order, old_order, version
from tests.services.faulty import FaultyRegistry, forward, reply
from wiretag import (
    DecodeError,
    Deserializer,
    EncodeError,
    Registry,
    RegistryUnavailable,
    Serializer,
)
from wiretag.adapters import grpc as glue

KINDS = ["unary_unary", "unary_stream", "stream_unary", "stream_stream"]
DOWN = reply(503)
UNKNOWN = reply(404, {"error_code": 40403, "message": "Schema not found"})

every_kind = pytest.mark.parametrize("kind", KINDS)
every_server = pytest.mark.parametrize("style", ["blocking", "async", "blocking on aio"])
every_client = pytest.mark.parametrize("style", ["blocking", "async"])


def behavior_of(kind, style, answer):
    """Answers each request, or for one response to many, the last."""
    streams_requests, streams_responses = (each == "stream" for each in kind.split("_"))

    def stream(request, context):
        for each in request if streams_requests else [request]:
            yield answer(each, context)

    async def stream_async(request, context):
        if not streams_requests:
            yield answer(request, context)
            return
        async for each in request:
            yield answer(each, context)

    async def unary_async(request, context):
        return [each async for each in stream_async(request, context)][-1]

    if style == "async":
        return stream_async if streams_responses else unary_async
    return stream if streams_responses else lambda *given: list(stream(*given))[-1]


@asynccontextmanager
async def serving(kind, style, answer, registry, form="avro", **options):
    """A server of version 1."""
    serdes = Deserializer(registry, version(form, 1)), Serializer(registry, version(form, 1))
    make = getattr(glue, f"{kind}_handler")
    methods = {"Call": make(behavior_of(kind, style, answer), *serdes, **options)}
    handlers = [grpc.method_handlers_generic_handler("shop.Orders", methods)]
    with ThreadPoolExecutor(2) as pool:
        server = (grpc.server if style == "blocking" else grpc.aio.server)(pool, handlers)
        address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start() if style == "blocking" else await server.start()
        try:
            yield address
        finally:
            server.stop(None).wait() if style == "blocking" else await server.stop(None)


async def call(kind, style, address, serdes, request, timeout=30):
    """The last response. A stream of requests has `request` twice."""
    request = [request] * 2 if kind.startswith("stream") else request

    def blocking():
        with grpc.insecure_channel(address) as channel:
            method = getattr(glue.Channel(channel), kind)("/shop.Orders/Call", *serdes)
            result = method(request, timeout=timeout)
            return list(result)[-1] if kind.endswith("stream") else result

    if style != "async":
        return await asyncio.to_thread(blocking)
    async with grpc.aio.insecure_channel(address) as channel:
        method = getattr(glue.AsyncChannel(channel), kind)("/shop.Orders/Call", *serdes)
        result = await method(request, timeout=timeout)
        return [each async for each in result][-1] if kind.endswith("stream") else result


async def status_of(calling):
    with pytest.raises(grpc.RpcError) as caught:
        await calling
    return caught.value.code(), caught.value.details()


def newer(registry, form="avro"):
    return Serializer(registry, version(form, 2)), Deserializer(registry, version(form, 2))


def echo(request, context):
    return request


@pytest.fixture
def faulty():
    with FaultyRegistry() as service, Registry(service.url, timeout=0.3) as client:
        service.client = client
        yield service


@every_kind
@every_server
def test_an_old_server_returns_a_new_clients_fields_in_every_format(kind, style):
    def renumber(event, context):
        assert event.unseen
        event.value["id"] = 8
        return event

    async def main(form, registry):
        async with serving(kind, style, renumber, registry, form, as_event=True) as address:
            return await call(kind, style, address, newer(registry, form), new_order(form))

    for form in FORMATS:
        assert asyncio.run(main(form, Registry("memory://"))) == new_order(form) | {"id": 8}


@every_kind
@every_server
def test_the_request_itself_keeps_them_and_a_copy_does_not(kind, style):
    def renumber(order, context):
        order["id"] = 8
        return order

    async def main(answer, form="avro"):
        async with serving(kind, style, answer, registry := Registry("memory://"), form) as address:
            return await call(kind, style, address, newer(registry, form), new_order(form))

    for form in FORMATS:
        assert asyncio.run(main(renumber, form)) == new_order(form) | {"id": 8}
    assert asyncio.run(main(lambda order, _: copy.deepcopy(order)))["currency"] == ""


@every_kind
@every_server
def test_the_status_says_whose_fault_it_is(kind, style, faulty):
    seen = []

    def answer(request, context):
        seen.append(request)
        return request if request["id"] else {"id": "no number"}

    async def main():
        serdes = newer(faulty.direct)
        async with serving(kind, style, answer, faulty.client) as address:

            def ask(request, serializer=serdes[0]):
                return call(kind, style, address, (serializer, serdes[1]), request)

            for number in 2, 3:  # At first, the server cannot even register its response.
                serializer, order = Serializer(faulty.direct, version("avro", number)), new_order()
                handled, faulty.always = len(seen), DOWN
                code, details = await status_of(ask(order, serializer))
                assert (code, len(seen)) == (StatusCode.UNAVAILABLE, handled)
                assert faulty.url not in details
                faulty.always = forward
                assert (await ask(order, serializer))["id"] == 7
            refund = Serializer(faulty.direct, version("avro", 1, "Refund"))
            code, details = await status_of(ask(old_order(), refund))
            assert (code, "Refund" in details) == (StatusCode.INVALID_ARGUMENT, True)
            assert (await status_of(ask(old_order() | {"id": 0})))[0] == StatusCode.INTERNAL

    asyncio.run(main())


@pytest.mark.parametrize(
    ("grace", "code"), [(60, StatusCode.UNAVAILABLE), (0, StatusCode.INVALID_ARGUMENT)]
)
def test_an_unknown_id_is_the_requests_fault_only_after_the_grace(grace, code):
    async def main(kind="unary_unary"):
        options = {"unknown_id_grace": grace}
        async with serving(kind, "async", echo, Registry("memory://"), **options) as address:
            serdes = newer(Registry("memory://"))
            return await status_of(call(kind, "async", address, serdes, new_order()))

    assert asyncio.run(main())[0] == code


@every_client
def test_a_behavior_may_set_a_code_and_return_nothing(style):
    def refuse(request, context):
        if request["id"]:
            context.set_code(StatusCode.NOT_FOUND)

    async def main(number, kind="unary_unary"):
        async with serving(kind, style, refuse, registry := Registry("memory://")) as address:
            order = old_order() | {"id": number}
            return (await status_of(call(kind, style, address, newer(registry), order)))[0]

    assert [asyncio.run(main(n)) for n in (1, 0)] == [StatusCode.NOT_FOUND, StatusCode.INTERNAL]


@every_server
def test_a_stream_that_yields_none_does_not_end_as_if_it_were_whole(style):
    async def main(kind="stream_stream"):
        answers, registry = iter([old_order(), None]), Registry("memory://")
        async with serving(kind, style, lambda *_: next(answers), registry) as address:
            return await status_of(call(kind, "async", address, newer(registry), old_order()))

    assert asyncio.run(main())[0] == StatusCode.INTERNAL


@every_kind
@every_client
def test_a_client_raises_its_own_errors_and_a_response_waits_for_its_schema(kind, style, faulty):
    async def main():
        serdes = newer(faulty.client)
        async with serving(kind, style, echo, faulty.direct) as address:
            faulty.always = DOWN
            with pytest.raises(RegistryUnavailable):
                await call(kind, style, address, serdes, new_order())
            faulty.always = forward
            with pytest.raises(EncodeError, match="id"):
                await call(kind, style, address, serdes, new_order() | {"id": "x"})
            faulty.always = DOWN
            with pytest.raises(RegistryUnavailable):
                await call(kind, style, address, serdes, new_order(), timeout=0.6)
            asyncio.get_running_loop().call_later(0.5, setattr, faulty, "always", forward)
            assert (await call(kind, style, address, serdes, new_order()))["id"] == 7
            refunds = Deserializer(faulty.direct, version("avro", 1, "Refund"))
            with pytest.raises(DecodeError):
                await call(kind, style, address, (serdes[0], refunds), new_order())

    asyncio.run(main())


@every_kind
def test_the_loop_runs_while_either_side_asks_the_registry(kind):
    async def main(faulty):
        loop, turns = asyncio.get_running_loop(), []

        def once_the_loop_has_run(handler):
            loop.call_soon_threadsafe((ran := threading.Event()).set)
            turns.append(ran.wait(10))
            forward(handler)

        faulty.always = once_the_loop_has_run
        with Registry(faulty.url) as ours, Registry(faulty.url) as theirs:
            async with serving(kind, "async", echo, theirs) as address:
                await call(kind, "async", address, newer(ours), new_order())
        return turns

    with FaultyRegistry() as faulty:
        turns = asyncio.run(main(faulty))
    assert len(turns) >= 4
    assert all(turns)


def test_mistakes_in_the_set_up_are_refused_at_once():
    async def writes(request, context):
        await context.write(request)

    serializer, deserializer = newer(Registry("memory://"))
    with pytest.raises(TypeError, match="yield the responses"):
        glue.unary_stream_handler(writes, deserializer, serializer)
    with pytest.raises(TypeError, match="expected a Serializer"):
        glue.unary_unary_handler(echo, serializer, deserializer)
