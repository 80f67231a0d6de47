"""`--decrypt`: the keys with which a command shows what the registry's rules have encrypted."""

import os
from dataclasses import dataclass
from typing import Annotated

import typer

from wiretag.cli import options
from wiretag.cli.option_groups import OptionGroup
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import RuleError
from wiretag.serdes.key_store import Kms
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import SchemaSource

_SECRET = "WIRETAG_LOCAL_KMS_SECRET"


@dataclass(frozen=True)
class RuleOptions(OptionGroup):
    """What a command that reads does about the registry's rules."""

    decrypt: Annotated[
        bool,
        typer.Option(
            "--decrypt",
            help=f"Show encrypted fields, which are masked otherwise. The key is in {_SECRET}, or "
            "comes from AWS's usual settings.",
        ),
    ] = False
    ignore: options.IgnoreRules = None

    def deserializer(self, registry: SchemaSource, schema: Schema | None) -> Deserializer:
        kms = _FromEnvironment() if self.decrypt else None
        made: Deserializer = Deserializer(registry, schema, kms=kms, ignore_rules=self.ignore or ())
        made._rules.masks = not self.decrypt
        return made


class _FromEnvironment:
    """The key's own URI says which service has it."""

    def wrap(self, key: str, data: bytes, /) -> bytes:
        raise RuleError("a command makes no keys")

    def unwrap(self, key: str, wrapped: bytes, /) -> bytes:
        return _service_for(key).unwrap(key, wrapped)


def _service_for(key: str) -> Kms:
    from wiretag import encryption

    if key.startswith("aws-kms://"):
        return encryption.AwsKms()
    if not key.startswith("local-kms://"):
        raise RuleError(f"the commands know only local-kms and aws-kms, and its key is {key}")
    if not (secret := os.environ.get(_SECRET)):
        raise RuleError(f"it needs the key {key}. Set {_SECRET}.")
    return encryption.LocalKms(secret)
