"""The JSON form of values that are JSON already, but for bytes: base64, or `{"$bytes": ...}`."""

from decimal import Decimal
from typing import Any

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.formats.json_schema.values import Place, at_key
from wiretag.serdes.values.json_scalars import scalar_from_json, scalar_to_json

_BYTES = "$bytes"


def to_json(value: Any, place: Place) -> Any:
    if isinstance(value, dict):
        place = place.meant_by(value)
        return {key: to_json(item, place.at(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [to_json(item, place.at(index)) for index, item in enumerate(value)]
    if isinstance(value, bytes) and place.takes_text:
        return {_BYTES: scalar_to_json(value)}
    return scalar_to_json(value)


def from_json(data: Any, place: Place) -> Any:
    if isinstance(data, dict):
        if place.takes_bytes and place.takes_text and data.keys() == {_BYTES}:
            return scalar_from_json(data[_BYTES], bytes)
        place = place.meant_by(data)
        return {key: _part_from_json(item, place, key) for key, item in data.items()}
    if isinstance(data, list):
        return [_part_from_json(item, place, index) for index, item in enumerate(data)]
    if isinstance(data, Decimal):
        return float(data) if Decimal(repr(float(data))) == data else data
    return scalar_from_json(data, bytes) if place.takes_bytes and not place.takes_text else data


def _part_from_json(data: Any, outer: Place, key: str | int) -> Any:
    try:
        return from_json(data, outer.at(key))
    except EncodeError as error:
        raise at_key(error, key, outer.declared) from None
