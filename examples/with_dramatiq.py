from threading import Event

from dramatiq import Worker
from shop import AMQP, ORDER, deserialize, serialize

from wiretag.adapters.dramatiq import EventBroker

broker = EventBroker(url=AMQP, dead_letter="orders.dlq")
billed = Event()


@broker.actor(serialize, deserialize, queue_name="orders-dramatiq", max_retries=5)
def bill(order: dict) -> None:
    print(order)
    billed.set()


bill.send(ORDER)
worker = Worker(broker)  # A service runs `dramatiq MODULE:broker` instead.
worker.start()
billed.wait()  # The example ends after one message.
worker.stop()
broker.close()
