"""`forward` for classes that do not write just what they read.

Those are the classes with serializers, computed fields or excluded fields.
"""

from functools import lru_cache
from typing import Any, Protocol

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.schema import Schema
from wiretag.serdes.typed.builders import Builder
from wiretag.serdes.typed.class_fields import is_record_class
from wiretag.serdes.typed.field_mapping import Flattened
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.forwarding.computed_fields import Received, keep_computed
from wiretag.serdes.typed.forwarding.repeated_serializers import require_repeatable
from wiretag.serdes.typed.forwarding.unseen_fields import restored
from wiretag.serdes.typed.masked_fields import Masks, excluded_names, excluding, hides_data
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.shapes import Shape, records_within
from wiretag.serdes.values.field_paths import field_names


class ReadEvent(Protocol):
    """What this package needs of an `Event`, which is built on it."""

    value: Any

    @property
    def writer(self) -> Schema | None: ...
    @property
    def defaulted(self) -> tuple[str, ...]: ...
    def _body(self) -> bytes: ...
    def _as_read(self) -> Any: ...


class SerializerForwarding:
    """Flattens an edited event, and refuses where the class would change or leak a field."""

    @staticmethod
    def is_needed(shape: Shape) -> bool:
        return any(each.computed or hides_data(each) for each in records_within(shape))

    def __init__(self, schema: Schema, shape: Shape, builder: Builder) -> None:
        self._schema = schema
        self._shape = shape
        self._builder = builder
        self._masks = Masks(shape)
        self._excludes = any(map(excluded_names, records_within(shape)))
        self._resolve = lru_cache(schema.resolve)

    def plain(self, event: ReadEvent, origins: Origins) -> Any:
        assert event.writer is not None
        self._masks.require_instances(event.value)
        if self._excludes:
            self._refuse_unseen_exclusions(event, event.writer)
        received = self._received(event, origins)
        for each in received.values():
            require_repeatable(*each)
        records: list[Flattened] = []
        flat = restored(event.value, self._schema.value_type(), origins, records)
        declared = field_names(event.writer.value_type())
        defaulted = {path.rpartition(".")[2] for path in event.defaulted}

        def old(record: Flattened) -> Received | None:
            is_root = record.fields is flat
            return received.get(id(origins.root if is_root else origins.source(record.fields)))

        keep_computed(
            [(each, old(each)) for each in records],
            list(received.values()),
            lambda name, read: name in declared or (read is not None and name not in defaulted),
        )
        return flat

    def _received(self, event: ReadEvent, origins: Origins) -> dict[int, Received]:
        """By the id of each record's dict in `origins`."""
        again = Origins(event._as_read())
        twins = dict(zip(again.held, origins.held, strict=True))
        self._builder.build(again.root, again)
        return {
            (first := twins[id(again.source(built))]): Received(built, origins.held[first])
            for built in again.linked
            if is_record_class(type(built))
        }

    def _refuse_unseen_exclusions(self, event: ReadEvent, writer: Schema) -> None:
        """One that the reader's schema has is left out. The others would be copied as bytes."""
        resolution = self._resolve(writer)
        others = resolution.passed_over(event._body()) if resolution.passed_over else ()
        for path in (*resolution.unseen, *others):
            if record := excluding(self._shape, path):
                raise EncodeError(
                    f"{record.cls.__name__} excludes this field, and forward would pass it on as "
                    "an unseen one. To have it left out, give it a default, and "
                    "exclude_if=lambda _: True in place of exclude=True; or publish event.value",
                    path,
                )


def require_repeatable_within(value: Any, schema: Schema) -> None:
    """For a value that a fallback or an upgrade made."""
    if is_record_class(type(value)):
        records: list[Flattened] = []
        flatten(value, schema.value_type(), None, records)
        for each in records:
            require_repeatable(each.instance, {})
