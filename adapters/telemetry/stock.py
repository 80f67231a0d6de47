"""Stands in for OpenTelemetry's own instrumentors of confluent-kafka and aio-pika.

They wrap calls that do not match a message's life here. A fetch takes hundreds of messages for
other threads to handle, and an instrumented one drops them all if one header is not UTF-8. So our
producers and consumers go round them, and trace their own messages while one of them is on.
"""

import sys

from wiretag.adapters.delivery import interceptors

_INSTRUMENTORS = {
    "kafka": ("opentelemetry.instrumentation.confluent_kafka", "ConfluentKafkaInstrumentor"),
    "rabbitmq": ("opentelemetry.instrumentation.aio_pika", "AioPikaInstrumentor"),
}

installed: dict[str, object] = {}
"""Under "own", what `wiretag.otel.instrument` added; under "stock", the stand-in."""


def follow_instrumentor(broker: str) -> None:
    """Called as a producer or a consumer is made."""
    if "stock" not in installed and _is_instrumented(broker):
        from wiretag.adapters.telemetry.interceptor import Telemetry

        stand_in = Telemetry(None, None, lambda of: "own" not in installed and _is_instrumented(of))
        interceptors.add_interceptor(installed.setdefault("stock", stand_in))


def _is_instrumented(broker: str) -> bool:
    module, name = _INSTRUMENTORS.get(broker, ("", ""))
    instrumentor = getattr(sys.modules.get(module), name, None)
    return instrumentor is not None and bool(instrumentor().is_instrumented_by_opentelemetry)
