"""Conditions in CEL that a subject's messages must satisfy: pass one in `register(rules=)`."""

from wiretag.registry_client.declaring.rules import Condition

__all__ = ["Condition"]
