"""Describes messages by OpenTelemetry's messaging conventions, with no value and no key."""

from wiretag.adapters.delivery.interceptors import Incoming, Outgoing

Attributes = dict[str, str | int | bool]

DESTINATION = "messaging.destination.name"
SCHEMA_ID = "wiretag.schema.id"
TYPE_NAME = "wiretag.schema.type"

# RabbitMQ and aio-pika make such a name up for each temporary queue.
_MADE_UP = ("amq.gen-", "amq_")


def of_send(message: Outgoing) -> Attributes:
    """For metrics too, so there are few distinct values."""
    return _of_operation(message.broker, "send", message.destination or "amq.default")


def of_process(message: Incoming) -> Attributes:
    origin = message.origin
    name = origin.get("topic") or origin.get("queue")
    found = _of_operation(message.broker, "process", str(name))
    if subscription := origin.get("subscription"):
        found["messaging.destination.subscription.name"] = str(subscription)
    if group := origin.get("group"):
        found["messaging.consumer.group.name"] = str(group)
    return found


def of_position(message: Incoming) -> Attributes:
    """For a span alone."""
    if "offset" not in message.origin:
        return {}
    return {
        "messaging.destination.partition.id": str(message.origin["partition"]),
        "messaging.kafka.offset": int(str(message.origin["offset"])),
    }


def of_schema(schema_id: object, type_name: str | None) -> Attributes:
    found = {SCHEMA_ID: schema_id, TYPE_NAME: type_name}
    return {name: str(value) for name, value in found.items() if value is not None}


def of_error(error: BaseException | None) -> Attributes:
    """Its class alone, since its text may quote a value."""
    if error is None:
        return {}
    kind = type(error)
    is_plain = kind.__module__.partition(".")[0] in ("builtins", "wiretag")
    return {"error.type": kind.__name__ if is_plain else f"{kind.__module__}.{kind.__qualname__}"}


def span_name(operation: str, attributes: Attributes) -> str:
    return f"{operation} {attributes[DESTINATION]}" if DESTINATION in attributes else operation


def _of_operation(broker: str, operation: str, destination: str) -> Attributes:
    if broker == "activemq":
        destination = destination.removeprefix("/queue/").removeprefix("/topic/")
    found: Attributes = {
        "messaging.system": broker,
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
    }
    if broker == "rabbitmq" and destination.startswith(_MADE_UP):
        return found | {"messaging.destination.anonymous": True}
    return found | {DESTINATION: destination}
