"""The interceptor that makes the spans and records the metrics."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.metadata import version
from threading import Lock
from time import perf_counter

from opentelemetry import context as contexts, metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace import Link, Span, SpanContext, SpanKind, StatusCode

from wiretag.adapters import headers
from wiretag.adapters.delivery.interceptors import Incoming, Outgoing
from wiretag.adapters.telemetry import attributes, propagation
from wiretag.adapters.telemetry.attributes import Attributes
from wiretag.serdes.event import Event

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)


class Telemetry:
    """For the brokers that `covers` chooses. A provider of None is the global one."""

    def __init__(
        self,
        tracer_provider: trace.TracerProvider | None,
        meter_provider: metrics.MeterProvider | None,
        covers: Callable[[str], bool],
    ) -> None:
        self._covers = covers
        self._tracer = trace.get_tracer("wiretag", version("wiretag"), tracer_provider)
        meter = metrics.get_meter("wiretag", version("wiretag"), meter_provider)

        def counter(name: str, description: str) -> metrics.Counter:
            return meter.create_counter(name, "{message}", description)

        def timer(name: str, description: str) -> metrics.Histogram:
            return meter.create_histogram(
                name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS
            )

        self._sent = counter("messaging.client.sent.messages", "Messages sent, or that failed")
        self._consumed = counter("messaging.client.consumed.messages", "Messages handed over")
        self._reads = counter("wiretag.reads", "Messages handed over, by their writer's schema")
        self._retries = counter("wiretag.retries", "Attempts at an event after its first")
        self._dead_letters = counter("wiretag.dead_letters", "Messages dead-lettered")
        self._sending = timer("messaging.client.operation.duration", "Until the broker answers")
        self._processing = timer("messaging.process.duration", "Of a handler, for each attempt")

    def publishing(self, message: Outgoing) -> AbstractContextManager[None]:
        return self._send(message) if self._covers(message.broker) else nullcontext()

    def processing(self, messages: Sequence[Incoming]) -> AbstractContextManager[None]:
        return self._process(messages) if self._covers(messages[0].broker) else nullcontext()

    def dead_lettered(self, message: Incoming, kind: str) -> None:
        """A message that cannot be read has no other span, so its trace would just end."""
        if not self._covers(message.broker):
            return
        about = attributes.of_process(message) | {
            "messaging.operation.name": "dead-letter",
            "messaging.operation.type": "settle",
            "error.type": kind,
        }
        # Not by the schema's id, since damage makes up ids without end.
        self._dead_letters.add(1, about)
        about |= attributes.of_position(message) | attributes.of_schema(message.schema_id, None)
        parent = propagation.extract(headers.of_message(message.message), Context())
        name = attributes.span_name("dead-letter", about)
        span = self._tracer.start_span(name, parent, SpanKind.CLIENT, about)
        span.set_status(StatusCode.ERROR)
        span.end()

    @contextmanager
    def _send(self, message: Outgoing) -> Iterator[None]:
        about, began, once = attributes.of_send(message), perf_counter(), Lock()
        parent, links = _continuing(_sent_with(message), contexts.get_current())
        name = attributes.span_name("send", about)
        span = self._tracer.start_span(name, parent, SpanKind.PRODUCER, about, links)
        propagation.inject(message.headers, trace.set_span_in_context(span, parent))

        def end(error: BaseException | None) -> None:
            if once.acquire(blocking=False):
                span.set_attributes(attributes.of_schema(message.schema_id, message.type_name))
                outcome = about | _end(span, error)
                self._sent.add(1, outcome)
                self._sending.record(perf_counter() - began, outcome)

        if message.on_delivery is not None:
            message.on_delivery.append(end)
        try:
            yield
        except BaseException as error:
            end(error)
            raise
        if message.on_delivery is None:
            end(None)

    @contextmanager
    def _process(self, messages: Sequence[Incoming]) -> Iterator[None]:
        outer, described = contexts.get_current(), list(map(attributes.of_process, messages))
        self._count(messages, described)
        # A batch may have several topics.
        about = {k: v for k, v in described[0].items() if all(e.get(k) == v for e in described)}
        carried = [headers.of_message(each.message) for each in messages]
        sends = [_span_of(propagation.extract(each, Context())) for each in carried]
        links = [Link(each) for each in sends if each.is_valid]
        if len(messages) == 1:
            parent = propagation.extract(carried[0], outer)
            links += [Link(_span_of(outer))] if links and _span_of(outer).is_valid else []
            own = attributes.of_position(messages[0]) | _of_writer(messages[0])
            own["wiretag.attempt"] = messages[0].attempt
        else:
            parent, own = outer, {"messaging.batch.message_count": len(messages)}
        name = attributes.span_name("process", about)
        span = self._tracer.start_span(name, parent, SpanKind.CONSUMER, about | own, links)
        began, failure = perf_counter(), None
        contexts.attach(trace.set_span_in_context(span, parent))
        try:
            yield
        except BaseException as error:
            failure = error
            raise
        finally:
            # Not `detach`, which fails where asyncio closes an abandoned loop in another task.
            contexts.attach(outer)
            self._processing.record(perf_counter() - began, about | _end(span, failure))

    def _count(self, messages: Sequence[Incoming], described: Sequence[Attributes]) -> None:
        kinds = Counter(
            (tuple(about.items()), tuple(_of_writer(each).items()), each.attempt > 1)
            for each, about in zip(messages, described, strict=True)
        )
        for (about, writer, is_retry), count in kinds.items():
            if is_retry:
                self._retries.add(count, dict(about + writer))
            else:
                self._consumed.add(count, dict(about))
                self._reads.add(count, dict(about + writer))


def _sent_with(message: Outgoing) -> headers.Pairs:
    """A forwarded event's own headers count, even if they are not kept."""
    own = headers.of_message(message.value.message) if isinstance(message.value, Event) else []
    return own + message.headers


def _continuing(carried: headers.Pairs, current: Context) -> tuple[Context, list[Link]]:
    """A message that already has a trace stays in it, as from a batch or from an outbox table."""
    earlier, ours = _span_of(propagation.extract(carried, Context())), _span_of(current)
    if not earlier.is_valid or earlier.trace_id == ours.trace_id:
        return current, []
    return propagation.extract(carried, current), [Link(ours)] if ours.is_valid else []


def _span_of(context: Context) -> SpanContext:
    return trace.get_current_span(context).get_span_context()


def _of_writer(message: Incoming) -> Attributes:
    return attributes.of_schema(message.schema_id, message.event.name if message.event else None)


def _end(span: Span, error: BaseException | None) -> Attributes:
    if outcome := attributes.of_error(error):
        span.set_attributes(outcome)
        span.set_status(StatusCode.ERROR)
    span.end()
    return outcome
