"""The column type."""

from copy import deepcopy
from typing import Any, NamedTuple

from sqlalchemy import Dialect, LargeBinary, TypeDecorator

from wiretag.adapters.origins import event_to_forward
from wiretag.adapters.serde_arguments import as_deserializer, as_serializer, require_prefix
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer


class Checked(NamedTuple):
    """Bytes that are known to erase nothing. An UPDATE takes no other value."""

    data: bytes | None


class VersionedRecord(TypeDecorator[Any]):
    """A binary column of messages. The ORM's attribute is the value; a query gives an `Event`."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, serializer: Serializer[Any], deserializer: Deserializer[Any]) -> None:
        require_prefix(as_serializer(serializer), "A column")
        as_deserializer(deserializer)
        super().__init__()
        self.serializer, self.deserializer = serializer, deserializer

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        if type(value) is Checked:
            return value.data
        event = event_to_forward(value, self.serializer)
        return self.serializer(value) if event is None else self.serializer.forward(event)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Event | None:
        return None if value is None else self.read(value)

    def read(self, data: bytes) -> Event:
        event: Event[Any, Any] = self.deserializer.read(data)
        event.message = data
        return event

    def write(self, value: Any, event: Event | None) -> bytes | None:
        """`value`, with all that the reader did not see of `event`."""
        if event is None:
            return self.serializer(value)
        event.value = value
        return self.serializer.forward(event)

    def snapshot(self, value: Any) -> Any:
        """Changes if the value is edited. It needs no registry, and tells 1 from True."""
        try:
            return self.serializer._body_of(value)
        except EncodeError:
            return deepcopy(value)

    def sees_all_of(self, event: Event) -> bool:
        """Another version may differ in more than `unseen` shows, such as in an enum's symbols."""
        known = self.deserializer.schemas
        return not event.unseen and (not known or event.writer in known)
