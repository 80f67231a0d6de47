"""The embedded store's rules for adding, finding and deleting a subject's versions."""

import json
from dataclasses import replace
from typing import NamedTuple

from wiretag.registry_client.compatibility import key_warning, require_compatible, versions_to_check
from wiretag.registry_client.content_ids import derive_digest
from wiretag.registry_client.contexts import exported, qualify, split
from wiretag.registry_client.embedded.settings import in_force, require_mode
from wiretag.registry_client.embedded.tables import Tables, VersionRow
from wiretag.registry_client.references import ReferenceResolver
from wiretag.registry_client.store import (
    VERSION_PROPERTY,
    Code,
    Reference,
    Refused,
    SchemaDocument,
    VersionNumber,
)
from wiretag.registry_client.validation import (
    LATEST,
    check_context,
    check_number,
    check_subject,
    is_id,
)
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.limits import limits
from wiretag.serdes.schema import Schema

MAX_REFERENCES = 1000


class Candidate(NamedTuple):
    """A submitted document, parsed and hashed, with references to `latest` made into numbers."""

    document: SchemaDocument
    schema: Schema
    digest: bytes


class SubjectHistory:
    """The versions of one subject, within one transaction."""

    def __init__(self, tables: Tables, subject: str) -> None:
        self.tables = tables
        self.subject = subject
        self._rows = tables.rows(subject)
        self._resolver = ReferenceResolver(self._referenced)

    def rows(self, *, deleted: bool) -> list[VersionRow]:
        if rows := self._rows if deleted else self._live:
            return rows
        raise Refused(Code.UNKNOWN_SUBJECT, f"there is no subject {self.subject!r}")

    def row(self, version: VersionNumber, *, deleted: bool) -> VersionRow:
        if version in LATEST:
            return self.rows(deleted=deleted)[-1]
        check_number(version)
        for row in self.rows(deleted=deleted):
            if row.number == version:
                return row
        raise Refused(Code.UNKNOWN_VERSION, f"{self.subject!r} has no version {version}")

    def candidate(self, document: SchemaDocument, *, deleted: bool) -> Candidate:
        """With `deleted`, it may refer to soft-deleted versions."""
        _check_document(document)
        pinned = (self._pinned(each, deleted=deleted) for each in document.references)
        document = replace(document, references=tuple(pinned))
        schema = self._resolver.schema(document)
        return Candidate(document, schema, derive_digest(document, schema))

    def matching(self, new: Candidate, *, deleted: bool = False) -> VersionRow | None:
        """A candidate with no metadata or rule set also matches a version that has them."""
        rows = self._rows if deleted else self._live
        same = [row for row in rows if new.digest in (row.digest, row.schema_digest)]
        if not same:  # It may have given one of the two, and inherited the other.
            alike = (row for row in rows if row.schema_digest == new.schema.digest)
            same = [row for row in alike if self._filled_from(row, new).digest == row.digest]
        return max(
            same,
            key=lambda row: (not row.deleted, row.digest == new.digest, row.number),
            default=None,
        )

    def inheriting(self, new: Candidate) -> Candidate:
        """With the latest version's metadata and rule set, where it has none of its own."""
        if not self._live:
            return new
        document = self._filled_from(self._live[-1], new).document
        if new.document.metadata is None and document.metadata is not None:
            document = replace(document, metadata=_renumbered(document.metadata, self._next))
        return Candidate(document, new.schema, derive_digest(document, new.schema))

    def judge(self, new: Candidate, against: VersionNumber | None = None) -> list[str]:
        """Raise `IncompatibleSchema`, or return warnings."""
        level = in_force(self.tables, self.subject)["compatibility"]
        if against is None:
            rows = self._live
        elif against in LATEST:
            rows = self._live[-1:]
        else:
            rows = [self.row(against, deleted=False)]
        earlier = {
            row.number: self._resolver.schema(self.tables.document(row))
            for row in versions_to_check(level, rows)
        }
        warnings = require_compatible(self.subject, new.schema, earlier, level)
        if self.subject.endswith("-key") and any(row.digest != new.digest for row in self._rows):
            warnings.append(key_warning(self.subject))
        return warnings

    def append(self, new: Candidate, number: int | None) -> list[str]:
        """Add the next version, and return warnings. `number`, if given, must be its number."""
        require_mode(self.tables, self.subject, "READWRITE")
        if number not in (None, self._next):
            raise SchemaError(f"the next version of {self.subject!r} is {self._next}, not {number}")
        new.schema.validate()
        warnings = self.judge(new)
        self._add(new, self.tables.choose_id(new.digest), self._next)
        return warnings

    def restore(self, new: Candidate, schema_id: int, number: int | None) -> int:
        """Add a version with its own id, unless it is there, and return its number."""
        require_mode(self.tables, self.subject, "IMPORT")
        if not is_id(schema_id):
            raise Refused(Code.ID_MISMATCH, f"an id must be from 0 to 2**31 - 1, not {schema_id!r}")
        if self.tables.owner(schema_id) not in (None, new.digest):
            raise Refused(Code.NOT_PERMITTED, f"id {schema_id} belongs to another schema")
        if number is None:
            number = next((row.number for row in self._live if row.id == schema_id), self._next)
        taken = next((row.id for row in self._rows if row.number == number), None)
        if taken is None:
            self._add(new, schema_id, number)
        elif taken != schema_id:
            message = f"version {number} of {self.subject!r} already has the id {taken}"
            raise Refused(Code.NOT_PERMITTED, message)
        return number

    def delete_all(self, *, permanent: bool) -> list[int]:
        rows = self.rows(deleted=True)
        if permanent and self._live:
            raise Refused(Code.SUBJECT_NOT_SOFT_DELETED, f"soft-delete {self.subject!r} first")
        if not permanent and not self._live:
            raise Refused(Code.SUBJECT_SOFT_DELETED, f"{self.subject!r} is already soft-deleted")
        numbers = self._delete(self._live or rows, permanent=permanent)
        for name in self.tables.settings(self.subject) if permanent else ():
            self.tables.set_setting(self.subject, name, None)
        return numbers

    def delete(self, version: VersionNumber, *, permanent: bool) -> int:
        row = self.row(version, deleted=permanent or version not in LATEST)
        if permanent and not row.deleted:
            raise Refused(Code.VERSION_NOT_SOFT_DELETED, f"soft-delete {self._named(row)} first")
        if not permanent and row.deleted:
            raise Refused(Code.VERSION_SOFT_DELETED, f"{self._named(row)} is already soft-deleted")
        return self._delete([row], permanent=permanent)[0]

    @property
    def _live(self) -> list[VersionRow]:
        return [row for row in self._rows if not row.deleted]

    @property
    def _next(self) -> int:
        return self._rows[-1].number + 1 if self._rows else 1

    def _filled_from(self, row: VersionRow, new: Candidate) -> Candidate:
        own, other = new.document, self.tables.document(row)
        document = replace(
            own, metadata=own.metadata or other.metadata, rule_set=own.rule_set or other.rule_set
        )
        return Candidate(document, new.schema, derive_digest(document, new.schema))

    def _add(self, new: Candidate, schema_id: int, number: int) -> None:
        check_number(number)
        place = self.tables.context, self.subject, number
        guid = self.tables.choose_guid(new.document, new.digest)
        row = VersionRow(*place, schema_id, guid, new.digest, new.schema.digest, deleted=False)
        self.tables.add_version(row, new.document)
        self._rows = self.tables.rows(self.subject)

    def _delete(self, rows: list[VersionRow], *, permanent: bool) -> list[int]:
        require_mode(self.tables, self.subject, "READWRITE", "IMPORT")
        for row in reversed(rows):  # A version can refer to an earlier one of its own subject.
            # A soft-deleted version is still read by id, so what it refers to must stay as long.
            referrers = self.tables.referrers(row)
            if names := [self._named(each) for each in referrers if permanent or not each.deleted]:
                message = f"{self._named(row)} is still referenced; first delete "
                message += ", ".join(names)
                raise Refused(Code.STILL_REFERENCED, message)
            self.tables.delete_version(row, permanent=permanent)
        return [row.number for row in rows]

    def _named(self, row: VersionRow) -> str:
        at_home = row.context == self.tables.context
        subject = row.subject if at_home else qualify(row.subject, row.context)
        return f"version {row.number} of {subject!r}"

    def _pinned(self, reference: Reference, *, deleted: bool) -> Reference:
        target = self._target(reference.subject, reference.version, deleted=deleted)
        return replace(reference, version=target.number)

    def _referenced(self, subject: str, number: int) -> SchemaDocument:
        row = self._target(subject, number, deleted=True)
        document = self.tables.document(row)
        return document if row.context == self.tables.context else exported(document, row.context)

    def _target(self, subject: str, number: int, *, deleted: bool) -> VersionRow:
        context, subject = split(subject, self.tables.context)
        try:
            check_context(context)
            check_subject(subject)
            return SubjectHistory(self.tables.within(context), subject).row(number, deleted=deleted)
        except Refused as refusal:
            raise SchemaError(f"a schema reference cannot be resolved: {refusal}") from refusal


def _renumbered(metadata: str, number: int) -> str:
    """Confluent's clients keep a version's own number among its properties."""
    data = json.loads(metadata)
    properties = data.get("properties")
    if not (isinstance(properties, dict) and VERSION_PROPERTY in properties):
        return metadata
    return json.dumps(data | {"properties": properties | {VERSION_PROPERTY: str(number)}})


def _check_document(document: SchemaDocument) -> None:
    names = [each.name for each in document.references]
    if len(names) > MAX_REFERENCES:
        raise SchemaError(f"the schema has more than {MAX_REFERENCES:,} references")
    if len(set(names)) < len(names):
        raise SchemaError("two of the schema's references have the same name")
    texts = [document.text, document.metadata or "", document.rule_set or "", *names]
    try:
        size = max(len(text.encode()) for text in texts)
    except UnicodeEncodeError as error:
        raise SchemaError(f"the schema is not valid Unicode: {error}") from error
    if size > limits.schema_bytes:
        raise SchemaError(
            f"the schema has {size:,} bytes, over limits.schema_bytes ({limits.schema_bytes:,})"
        )
