"""Producers and consumers for each broker, and the names that they all share."""

if __name__ == "adapters":
    raise ImportError(
        "import this folder as wiretag.adapters. Under a second name, each of its classes "
        "would exist twice."
    )

from wiretag.adapters.delivery.arrow_batches import ArrowBatch
from wiretag.adapters.delivery.interceptors import (
    Incoming,
    Interceptor,
    Outgoing,
    add_interceptor,
    remove_interceptor,
)
from wiretag.adapters.delivery.retry import Retry
from wiretag.adapters.delivery.status import Status

__all__ = [
    "ArrowBatch",
    "Incoming",
    "Interceptor",
    "Outgoing",
    "Retry",
    "Status",
    "add_interceptor",
    "remove_interceptor",
]
