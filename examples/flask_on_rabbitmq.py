"""One producer, made at import. Each worker that gunicorn forks connects for itself.

Declare the queue `web-orders`, and then:

gunicorn --preload --workers 4 flask_on_rabbitmq:app
"""

from decimal import Decimal

from flask import Flask, request
from shop import AMQP, serialize

from wiretag.adapters.rabbitmq import BlockingEventProducer

app = Flask(__name__)
producer = BlockingEventProducer(AMQP, serialize, timeout=10)


@app.post("/orders")
def place() -> tuple[str, int]:
    order = request.json | {"total": Decimal(request.json["total"])}
    producer.publish("web-orders", order)  # It returns once a queue has the event.
    return "", 202
