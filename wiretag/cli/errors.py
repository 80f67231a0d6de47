"""The commands raise the same error for unusable input as the brokers' tools do."""

from wiretag.adapters.tools.errors import UsageError

__all__ = ["UsageError"]
