"""Where schemas are kept, and how the serializers reach them."""

from wiretag.registry_client.registry import Registry
from wiretag.registry_client.store import Code, Refused, Verdict
from wiretag.serdes.source import Version

__all__ = ["Code", "Refused", "Registry", "Verdict", "Version"]
