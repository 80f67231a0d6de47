"""Has a session notice records that were edited in place.

Plain dicts and users' classes cannot report an edit, so each is compared with its snapshot.
"""

from collections.abc import Callable
from functools import partial
from sys import getrefcount
from typing import Any, NamedTuple, Protocol
from weakref import ref

from sqlalchemy import event
from sqlalchemy.orm import InstanceState, ORMExecuteState, Session

from wiretag.adapters.sqlalchemy.kept_values import KeptValues, discard, refuse

State = InstanceState[Any]


class Attribute(Protocol):
    """A mapped attribute that holds a record."""

    def has_changed(self, state: State) -> bool: ...

    def flag_if_edited(self, state: State) -> None: ...

    def let_go(self, state: State) -> None: ...


class _Held(NamedTuple):
    row: object
    since: int
    """How many autoflushes there had been."""


class Watcher:
    """Holds a session's loaded rows, or one that the user let go of would take its edit along."""

    def __init__(self, session: Session) -> None:
        self.swapped: dict[tuple[State, Attribute], Callable[..., None]] = {}
        """During a flush, the function that gives each attribute its value back."""
        self.kept = KeptValues()
        self._rows: dict[State, dict[Attribute, _Held]] = {}
        self._autoflushes = self._compared_at = 0
        self._session: Callable[[], Any] = ref(session)
        self._is_automatic = False
        # No event tells of a close, or of a flush for which the session sees nothing to write.
        vars(session).update(
            flush=self._flush, _autoflush=self._autoflush, close=self._close, _wiretag=self
        )
        event.listen(session, "before_commit", self._before_commit)
        event.listen(session, "after_rollback", self._after_rollback)
        event.listen(session, "do_orm_execute", self._before_query)

    def watch(self, state: State, attribute: Attribute) -> None:
        self._rows.setdefault(state, {})[attribute] = _Held(state.obj(), self._autoflushes)
        # No event tells of a lookup either. A session gets a new map each time that it is closed.
        if "get" not in vars(identities := self._session().identity_map):
            vars(identities)["get"] = partial(self._look_up, ref(identities))

    def forget(self, state: State, attribute: Attribute) -> bool:
        """Whether it was being watched."""
        held = self._rows.get(state, {})
        was_watched = held.pop(attribute, None) is not None
        if not held:
            self._rows.pop(state, None)
        return was_watched

    def has_passed_over(self, state: State, attribute: Attribute) -> bool:
        """Whether there was an autoflush at which an edit would have gone unnoticed."""
        held = self._rows.get(state, {}).get(attribute)
        return held is not None and self._autoflushes > max(held.since, self._compared_at)

    def _look_up(self, identities: Callable[[], Any], key: Any, default: Any = None) -> Any:
        """A row that the user has let go of must be loaded afresh, as it would be without us."""
        found = identities()
        self._release_if_unused(found.fast_get_state(key))
        return type(found).get(found, key, default)

    def _release_if_unused(self, state: State) -> None:
        held = list(self._rows.get(state, ()))
        is_unused = held and getrefcount(state.obj()) == len(held) + 1
        if is_unused and not any(each.has_changed(state) for each in held):
            for each in held:
                each.let_go(state)

    def _before_commit(self, session: Session) -> None:
        self._flag_edits()
        if session.in_nested_transaction():
            return
        for state in () if session.expire_on_commit else list(self._rows):
            self._release_if_unused(state)
        if edited := self.kept.edited_if_due():
            session.flush()  # The user may have assigned them to rows.
            refuse([each for each in edited if each.is_edited()])

    def _after_rollback(self, session: Session) -> None:
        # A savepoint's rollback expires only the rows that are known to have changed.
        self._flag_edits()
        if not session.in_nested_transaction():
            discard(self.kept.edited_if_due())

    def _close(self) -> None:
        type(session := self._session()).close(session)
        kept, self.kept = self.kept, KeptValues()
        if kept.is_behind:
            refuse(kept.sweep())

    def _flush(self, *arguments: Any, **keywords: Any) -> None:
        if not self._is_automatic:
            self._flag_edits()
        try:
            type(session := self._session()).flush(session, *arguments, **keywords)
        finally:
            while self.swapped:
                self.swapped.popitem()[1](is_saved=False)

    def _autoflush(self) -> None:
        """Leaves edits for later, since comparing every record before every query is quadratic."""
        self._is_automatic, session = True, self._session()
        self._autoflushes += session.autoflush
        try:
            type(session)._autoflush(session)
        finally:
            self._is_automatic = False

    def _before_query(self, query: ORMExecuteState) -> None:
        reloads = query.is_select and query.load_options._populate_existing
        if reloads or query.execution_options.get("populate_existing"):
            self._flag_edits()

    def _flag_edits(self) -> None:
        self._compared_at = self._autoflushes
        for state, held in list(self._rows.items()):
            if state.persistent:
                for attribute in list(held):
                    attribute.flag_if_edited(state)
            elif not state.pending:
                del self._rows[state]


def watcher_of(session: Session | None) -> Watcher:
    assert session is not None
    return vars(session).get("_wiretag") or Watcher(session)
