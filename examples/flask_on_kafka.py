"""One producer, made at import. Each worker that gunicorn forks connects for itself.

gunicorn --preload --workers 4 flask_on_kafka:app
"""

from decimal import Decimal

from flask import Flask, request
from shop import KAFKA, serialize

from wiretag.adapters.kafka import EventProducer

app = Flask(__name__)
producer = EventProducer({"bootstrap.servers": KAFKA}, serialize)


@app.post("/orders")
def place() -> tuple[str, int]:
    order = request.json | {"total": Decimal(request.json["total"])}
    # Answer only once Kafka has the event. `result` raises for this message alone.
    producer.publish("web-orders", order, key=str(order["id"])).result(timeout=10)
    return "", 202
