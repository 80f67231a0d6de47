"""Encryption of tagged fields or whole messages: the rules to declare, and the key services."""

from wiretag.adapters.kms.aws import AwsKms
from wiretag.adapters.kms.local import LocalKms
from wiretag.registry_client.declaring.rules import Encrypt, EncryptPayload
from wiretag.serdes.key_store import Kms

__all__ = ["AwsKms", "Encrypt", "EncryptPayload", "Kms", "LocalKms"]
