"""An event is stored in the same transaction as the change that it tells of, and sent later."""

import sqlite3

from confluent_kafka.serialization import MessageField, SerializationContext
from shop import KAFKA, ORDER, deserialize, serialize

from wiretag import Event
from wiretag.adapters.kafka import EventConsumer, EventProducer

TOPIC = "accepted"

database = sqlite3.connect("shop.db")
database.executescript("""
    CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, total TEXT);
    CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, topic TEXT, key TEXT, data BLOB);
""")


def accept(order: dict) -> None:
    data = serialize(order, SerializationContext(TOPIC, MessageField.VALUE))
    with database:  # Both rows, or neither.
        database.execute("REPLACE INTO orders VALUES (?, ?)", (order["id"], str(order["total"])))
        database.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", (TOPIC, order["id"], data))


def relay(producer: EventProducer) -> None:
    """Needs no schema. After a crash it sends some rows again, but it never loses one."""
    while rows := database.execute("SELECT * FROM outbox ORDER BY id LIMIT 500").fetchall():
        for _, topic, key, data in rows:
            producer.publish_encoded(topic, data, key=key)
        producer.flush()  # Raises unless Kafka has them all.
        with database:
            database.executemany("DELETE FROM outbox WHERE id = ?", [row[:1] for row in rows])


def show(event: Event) -> None:
    print(event.value)
    consumer.stop()


config = {"bootstrap.servers": KAFKA}
accept(ORDER)
with EventProducer(config) as producer:
    relay(producer)
with EventConsumer(config | {"group.id": "audit"}, deserialize, topics=[TOPIC]) as consumer:
    consumer.run(show)
