"""The JSON form of XML's values, in which a date can have a time zone."""

from contextlib import suppress
from datetime import date
from typing import Any

from wiretag.serdes.formats.xml.spelling import ZonedDate, day, show_day
from wiretag.serdes.values.json_form import JsonForm
from wiretag.serdes.values.value_type import ValueType


class XmlJsonForm(JsonForm):
    """Spells a date as XML does, such as `2026-01-31+02:00`."""

    def to_json(self, value_type: ValueType, value: Any) -> Any:
        if isinstance(value, ZonedDate):
            return show_day(value)
        return super().to_json(value_type, value)

    def from_json(self, value_type: ValueType, data: Any) -> Any:
        if isinstance(data, str) and date in value_type.classes:
            with suppress(ValueError):
                return day(data)
        return super().from_json(value_type, data)
