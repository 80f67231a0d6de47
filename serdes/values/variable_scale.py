"""Debezium's `VariableScaleDecimal`: a record of a scale and an unscaled number's bytes."""

from decimal import Decimal
from typing import Any

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.limits import limits

NAME = "io.debezium.data.VariableScaleDecimal"


def decimal_of(fields: dict[str, Any]) -> Decimal:
    unscaled = int.from_bytes(fields["value"], signed=True)
    # The bits come first, since converting a long number takes quadratic time.
    if unscaled.bit_length() <= 4 * limits.decimal_digits:
        sign, digits, _ = Decimal(unscaled).as_tuple()
        if len(digits) <= limits.decimal_digits:
            return Decimal((sign, digits, -fields["scale"]))
    raise DecodeError(_too_long())


def fields_of(amount: Decimal) -> dict[str, Any]:
    sign, digits, exponent = amount.as_tuple()
    if not isinstance(exponent, int):
        raise EncodeError("a VariableScaleDecimal cannot hold NaN or an infinity")
    if len(digits) > limits.decimal_digits:
        raise EncodeError(_too_long())
    unscaled = int(Decimal((sign, digits, 0)))
    size = max(unscaled, ~unscaled).bit_length() // 8 + 1
    return {"scale": -exponent, "value": unscaled.to_bytes(size, signed=True)}


def _too_long() -> str:
    return f"it has over {limits.decimal_digits} digits (limits.decimal_digits)"
