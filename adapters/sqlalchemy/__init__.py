"""A SQLAlchemy column that holds a versioned record, which old code can update without loss."""

from wiretag.serdes.errors import MissingExtra

try:
    from wiretag.adapters.sqlalchemy.column import VersionedRecord
    from wiretag.adapters.sqlalchemy.orm import event_of
    from wiretag.adapters.sqlalchemy.statements import update_record
except ModuleNotFoundError as error:
    raise MissingExtra.of("A VersionedRecord column", "sql", error) from None

__all__ = ["VersionedRecord", "event_of", "update_record"]
