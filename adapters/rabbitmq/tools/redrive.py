"""`wiretag redrive` on RabbitMQ, for our consumers' dead letters and for the broker's own."""

from dataclasses import replace
from datetime import datetime

from aiormq.abc import DeliveredMessage

from wiretag.adapters.headers import pairs
from wiretag.adapters.rabbitmq.tools.queues import SourceQueue, headers_of
from wiretag.adapters.tools.errors import UsageError
from wiretag.adapters.tools.redrive import (
    DeadLetterInfo,
    RedriveRequest,
    RedriveResult,
    dead_letter_header,
)


async def send_back_next(
    queue: SourceQueue, number: int, request: RedriveRequest
) -> RedriveResult | None:
    """None if the queue is empty. A letter that is not sent stays, whatever the reason."""
    if (message := await queue.take()) is None:
        return None
    is_sent = False
    try:
        outcome = request.decide(letter := _dead_letter(message, number))
        if outcome.destination == queue.name:
            raise UsageError(f"queue {queue.name!r} would be sent to itself")
        if outcome.destination and request.dry_run:
            await queue.find(outcome.destination)
        elif outcome.destination:
            await queue.send(message, outcome.destination, (letter.key or b"").decode())
            is_sent = True
    finally:
        if not is_sent:
            await queue.keep(message)
    return outcome


def _dead_letter(message: DeliveredMessage, number: int) -> DeadLetterInfo:
    headers = pairs(headers_of(message))
    key = dead_letter_header(headers, "routing-key")
    key = (message.routing_key or "") if key is None else key
    letter = DeadLetterInfo.from_headers(headers, "queue", {"number": number}, key.encode())
    match dict(headers).get("x-death"):
        case [
            {"queue": str(queue), "routing-keys": [str(key), *_]} as death,
            *_,
        ] if not letter.origin:
            time = death.get("time")
            time = time if isinstance(time, datetime) else None
            return replace(
                letter, origin=queue, key=key.encode(), error=str(death.get("reason")), time=time
            )
    return letter
