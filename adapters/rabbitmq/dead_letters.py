"""Copies messages to a queue or an exchange, which must exist and must not route them back."""

from collections import deque
from time import monotonic

from aio_pika.abc import AbstractChannel
from aiormq import ChannelAccessRefused, ChannelNotFoundEntity

from wiretag.adapters.delivery.dead_letters import DeadLetter
from wiretag.adapters.headers import DEAD
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.confirming_channel import ConfirmingChannel, refusal
from wiretag.adapters.rabbitmq.received_message import ReceivedMessage
from wiretag.serdes.errors import BrokerError, EncodeError

_AT_ONCE = 1.0  # A queue that sends its messages back after longer is a deliberate retry.
_REMEMBERED = 64


class DeadLetterRoute:
    """One consumer's dead-letter queue or exchange."""

    def __init__(self, name: str, consumed: str, *, is_exchange: bool) -> None:
        if name == consumed and not is_exchange:
            raise BrokerError(f"dead_letter {name!r} is the queue that is consumed")
        self.name = f"the dead_letter {'exchange' if is_exchange else 'queue'} {name!r}"
        self._target, self._is_exchange = name, is_exchange
        self._consumed = consumed
        self._first_time: str | None = None
        self._recent: deque[tuple[str, float]] = deque(maxlen=_REMEMBERED)

    def collect(self) -> None:
        """Confirmations arrive by themselves."""

    async def check(self, beside: AbstractChannel) -> None:
        channel = await channels.open_beside(beside)
        try:
            if self._is_exchange:
                await channel.exchange_declare(self._target, passive=True)
            else:
                await channel.queue_declare(self._target, passive=True)
        except ChannelAccessRefused:
            pass  # Publishing needs other rights than looking does.
        except ChannelNotFoundEntity as error:
            if not channels.is_missing(error):
                raise
            raise BrokerError(
                f"{self.name} does not exist. Check its name, and declare it first."
            ) from error
        finally:
            await channels.close(channel)

    def has_come_back(self, message: ReceivedMessage) -> bool:
        """Whether `message` is one of this consumer's own copies, and would go round for ever."""
        headers = message.headers
        if self._first_time is None or headers.get(DEAD + "queue") != self._consumed:
            return False
        time = str(headers.get(DEAD + "time"))
        if self._is_exchange and message.exchange == self._target and "x-death" not in headers:
            return time >= self._first_time  # An older one may be from before the route was mended.
        return any(sent == time and monotonic() < at + _AT_ONCE for sent, at in self._recent)

    async def send(self, letter: DeadLetter, outbox: ConfirmingChannel) -> None:
        message: ReceivedMessage = letter.message
        exchange, key = "", self._target
        if self._is_exchange:
            exchange, key = (
                self._target,
                (message.routing_key or "").encode(errors="replace").decode(),
            )
        letter.receipt.publisher, letter.receipt.is_sent = self, True
        choices = letter.header_choices()
        time = dict(choices[0])[DEAD + "time"]
        self._first_time = self._first_time or time
        self._recent.append((time, monotonic()))
        ticket = outbox.ticket()
        try:
            for headers in choices:
                try:
                    await outbox.send(
                        ticket, exchange, key, message.body, message.dead_letter_properties(headers)
                    )
                    break
                except EncodeError:  # They do not fit into a frame.
                    if headers is choices[-1]:
                        raise
                    outbox.give_up(ticket)
                    ticket = outbox.ticket()
        except BaseException as error:
            is_refusal = isinstance(error, EncodeError) or channels.is_broker_fault(error)
            letter.settle(refusal(exchange, key, error), retriable=not is_refusal)
            if not is_refusal:
                raise
        else:
            letter.settle()
        finally:
            outbox.give_up(ticket)
