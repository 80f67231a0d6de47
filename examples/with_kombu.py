from kombu import Connection
from shop import AMQP, ORDER, deserialize, serialize

from wiretag.adapters.kombu import register

register(serialize, deserialize)

with (
    Connection(AMQP, transport_options={"confirm_publish": True}) as connection,
    connection.SimpleQueue("orders.kombu", serializer="wiretag", accept=["wiretag"]) as queue,
):
    queue.put(ORDER)
    message = queue.get(timeout=30)
    print(message.payload)
    message.ack()
