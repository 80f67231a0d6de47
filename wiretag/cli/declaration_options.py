"""The options of `wiretag register` that declare rules and tags."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.option_groups import OptionGroup
from wiretag.registry_client.declaring.rules import Condition, DeclaredRule, Encrypt, EncryptPayload


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Rules")


@dataclass(frozen=True)
class DeclarationOptions(OptionGroup):
    """What the subject has and these do not name stays as it is."""

    encrypt: Annotated[
        list[str] | None, _option("--encrypt", "TAG", "Encrypt the fields with this tag.")
    ] = None
    encrypt_payload: Annotated[
        bool, _option("--encrypt-payload", None, "Encrypt whole messages.")
    ] = False
    key: Annotated[
        str | None, _option("--key", "URI", "The key encryption key: aws-kms://arn:..., say.")
    ] = None
    kek_name: Annotated[
        str | None, _option("--kek-name", "NAME", "That key's name in the registry.")
    ] = None
    algorithm: Annotated[
        str | None,
        _option("--algorithm", "NAME", "AES256_GCM (default), AES128_GCM or AES256_SIV."),
    ] = None
    expiry_days: Annotated[
        int | None, _option("--expiry-days", "DAYS", "Make a new data key this often.")
    ] = None
    tag: Annotated[
        list[str] | None,
        _option("--tag", "FIELD=TAG", "Tag a field, by name or pattern. FIELD= removes its tags."),
    ] = None
    condition: Annotated[
        list[str] | None,
        _option("--condition", "NAME=CEL", "Let producers write only messages that satisfy this."),
    ] = None
    on_read: Annotated[
        bool, _option("--on-read", None, "Consumers check these conditions too.")
    ] = False
    remove_rule: Annotated[
        list[str] | None, _option("--remove-rule", "NAME", "Drop a rule that `history` shows.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """For `Registry.register`."""
        rules = [*self._conditions(), *self._encryption()]
        return {"rules": rules, "tags": self._tags(), "remove_rules": self.remove_rule or []}

    def _encryption(self) -> list[DeclaredRule]:
        names = "key", "kek_name", "algorithm", "expiry_days"
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if not (self.encrypt or self.encrypt_payload):
            if given:
                option = next(iter(given)).replace("_", "-")
                raise UsageError(f"--{option} needs --encrypt TAG or --encrypt-payload")
            return []
        if not (self.key or self.kek_name):
            raise UsageError("say which key to encrypt with, as in --key local-kms://orders")
        fields: list[DeclaredRule] = (
            [Encrypt(_split(self.encrypt), **given)] if self.encrypt else []
        )
        return [*fields, EncryptPayload(**given)] if self.encrypt_payload else fields

    def _conditions(self) -> list[Condition]:
        if self.on_read and not self.condition:
            raise UsageError("--on-read needs --condition")
        pairs = [each.partition("=")[::2] for each in self.condition or ()]
        if not all(expr and expr[0] != "=" and "." not in name for name, expr in pairs):
            raise UsageError("--condition takes NAME=CEL, as in 'positive=message.total > 0'")
        return [Condition(name.strip(), expr.strip(), on_read=self.on_read) for name, expr in pairs]

    def _tags(self) -> dict[str, list[str]]:
        tags: dict[str, list[str]] = {}
        for pattern, _, names in (each.rpartition("=") for each in self.tag or ()):
            if not pattern.strip():
                raise UsageError("--tag takes FIELD=TAG, as in shop.Order.email=PII")
            tags.setdefault(pattern.strip(), []).extend(_split([names]))
        return tags


def _split(lists: list[str]) -> list[str]:
    return [tag.strip() for each in lists for tag in each.split(",") if tag.strip()]
