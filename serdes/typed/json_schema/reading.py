"""Has a class's library read a body, with our limits and our errors."""

from decimal import Decimal
from typing import Any

from wiretag.serdes.errors import ENVIRONMENT_ERRORS, DecodeError, EncodeError
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.screen import may_hold_long_decimal
from wiretag.serdes.formats.json_schema.validation_errors import fault
from wiretag.serdes.formats.json_schema.values import at_key, require_few_digits
from wiretag.serdes.typed.builders import Builder
from wiretag.serdes.typed.json_schema.deriving import class_json
from wiretag.serdes.typed.json_schema.instance_parts import parts_within


class InstanceLoader(Builder):
    """Builds an instance from the bytes of a body."""

    def __init__(self, schema: JsonSchema) -> None:
        self._schema = schema
        self._library = class_json(schema.source_class)
        self._load = self._library.load
        if '"decimal"' in schema.text:
            self._load = self._load_with_short_decimals

    def build(self, value: bytes, origins: Any) -> Any:
        try:
            return self._load(value)
        except ENVIRONMENT_ERRORS:
            raise
        except Exception as error:
            refusal = self._refusal(value, error)
        raise refusal

    def _load_with_short_decimals(self, body: bytes) -> Any:
        instance = self._library.load(body)
        if may_hold_long_decimal(body):
            for part in parts_within(instance):
                if isinstance(part, Decimal) and part.is_finite():
                    require_few_digits(part)
        return instance

    def _refusal(self, body: bytes, error: Exception) -> DecodeError:
        """The library's own message quotes the payload."""
        if isinstance(error, EncodeError):
            return DecodeError(error.reason)
        root = self._schema._root
        try:
            plain = self._schema._encoding.loads(body)
        except ValueError:
            return DecodeError("it is not valid JSON").caused_by(error)
        if (refusal := self._library.refusal(error)) is None:
            return DecodeError.of(error)
        reason, steps = refusal
        found = DecodeError(reason)
        for step in reversed(_through(plain, list(steps), root.model.property_names)):
            at_key(found, step, root.model.property_names)
        if not root.accepts(plain):
            # It may be no fault to the class, which takes more than it writes.
            misfit = fault(root, plain, formats=False)
            if misfit.path.startswith(found.path):
                found = DecodeError(misfit.reason, misfit.path)
        return found.caused_by(error)


def _through(plain: Any, steps: list[str | int], names: set[str]) -> list[str | int]:
    """Those of a library's steps that lead through the value; others name a union's branch."""
    taken: list[str | int] = []
    for place, step in enumerate(steps, 1):
        if isinstance(plain, list) and isinstance(step, int) and step < len(plain):
            plain = plain[step]
        elif isinstance(plain, dict) and (step in plain or step == "..."):
            plain = plain.get(step)
        elif not (isinstance(plain, dict) and step in names and place == len(steps)):
            continue
        taken.append(step)
    return taken
