"""Makes random values of a message, as dicts."""

import math
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.protobuf.match import numbers_of
from wiretag.serdes.formats.protobuf.model import Field, Message
from wiretag.serdes.formats.protobuf.well_known import DURATION, TIMESTAMP
from wiretag.serdes.values.graphs import least_heights
from wiretag.serdes.values.random_scalars import sample_primitive

_PLAIN_FROM_DEPTH = 4
_MOST_MESSAGES = 100


class Sampler:
    def __init__(self, root: Message) -> None:
        self._heights = least_heights(root, _contained, _height)

    def sample(self, message: Message, random: Random) -> dict[str, Any]:
        if self._heights[message] == math.inf:
            raise SchemaError("no value fits this schema: a message requires itself")
        return _Sample(self._heights, random).message(message, 0)


class _Sample:
    def __init__(self, heights: dict[Message, float], random: Random) -> None:
        self._heights, self._random = heights, random
        self._messages = 0

    def message(self, message: Message, depth: int) -> dict[str, Any]:
        self._messages += 1
        oneofs = defaultdict[str | None, list[Field]](list)
        for field in message.fields:
            oneofs[field.oneof].append(field)
        chosen = {self._random.choice(members) for members in oneofs.values()}
        return {
            field.name: None if field.oneof and field not in chosen else self._field(field, depth)
            for field in message.fields
        }

    def _field(self, field: Field, depth: int) -> Any:
        """From some depth or size on, leaves out what it can, so that recursive types end."""
        plain = field.message is not None and (
            depth >= _PLAIN_FROM_DEPTH
            or self._messages > _MOST_MESSAGES
            or self._heights[field.message] == math.inf
        )
        if field.repeated:
            count = range(0 if plain else self._random.randrange(4))
            if field.message and field.is_map:
                key, value = field.message.fields
                return {self._item(key, depth): self._item(value, depth) for _ in count}
            return [self._item(field, depth) for _ in count]
        unset = not (field.required or field.implicit) and (plain or self._random.random() < 0.2)
        return field.absent if unset else self._item(field, depth)

    def _item(self, field: Field, depth: int) -> Any:
        random = self._random
        if field.form is TIMESTAMP:
            since = timedelta(microseconds=random.randrange(10**15))
            return datetime(2010, 1, 1, tzinfo=UTC) + since
        if field.form is DURATION:
            return timedelta(milliseconds=random.randrange(10**8))
        if field.message:
            value = self.message(field.message, depth + 1)
            return field.form.from_fields(value) if field.form else value
        if field.enum:
            return random.choice(list(field.enum.symbols.values()))
        if field.type_name[-2:] not in ("32", "64"):
            return sample_primitive(field.type_name.replace("bool", "boolean"), random)
        number = sample_primitive("int" if field.type_name.endswith("32") else "long", random)
        return number if numbers_of(field).lowest else abs(number)


def _contained(message: Message) -> list[Message]:
    return [field.message for field in message.fields if field.message]


def _height(message: Message, inner: list[float]) -> float:
    needed = [field.required or message.is_entry for field in message.fields if field.message]
    return 1 + max((height for height, need in zip(inner, needed, strict=True) if need), default=0)
