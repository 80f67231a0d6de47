"""Has a session notice records that were edited in place.

Plain dicts and users' classes cannot report an edit, so each is compared with its snapshot.
"""

from collections.abc import Callable
from typing import Any, Protocol
from weakref import ref

from sqlalchemy import event
from sqlalchemy.orm import InstanceState, ORMExecuteState, Session

from wiretag.adapters.sqlalchemy.kept_values import KeptValues, discard, refuse

State = InstanceState[Any]


class Attribute(Protocol):
    """A mapped attribute that holds a record."""

    def flag_if_edited(self, state: State) -> None: ...


class Watcher:
    """Holds a session's loaded rows, or one that the user let go of would take its edit along."""

    def __init__(self, session: Session) -> None:
        self.swapped: dict[tuple[State, Attribute], Callable[..., None]] = {}
        """During a flush, the function that gives each attribute its value back."""
        self.kept = KeptValues()
        self._rows: dict[tuple[State, Attribute], object] = {}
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
        self._rows[state, attribute] = state.obj()

    def forget(self, state: State, attribute: Attribute) -> bool:
        """Whether it was being watched."""
        return self._rows.pop((state, attribute), None) is not None

    def _before_commit(self, session: Session) -> None:
        self._flag_edits()
        if not session.in_nested_transaction() and (edited := self.kept.edited_if_due()):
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
        self._is_automatic = True
        try:
            type(session := self._session())._autoflush(session)
        finally:
            self._is_automatic = False

    def _before_query(self, query: ORMExecuteState) -> None:
        reloads = query.is_select and query.load_options._populate_existing
        if reloads or query.execution_options.get("populate_existing"):
            self._flag_edits()

    def _flag_edits(self) -> None:
        for state, attribute in list(self._rows):
            if state.persistent:
                attribute.flag_if_edited(state)
            elif not state.pending:
                self.forget(state, attribute)


def watcher_of(session: Session | None) -> Watcher:
    assert session is not None
    return vars(session).get("_wiretag") or Watcher(session)
