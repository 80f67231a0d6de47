"""Producers and consumers for each broker, and the names that they all share."""

from wiretag.adapters.delivery.interceptors import (
    Interceptor,
    Outgoing,
    add_interceptor,
    remove_interceptor,
)
from wiretag.adapters.delivery.retry import Retry
from wiretag.adapters.delivery.status import Status

__all__ = ["Interceptor", "Outgoing", "Retry", "Status", "add_interceptor", "remove_interceptor"]
