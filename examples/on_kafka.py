"""A new producer, an old relay that loses nothing of what it cannot see, and a new consumer."""

from shop import KAFKA, ORDER, V1, V2, deserialize, registry, serialize

from wiretag import Deserializer, Serializer
from wiretag.adapters.kafka import EventConsumer, EventProducer

config = {"bootstrap.servers": KAFKA}

with EventProducer(config, serialize) as producer:
    producer.publish("placed", ORDER, key="o-17")

with (
    EventProducer(config, Serializer(registry, V1)) as producer,
    EventConsumer(
        config | {"group.id": "coupons"}, deserialize, topics=["placed"], dead_letter="placed.dlq"
    ) as consumer,
):
    for event in consumer:
        print(event.value)
        event.value["coupon"] = "WELCOME"
        producer.forward("priced", event)
        consumer.stop()

billing = config | {"group.id": "billing"}
with EventConsumer(billing, Deserializer(registry, V2), topics=["priced"]) as consumer:
    for event in consumer:
        assert event.value == ORDER | {"coupon": "WELCOME"}
        consumer.stop()
