"""Traces and metrics for every producer and consumer in the process, through OpenTelemetry."""

from wiretag.adapters import add_interceptor, remove_interceptor
from wiretag.adapters.telemetry.stock import installed
from wiretag.serdes.errors import MissingExtra

try:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider
except ModuleNotFoundError as error:
    raise MissingExtra.of("OpenTelemetry", "otel", error) from None

from wiretag.adapters.telemetry.interceptor import Telemetry

__all__ = ["instrument", "uninstrument"]


def instrument(
    tracer_provider: TracerProvider | None = None, meter_provider: MeterProvider | None = None
) -> None:
    """The providers are the global ones by default. A second call replaces the first."""
    uninstrument()
    installed["own"] = Telemetry(tracer_provider, meter_provider, lambda _: True)
    add_interceptor(installed["own"])


def uninstrument() -> None:
    remove_interceptor(installed.pop("own", None))
