"""`wiretag redrive` on ActiveMQ, for our consumers' dead letters and for the broker's own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from wiretag.adapters.activemq.addresses import QUEUE, Server, destination
from wiretag.adapters.activemq.message import Message
from wiretag.adapters.activemq.tools.blocking_session import BlockingSession, browse, subscribed
from wiretag.adapters.headers import DEAD, pairs
from wiretag.adapters.tools.errors import UsageError
from wiretag.adapters.tools.redrive import (
    DeadLetterInfo,
    RedriveAction,
    RedriveRequest,
    RedriveResult,
)
from wiretag.serdes.errors import BrokerError, EncodeError

_BROKERS_OWN = QUEUE + "ActiveMQ.DLQ"
_SILENCE = 5.0


def redrive(
    server: Server,
    outbox: BlockingSession,
    queue: str,
    request: RedriveRequest,
    note: Callable[[str], None],
) -> Iterator[list[RedriveResult]]:
    """It browses first, since STOMP has no other way to learn what is in the queue now."""
    chosen: dict[str, RedriveResult] = {}
    number = 0
    for number, message in enumerate(browse(server, queue), 1):
        outcome = request.decide(_dead_letter(message, number))
        if outcome.destination:
            if destination(outcome.destination) == queue:
                raise UsageError(f"{queue} would be sent to itself")
            try:
                _copy(message).head(queue)
            except EncodeError as error:
                raise UsageError(f"message {number:,} cannot be copied: {error.reason}") from None
            chosen[message.properties["message-id"]] = outcome
        if request.dry_run or outcome.action is not RedriveAction.SEND:
            yield [outcome]
        if len(chosen) == request.count:
            break
    if not number:
        note(f"{queue} is empty or does not exist; ActiveMQ does not say which. Check its name.")
    if request.dry_run or not chosen:
        return
    # Those that stay are held unacknowledged, and are back in their places afterwards.
    staying, wants_all = number - len(chosen), len(chosen) != request.count
    with subscribed(server, queue, **{"activemq.prefetchSize": str(staying + 1)}) as session:
        while chosen and (batch := session.take(_SILENCE)):
            for message in batch:
                if sent := chosen.pop(message.properties["message-id"], None):
                    outbox.send([(destination(sent.destination or ""), _copy(message))])
                    session.acknowledge([message])
                    yield [sent]
    if chosen:
        raise BrokerError(
            f"the broker did not hand over {len(chosen):,} of the dead letters in {queue}. "
            "Another consumer may have them. If not, run this again."
        )
    if wants_all and any(islice(browse(server, queue), staying, None)):
        note(
            f"{queue} has more dead letters, which came meanwhile or did not fit in the broker's "
            "memory. Run this again for them."
        )


def _copy(message: Message) -> Message:
    return message.copy(each for each in message.headers.items() if not each[0].startswith(DEAD))


def _dead_letter(message: Message, number: int) -> DeadLetterInfo:
    key = None if message.key is None else message.key.encode()
    kind = "topic" if DEAD + "topic" in message.headers else "queue"
    letter = DeadLetterInfo.from_headers(pairs(message.headers), kind, {"number": number}, key)
    origin = message.properties.get("original-destination")
    cause = message.properties.get("dlqDeliveryFailureCause")
    # A virtual topic's messages have that origin too, and one that was NACKed has no cause.
    is_dead = cause is not None or message.properties["destination"] == _BROKERS_OWN
    if letter.origin or origin is None or not is_dead:
        return letter
    error = "expired" if "Message Expired" in (cause or "") else "poison"
    return replace(letter, origin=origin.removeprefix(QUEUE), error=error, reason=cause)
