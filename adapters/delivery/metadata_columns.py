"""The columns that `arrow_batches` can add, for what a broker knows of each message."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

from wiretag.serdes.errors import BrokerError, SchemaError
from wiretag.serdes.values.value_type import NULL, ScalarType, ValueType

Metadata = Literal["key", "offset", "partition", "timestamp", "tombstone", "topic"]
MetadataColumns = Iterable[Metadata] | Mapping[Metadata, str]
"""A dict also gives each column's name."""
Getter = Callable[[Any], object]
"""Takes the client's message, or a row. A timestamp is in milliseconds since 1970."""

_TYPES = {
    "key": ScalarType(bytes),
    "offset": ScalarType(int, bits=64),
    "partition": ScalarType(int, bits=32),
    "timestamp": ScalarType(datetime, unit="ms", as_int=True),
    "tombstone": ScalarType(bool),
    "topic": ScalarType(str),
}


def chosen(
    wanted: MetadataColumns, getters: Mapping[Metadata, Getter], fields: Iterable[str]
) -> dict[str, tuple[ValueType, Getter]]:
    """By the column's name. `getters` are the consumer's, and `fields` the schema's."""
    if isinstance(wanted, str):
        raise TypeError(f"metadata= takes a list, such as [{wanted!r}]")
    names = wanted if isinstance(wanted, Mapping) else {each: each for each in wanted}
    columns: dict[str, tuple[ValueType, Getter]] = {}
    # SQL ignores case, so a query would silently get the other column.
    taken = {field.casefold(): field for field in fields}
    for fact, name in names.items():
        if fact not in getters:
            advice = ". On RabbitMQ, read a stream with offset=" if fact == "offset" else ""
            raise BrokerError(
                f"this consumer's metadata is {', '.join(getters)}, not {fact!r}{advice}"
            )
        if field := taken.get(name.casefold()):
            example = {fact: f"message_{fact}"}
            raise SchemaError(
                f"the schema already has a field named {field}. Give metadata= as a dict of the "
                f"columns' names, such as {example}"
            )
        if name.casefold() in map(str.casefold, columns):
            raise BrokerError(f"metadata= names two columns {name!r}")
        columns[name] = ValueType((NULL, _TYPES[fact])), getters[fact]
    return columns


def key_bytes(key: str | None) -> bytes | None:
    """As it was sent, since Arrow's text must be UTF-8, and a key need not be."""
    return None if key is None else key.encode(errors="surrogateescape")
