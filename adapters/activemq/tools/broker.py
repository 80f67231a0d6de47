"""Reads, sends and redrives on ActiveMQ."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import count as numbers, islice
from math import inf
from typing import Any

from wiretag.adapters.activemq.addresses import TOPIC, Server, destination
from wiretag.adapters.activemq.message import COPIED, Message
from wiretag.adapters.activemq.tools.blocking_session import BlockingSession, browse, subscribed
from wiretag.adapters.activemq.tools.redrive import redrive
from wiretag.adapters.activemq.tools.rehearsal import rehearse
from wiretag.adapters.headers import pairs
from wiretag.adapters.tools.broker import RawMessage, ReadRequest
from wiretag.adapters.tools.errors import UsageError
from wiretag.adapters.tools.redrive import RedriveRequest, RedriveResult
from wiretag.adapters.tools.rehearsal import Received, Scenario
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.framing import amqp_payload
from wiretag.serdes.schema import Schema

_OF_ONE_DELIVERY = {"ack", "content-length", "subscription"}


def open_broker(options: Mapping[str, Any], note: Callable[[str], None]) -> "ActiveMQBroker":
    return ActiveMQBroker(options["activemq"], note)


class ActiveMQBroker:
    """The `Broker` for ActiveMQ."""

    has_topics = False

    def __init__(self, url: str, note: Callable[[str], None]) -> None:
        self._url, self._server, self._note = url, Server.parse(url), note
        self.description = f"ActiveMQ at {self._server}"
        self._cleanup = ExitStack()

    def read(self, name: str, request: ReadRequest) -> Generator[list[RawMessage]]:
        source, peek = destination(name), request.options.get("peek")
        if source.startswith(TOPIC) and (peek or request.stop_at_end):
            raise UsageError("a topic's messages cannot be browsed; tail can only follow new ones")
        if not (source.startswith(TOPIC) or peek):
            raise UsageError(
                f"to follow {source} would take messages from its consumers. "
                "Read it with --peek N, or name a topic as /topic/NAME."
            )
        numbered = numbers(1)
        if peek:
            shown = islice(browse(self._server, source), min(peek, request.count or peek))
            batches: Iterator[list[Message]] = ([each] for each in shown)
        else:
            batches = self._follow(source, request.count)
        for batch in batches:
            yield [_raw(each, next(numbered)) for each in batch]

    def with_schema(self, message: RawMessage, schema: Schema, *, is_new: bool) -> RawMessage:
        given = _given_properties(message)
        said = {"content-type": schema.content_type, "type": schema.name}
        own = {name: each for name, each in said.items() if each is not None}
        return message._replace(metadata={"stomp": given | own if is_new else own | given})

    def check(self, message: RawMessage) -> None:
        _message(message).head("")

    def find(self, name: str) -> None:
        """The broker makes a destination when it is first used."""
        destination(name)
        _ = self._session

    def send(self, name: str, messages: Sequence[RawMessage]) -> None:
        to = destination(name)
        self._session.send([(to, _message(each)) for each in messages])

    def redrive(self, name: str, request: RedriveRequest) -> Generator[list[RedriveResult]]:
        if (queue := destination(name)).startswith(TOPIC):
            raise UsageError("dead letters are in a queue, and a topic keeps none")
        yield from redrive(self._server, self._session, queue, request, self._note)

    def rehearse(self, scenario: Scenario) -> Received:
        return rehearse(self._url, scenario, self._note)

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _session(self) -> BlockingSession:
        return self._cleanup.enter_context(closing(BlockingSession(self._server)))

    def _follow(self, topic: str, most: int | None) -> Iterator[list[Message]]:
        with subscribed(self._server, topic, ack="auto") as session:
            self._note(f"Following {topic}.")
            left = most or inf
            while left > 0:
                batch = session.take(inf)
                yield batch[: int(min(left, len(batch)))]
                left -= len(batch)


def _raw(message: Message, number: int) -> RawMessage:
    shown = {k: v for k, v in message.properties.items() if k not in _OF_ONE_DELIVERY}
    value = b"" if message.has_unseen_body else amqp_payload(message.body, message.headers)
    key = None if message.key is None else message.key.encode()
    return RawMessage(value, key, pairs(message.headers), {"number": number, "stomp": shown})


def _given_properties(message: RawMessage) -> dict[str, str]:
    given = message.metadata.get("stomp", {})
    if not (isinstance(given, dict) and all(isinstance(each, str) for each in given.values())):
        raise EncodeError("expected an object whose values are text", "stomp")
    return {name: given[name] for name in COPIED if name in given}


def _message(raw: RawMessage) -> Message:
    if len(headers := dict(raw.headers or ())) < len(raw.headers or ()):
        raise EncodeError("ActiveMQ cannot carry two headers with one name")
    try:
        key = None if raw.key is None else raw.key.decode()
    except UnicodeError:
        raise EncodeError("a key on ActiveMQ is text") from None
    return Message(raw.value or b"", key, headers, _given_properties(raw))
