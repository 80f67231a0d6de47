import pika
from shop import AMQP, ORDER, deserialize, serialize

from wiretag.adapters.pika import message, read

with pika.BlockingConnection(pika.URLParameters(AMQP)) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.queue_declare("orders.pika", durable=True)
    channel.basic_publish("", "orders.pika", *message(serialize, ORDER), mandatory=True)

    for delivery, properties, body in channel.consume("orders.pika"):
        print(read(deserialize, properties, body).value)
        channel.basic_ack(delivery.delivery_tag)
        break
