"""Shows a mapped record as its value, and saves that with all that the stored one has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, cast

from sqlalchemy import (
    ClauseElement,
    Column,
    Connection,
    LargeBinary,
    column,
    event,
    false,
    inspect,
    select,
    table,
    type_coerce,
)
from sqlalchemy.orm import InstanceState, Mapper, Session
from sqlalchemy.orm.attributes import flag_modified, instance_state, set_committed_value
from sqlalchemy.orm.exc import StaleDataError

from wiretag.adapters.origins import Origin, origin_of, remember
from wiretag.adapters.sqlalchemy.column import Checked, VersionedRecord
from wiretag.adapters.sqlalchemy.kept_values import KeptPart, kept_parts, note_saved
from wiretag.adapters.sqlalchemy.sessions import watcher_of
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.event import Event

State = InstanceState[Any]


@dataclass
class _Saved:
    """One attribute as it was last loaded or flushed. It is kept in its row's `info`."""

    origin: Origin
    snapshot: Any
    kept: list[KeptPart] = field(default_factory=list)
    """The value's parts, once the row has expired. They go with it to its next session."""

    @property
    def is_of_message(self) -> bool:
        """Whether the value is that of a message's event, which the user may go on to forward."""
        event = self.origin.event
        if event is None or event.value is not self.origin.value:
            return False
        return type(event.message) is not bytes  # A row's event has the stored bytes there.

    def __reduce__(self) -> tuple[Any, ...]:
        return _Saved, (self.origin, self.snapshot)


def event_of(row: object, attribute: str) -> Event:
    """The `Event` of a row's stored record, for its `unseen`, `replace` and `carry`."""
    getattr(row, attribute)  # Loads it, if it has expired.
    state: Any = inspect(row)
    saved = state.info.get(("wiretag", attribute))
    if saved is None or saved.origin.event is None:
        raise EncodeError(f"this row's {attribute} was not read from the database; refresh it")
    found: Event = saved.origin.event
    return found


