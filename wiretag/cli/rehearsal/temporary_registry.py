"""Registers a rehearsal's schemas under temporary subjects, and deletes those afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wiretag.adapters.tools.rehearsal import removing, unique_name
from wiretag.cli.options import RegistryOptions
from wiretag.registry_client import Code, Refused, Registry
from wiretag.registry_client.store import SchemaDocument, VersionEntry
from wiretag.serdes.errors import RegistryError
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import as_schema


class TemporaryRegistry(Registry):
    """Gives each schema and each import a new subject, whichever was asked for.

    A subject with one version needs no compatibility level, and refuses no break.
    """

    def __init__(self, access: RegistryOptions) -> None:
        super().__init__(access.url or "memory://", timeout=10, **access.settings())
        self._made: list[str] = []
        self._imports: dict[SchemaDocument, VersionEntry] = {}
        self._ids: dict[Schema, int] = {}

    def register(self, subject: str, schema: Schema | type, **options: Any) -> int:
        schema = as_schema(schema)
        if schema not in self._ids:
            with self._new_subject() as own:
                self._ids[schema] = super().register(own, schema, **options)
        return self._ids[schema]

    def close(self) -> None:
        while self._made:  # Newest first, since an import outlives what refers to it.
            self._remove(self._made.pop())
        super().close()

    def _place(self, subject: str, document: SchemaDocument) -> VersionEntry:
        if document not in self._imports:
            with self._new_subject() as own:
                self._imports[document] = super()._place(own, document)
        return self._imports[document]

    @contextmanager
    def _new_subject(self) -> Iterator[str]:
        subject = unique_name()
        try:
            yield subject
        finally:
            self._made.append(subject)  # Even a call that failed may have made it.

    def _remove(self, subject: str) -> None:
        with removing(f"subject {subject}", RegistryError):
            for permanent in False, True:
                try:
                    self.delete(subject, permanent=permanent)
                except Refused as refusal:
                    only_for_good = refusal.code == Code.NOT_PERMITTED and not permanent
                    if not (only_for_good or refusal.code == Code.UNKNOWN_SUBJECT):
                        raise
