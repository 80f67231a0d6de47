"""The column type."""

from copy import deepcopy
from typing import Any, NamedTuple

from sqlalchemy import Dialect, LargeBinary, TypeDecorator

from wiretag.adapters.origins import event_to_forward
from wiretag.adapters.serde_arguments import as_deserializer, as_serializer, require_prefix
from wiretag.adapters.sqlalchemy.kept_values import note_saved
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.forwarding.other_events import lossy_source_of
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
        return self.write(value if event is None else event.value, event)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Event | None:
        return None if value is None else self.read(value)

    def read(self, data: bytes) -> Event:
        event: Event[Any, Any] = self.deserializer.read(data)
        event.message = data
        return event

    def write(self, value: Any, event: Event | None) -> bytes | None:
        """`value`, with all that the reader did not see of `event`."""
        if self.would_drop_unseen(value, event):
            raise EncodeError(
                "this is an event's value, and storing it alone would lose what this reader cannot "
                "see of that event. Give the row the Event itself. To drop that on purpose, give "
                "it copy.copy(event.value)"
            )
        if event is not None:
            event.value = value
        data = self.serializer(value) if event is None else self.serializer.forward(event)
        note_saved(value)
        return data

    def would_drop_unseen(self, value: Any, event: Event | None) -> bool:
        """Whether it is the value of some other event than `event`, and lacks part of that."""
        source = lossy_source_of(value)
        if source is None or (event is not None and event._source is source):
            return False
        return any(each.name == source.name for each in self.serializer.schemas)

    def snapshot(self, value: Any) -> Any:
        """Changes if the value is edited. It needs no registry, and tells 1 from True."""
        try:
            return self.serializer._type_and_body_of(value)
        except EncodeError:
            return deepcopy(value)

    def sees_all_of(self, event: Event) -> bool:
        """Another version may differ in more than `unseen` shows, such as in an enum's symbols."""
        known = self.deserializer.schemas
        return not event.unseen and (not known or event.writer in known)
