"""A new client calls an old server, which answers without erasing the field that it cannot see."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import grpc
from shop import ORDER, V1, V2, deserialize, registry, serialize

from wiretag import Deserializer, Event, Serializer
from wiretag.adapters.grpc import Channel, unary_unary_handler


def discount(order: Event, context: grpc.ServicerContext) -> Event:
    print(order.value)
    order.value["total"] -= Decimal(5)
    return order


handler = unary_unary_handler(discount, deserialize, Serializer(registry, V1), as_event=True)
server = grpc.server(ThreadPoolExecutor())
server.add_generic_rpc_handlers(
    [grpc.method_handlers_generic_handler("shop.Orders", {"Discount": handler})]
)
port = server.add_insecure_port("127.0.0.1:0")
server.start()

with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
    call = Channel(channel).unary_unary(
        "/shop.Orders/Discount", serialize, Deserializer(registry, V2)
    )
    print(call(ORDER, timeout=10))
server.stop(grace=None).wait()
