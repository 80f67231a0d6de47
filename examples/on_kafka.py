"""A new producer, an old relay that loses nothing of what it cannot see, and a new consumer."""

from shop import KAFKA, ORDER, V1, V2, deserialize, registry, serialize

from wiretag import Deserializer, Event, Serializer
from wiretag.adapters import Retry
from wiretag.adapters.kafka import EventConsumer, EventProducer

config = {"bootstrap.servers": KAFKA}

with EventProducer(config, serialize) as producer:
    producer.publish("placed", ORDER, key="o-17")


def add_coupon(event: Event) -> None:
    print(event.value)
    event.value["coupon"] = "WELCOME"
    producer.forward("priced", event)
    consumer.stop()  # A service leaves this out, and runs until SIGTERM.


with (
    EventProducer(config, Serializer(registry, V1)) as producer,
    EventConsumer(
        config | {"group.id": "coupons"}, deserialize, topics=["placed"], dead_letter="placed.dlq"
    ) as consumer,
):
    # A handler that raises is called up to five times, and then its event is dead-lettered.
    consumer.run(add_coupon, retry=Retry(attempts=5), workers=4)


def bill(event: Event) -> None:
    print(event.value)  # With the coupon, and with the currency that the relay never saw.
    consumer.stop()


billing = config | {"group.id": "billing"}
with EventConsumer(billing, Deserializer(registry, V2), topics=["priced"]) as consumer:
    consumer.run(bill)
