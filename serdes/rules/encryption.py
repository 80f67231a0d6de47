"""An `ENCRYPT` or `ENCRYPT_PAYLOAD` rule, as a transform."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from typing import Any, NoReturn
from uuid import UUID

from wiretag.serdes.errors import DecodeError, RuleError, SchemaError
from wiretag.serdes.rules.decryption import VERSION_LENGTH, Decryptor
from wiretag.serdes.rules.key_ring import DataKey, KeyRing, KeySettings
from wiretag.serdes.rules.rule_sets import Rule
from wiretag.serdes.rules.tags import FieldTags
from wiretag.serdes.schema import Schema
from wiretag.serdes.transforms.fields import holds_only_text_or_bytes, inner_types
from wiretag.serdes.transforms.transform import Hooks, RuleTransform, TransformContext
from wiretag.serdes.values.value_type import RecordField, RecordType, ScalarType

MASK = "<encrypted>"


class MaskedPayload(RuleError):
    """The whole body is encrypted, so a command that masks has nothing to show."""

    writer: tuple[int | UUID, Schema]


class _Encryption(RuleTransform):
    """Chooses what a rule covers. A subclass says what becomes of that."""

    def __init__(self, rule: Rule, tags: FieldTags) -> None:
        self._rule, self._tags = rule, tags
        self._is_for_payload = rule.type == "ENCRYPT_PAYLOAD"
        self.chooses_fields = not self._is_for_payload
        if self.chooses_fields and (stray := tags.off_fields(rule.tags)):
            raise SchemaError(
                f"the rule {rule.name!r:.80} encrypts what has the tag {min(stray)!r:.80}, and "
                "that is on a type, which cannot be encrypted. Put the tag on each of the fields."
            )

    def bind_body(self, context: TransformContext) -> Hooks | None:
        return self._hooks() if self._is_for_payload else None

    def bind_field(
        self, field: RecordField, record: RecordType, context: TransformContext
    ) -> Hooks | None:
        if self._is_for_payload or not self._selects(field, record):
            return None
        scalars = (
            b for each in inner_types(field) for b in each.branches if isinstance(b, ScalarType)
        )
        if not holds_only_text_or_bytes(field) or any(each.size is not None for each in scalars):
            raise SchemaError(
                f"the rule {self._rule.name!r:.80} covers the field {field.name!r}, which cannot "
                "be encrypted: only strings and bytes of any length can, or lists or maps of them. "
                "Tag the strings inside it, or encrypt the whole payload."
            )
        return self._hooks()

    def _selects(self, field: RecordField, record: RecordType) -> bool:
        if self._rule.tags:
            return self._tags.selects(self._rule.tags, field, record)
        # Every leaf is covered, and a record's own fields come in their turn.
        return any(e.open or e.enums or e.classes - {type(None)} for e in inner_types(field))

    def _hooks(self) -> Hooks:
        raise NotImplementedError


class Encrypting(_Encryption):
    """For one subject. It has no key until `prepare` is called."""

    def __init__(self, rule: Rule, tags: FieldTags, ring: KeyRing, subject: str) -> None:
        super().__init__(rule, tags)
        self._ring, self._settings, self._subject = ring, KeySettings.of(rule), subject
        self._key: DataKey | None = None
        self._current: tuple[bytes, Callable[[bytes], bytes]]

    def prepare(self) -> None:
        if self._key is None or self._key.has_expired(self._settings):
            key = self._ring.for_writing(self._settings, self._subject)
            start = key.version.to_bytes(VERSION_LENGTH) if self._settings.expiry_days else b""
            self._current, self._key = (start, key.cipher.encrypt), key

    def _hooks(self) -> Hooks:
        return self._encrypt, _never

    def _encrypt(self, value: str | bytes) -> str | bytes:
        start, encrypt = self._current
        if isinstance(value, str):
            return b2a_base64(start + encrypt(value.encode()), newline=False).decode()
        return start + encrypt(value)


class Decrypting(_Encryption):
    """For one schema id on one topic."""

    def __init__(self, rule: Rule, tags: FieldTags, decryptor: Decryptor) -> None:
        super().__init__(rule, tags)
        self._decryptor = decryptor

    def can_decode(self) -> bool:
        return self._decryptor.has_key()

    def _hooks(self) -> Hooks:
        return _never, self._decrypt

    def _decrypt(self, value: str | bytes) -> str | bytes:
        if not isinstance(value, str):
            return self._decryptor.decrypt(value)
        try:
            data = a2b_base64(value, strict_mode=True)
        except ValueError:
            raise self._decryptor.altered() from None
        plain = self._decryptor.decrypt(data)
        try:
            return plain.decode()
        except UnicodeError:  # It has the plaintext, so it must not be the context of ours.
            pass
        raise DecodeError("its decrypted text is not valid UTF-8")


class Masking(_Encryption):
    """For the commands, which show neither plaintext nor ciphertext unless they are asked to."""

    def __init__(self, rule: Rule, tags: FieldTags, schema_id: int | UUID, schema: Schema) -> None:
        super().__init__(rule, tags)
        self._writer = schema_id, schema

    def _hooks(self) -> Hooks:
        return _never, self._mask

    def _mask(self, value: str | bytes) -> str | bytes:
        if self._is_for_payload:
            masked = MaskedPayload(
                f"the rule {self._rule.name!r:.80} has encrypted the whole message. Give --decrypt "
                "and the key."
            )
            masked.writer = self._writer
            raise masked
        return MASK if isinstance(value, str) else MASK.encode()


def _never(value: Any) -> NoReturn:
    raise AssertionError("a rule is bound for one direction")