class _RecordAttribute:
    """One mapped class's attribute for a `VersionedRecord` column."""

    def __init__(self, mapper: Mapper[Any], key: str, mapped: Column[Any]) -> None:
        self._mapper, self._key, self._column = mapper, key, mapped
        self._type = cast(VersionedRecord, mapped.type)
        self._slot = "wiretag", key

    def listen(self) -> None:
        for name in "load", "refresh", "refresh_flush":
            event.listen(self._mapper.class_, name, self._loaded, raw=True)
        event.listen(self._mapper.class_, "expire", self._expired, raw=True)
        # Last before the statement and first after it, so that other listeners see only values.
        for change in "insert", "update":
            save = partial(self._save, is_new=change == "insert")
            event.listen(self._mapper, f"before_{change}", save, raw=True)
            event.listen(self._mapper, f"after_{change}", self._flushed, raw=True, insert=True)

    def attached(self, state: State) -> None:
        watcher, saved = watcher_of(state.session), state.info.get(self._slot)
        if saved and saved.kept and self._key not in state.dict:
            watcher.kept.add(saved.kept)
        else:
            watcher.watch(state, self)

    def flag_if_edited(self, state: State) -> None:
        if self._key not in state.committed_state and self.has_changed(state):
            flag_modified(state.obj(), self._key)

    def _loaded(self, state: State, *_: Any) -> None:
        value, saved = state.dict.get(self._key), state.info.get(self._slot)
        if type(value) is Event or (value is None and self._key not in state.committed_state):
            self.let_go(state)  # As under `populate_existing`, which does not expire a row.
        if type(value) is Event:
            origin = remember(value)
            origin.versions.add(value.message)
            state.dict[self._key] = value.value
        elif (
            value is None
            or self._key in state.committed_state
            or (saved and saved.origin.value is value)
        ):
            return
        else:  # As after `merge(load=False)`.
            origin = origin_of(value, self._type.serializer) or Origin(value, None)
        state.info[self._slot] = _Saved(origin, self._type.snapshot(origin.value))
        if state.session is not None:
            self.attached(state)

    def _expired(self, state: State | None, *_: Any) -> None:
        if state is None or state.session is None or self._key in state.dict:
            return
        saved = state.info.get(self._slot)
        was_passed_over = watcher_of(state.session).has_passed_over(state, self)
        self.let_go(state)
        if saved and was_passed_over and self._type.snapshot(saved.origin.value) != saved.snapshot:
            raise EncodeError(
                f"a value of {self._column} was edited in place, and expiring or refreshing its "
                "row discards the edit, which an autoflush does not save. To keep it, call "
                "session.flush() first. To discard it, roll back"
            )

    def let_go(self, state: State) -> None:
        """The row no longer has the value that it had, but the user may."""
        saved = state.info.get(self._slot)
        if state.session is None:
            return
        watcher = watcher_of(state.session)
        if watcher.forget(state, self) and saved is not None and not saved.is_of_message:
            saved.kept = kept_parts(saved.origin.value, str(self._column))
            watcher.kept.add(saved.kept)

    def has_changed(self, state: State) -> bool:
        value, saved = state.dict.get(self._key), state.info.get(self._slot)
        before = state.committed_state.get(self._key, value)
        if value is None or saved is None or before is not saved.origin.value:
            return self._key in state.committed_state and not (value is None and before is None)
        origin = self._origin_of(state, value) or saved.origin
        if origin is not saved.origin and origin.versions.isdisjoint(saved.origin.versions):
            return True  # Another record, however alike they look to this version.
        if type(value) is Event or self._type.would_drop_unseen(value, origin.event):
            return True
        return bool(self._type.snapshot(value) != saved.snapshot)

    def _save(self, _: Any, connection: Connection, state: State, *, is_new: bool) -> None:
        """Until the statement has run, the attribute holds the bytes."""
        value = state.dict.get(self._key)
        if isinstance(value, ClauseElement) or (is_new and value is None):
            return
        if not (is_new or self.has_changed(state)):
            if self._key in state.committed_state:  # Equal, but another object.
                note_saved(value)
                self._record(state, value, self._origin_of(state, value) or self._own(state))
                set_committed_value(state.obj(), self._key, value)
            return
        origin, data = self._origin_of(state, value), None
        value = value.value if type(value) is Event else value
        if value is not None:
            if not is_new:
                origin = self._checked(state, origin, self._stored(connection, state))
            data = self._type.write(value, origin.event if origin else None)
        state.dict[self._key] = written = Checked(data)
        flag_modified(state.obj(), self._key)
        watcher_of(state.session).swapped[state, self] = partial(
            self._restore, state, written, value, origin
        )

    def _flushed(self, _: Any, connection: Connection, state: State) -> None:
        if restore := watcher_of(state.session).swapped.pop((state, self), None):
            restore(is_saved=True)

    def _restore(
        self, state: State, written: Checked, value: Any, origin: Origin | None, *, is_saved: bool
    ) -> None:
        if state.dict.get(self._key) is written:
            state.dict[self._key] = value
        if not is_saved:
            return
        if written.data is None:
            watcher_of(state.session).forget(state, self)
        else:
            self._record(state, value, origin).versions.add(written.data)
            self.attached(state)

    def _record(self, state: State, value: Any, origin: Origin | None) -> Origin:
        """Notes that the row now holds `value`."""
        if origin is None:
            origin = Origin(value, None)
        elif origin is not self._own(state) or origin.value is not value:
            origin = Origin(value, origin.event, set(origin.versions))
        state.info[self._slot] = _Saved(origin, self._type.snapshot(value))
        return origin

    def _own(self, state: State) -> Origin | None:
        saved: _Saved | None = state.info.get(self._slot)
        return saved.origin if saved else None

    def _origin_of(self, state: State, value: Any) -> Origin | None:
        """None for a new value, or a copy."""
        if type(value) is Event:
            stored = {value.message} if type(value.message) is bytes else set()
            return Origin(value.value, value, stored)
        own = self._own(state)
        return own if own and own.value is value else origin_of(value, self._type.serializer)

    def _checked(self, state: State, origin: Origin | None, stored: bytes | None) -> Origin | None:
        """The origin whose event has all that is unseen of the stored record."""
        if stored is None:
            return origin
        if origin is None or origin.event is None:
            own = self._own(state)
            if own and own.event is not None and stored in own.versions:
                return own
            return Origin(None, self._type.read(stored), {stored})
        if stored in origin.versions or self._type.sees_all_of(held := self._type.read(stored)):
            return origin
        if not origin.versions and origin.event.writer == held.writer:
            return origin  # A message, whose writer gave every field that the row has.
        raise StaleDataError(
            f"{self._column} holds a record of another version, which is not the one that this "
            "value was read from. Saving the value could erase its fields. Load the row again, and "
            "edit its own record."
        )

    def _stored(self, connection: Connection, state: State) -> bytes | None:
        """Locks the row, so that nobody changes it before our UPDATE."""
        if connection.dialect.name == "sqlite":  # Its only lock is the writer's.
            name, source = self._column.name, self._column.table
            bare = table(source.name, column(name), schema=source.schema)
            connection.execute(bare.update().values({name: None}).where(false()))
        identity = zip(self._mapper.primary_key, state.identity or (), strict=True)
        query = (
            select(type_coerce(self._column, LargeBinary))
            .select_from(self._mapper.persist_selectable)
            .where(*(key == value for key, value in identity))
            .with_for_update(key_share=True)
        )
        if (row := connection.execute(query).first()) is None:
            raise StaleDataError(f"the row of this {self._column} is gone")
        stored: bytes | None = row[0]
        return stored


@event.listens_for(Mapper, "mapper_configured")
def _instrument(mapper: Mapper[Any], _: type) -> None:
    for each in mapper.column_attrs:
        mapped = each.columns[0]
        if isinstance(mapped, Column) and isinstance(mapped.type, VersionedRecord):
            attribute = _RecordAttribute(mapper, each.key, mapped)
            attribute.listen()
            vars(mapper).setdefault("_wiretag_attributes", []).append(attribute)


def _attributes_of(mapper: Mapper[Any]) -> Sequence[_RecordAttribute]:
    return getattr(mapper, "_wiretag_attributes", ())


@event.listens_for(Session, "after_attach", raw=True)
def _attached(_: Session, state: State) -> None:
    for each in _attributes_of(state.mapper):
        each.attached(state)


@event.listens_for(Session, "persistent_to_detached", raw=True)
def _detached(session: Session, state: State) -> None:
    for each in _attributes_of(state.mapper):
        watcher_of(session).forget(state, each)


_bulk_save_objects = Session.bulk_save_objects


@wraps(_bulk_save_objects)
def _bulk_save(session: Session, objects: Iterable[object], *rest: Any, **options: Any) -> None:
    """Has the UPDATE include an edit in place, so that it is refused like an assignment."""
    rows = list(objects)
    for state in map(instance_state, rows):
        if state.has_identity and state.session is not session:
            for each in _attributes_of(state.mapper):
                each.flag_if_edited(state)
    _bulk_save_objects(session, rows, *rest, **options)


# No event sees these rows, and the session may have loaded none, so it has no `Watcher` yet.
Session.bulk_save_objects = _bulk_save  # type: ignore[assignment]
