from kombu import Connection
from kombu.exceptions import DecodeError
from shop import AMQP, ORDER, deserialize, serialize

from wiretag.adapters.kombu import register, set_aside

register(serialize, deserialize, dead_letter="orders.dlq")

with (
    Connection(AMQP, transport_options={"confirm_publish": True}) as connection,
    connection.SimpleQueue("orders.kombu", serializer="wiretag", accept=["wiretag"]) as queue,
):
    queue.put(ORDER)
    message = queue.get(timeout=30)
    try:
        order = message.payload
    except DecodeError as error:
        set_aside(message, error)
    else:
        print(order)
        message.ack()
