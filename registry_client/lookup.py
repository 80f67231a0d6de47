"""Finds the version of a subject that is a given schema, wherever its imports are registered."""

from contextlib import suppress

from wiretag.registry_client.references import (
    DocumentBuilder,
    ImportSubjects,
    all_imports,
    resolver_for,
)
from wiretag.registry_client.store import (
    IgnoreUnknown,
    Reference,
    SchemaDocument,
    Store,
    VersionEntry,
)
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema import Schema

References = tuple[Reference, ...]


class VersionFinder:
    """Use an instance for one request only, as it remembers what each reference stands for."""

    def __init__(self, store: Store, subjects: ImportSubjects) -> None:
        self._store = store
        self._builder = DocumentBuilder(store.lookup, subjects)
        self._resolver = resolver_for(store)
        self._verdicts: dict[tuple[str, int, Schema], bool] = {}

    def find(self, subject: str, schema: Schema) -> VersionEntry | None:
        """The live version that is `schema`, or else one of its `alternatives`."""
        refusal = None
        for form in (schema, *schema.alternatives()):
            try:
                if found := self._as_we_register(subject, form) or self._by_imports(subject, form):
                    return found
                refusal = None
            except SchemaError as error:  # The registry may be able to parse only another form.
                refusal = error
        if refusal:
            raise refusal
        return None

    def _as_we_register(self, subject: str, schema: Schema) -> VersionEntry | None:
        with IgnoreUnknown():
            return self._store.lookup(subject, self._builder.document(schema))
        return None

    def _by_imports(self, subject: str, schema: Schema) -> VersionEntry | None:
        """Tries the references of each version, newest first, that stand for the same imports."""
        numbers, tried = [], set[References]()
        if schema.imports:
            with IgnoreUnknown():
                numbers = self._store.versions(subject)
        for number in reversed(numbers):
            references = self._store.entry(subject, number, deleted=True).document.references
            if references not in tried and (found := self._with(references, subject, schema)):
                return found
            tried.add(references)
        return None

    def _with(
        self, references: References, subject: str, schema: Schema, *, deleted: bool = False
    ) -> VersionEntry | None:
        with IgnoreUnknown(), suppress(SchemaError):
            if self._are_imports(references, schema):
                document = SchemaDocument(schema.schema_type, schema.text, references)
                return self._store.lookup(subject, document, deleted=deleted)
        return None

    def _are_imports(self, references: References, schema: Schema) -> bool:
        """Avro's references may have any names, and may include the indirect imports."""
        imports, met = [each for _, each in all_imports(schema, {})], set[Schema]()
        for reference in references:
            named = schema.imports.get(reference.name)
            matches = (
                each for each in ([named] if named else imports) if self._is(reference, each)
            )
            if (match := next(matches, None)) is None:
                return False
            met.add(match)
        return met.issuperset(schema.imports.values())

    def _is(self, reference: Reference, schema: Schema) -> bool:
        key = reference.subject, reference.version, schema
        if key not in self._verdicts:
            self._verdicts[key] = False  # In case the references form a cycle.
            entry = self._store.entry(reference.subject, reference.version, deleted=True)
            is_equal = self._resolver.schema(entry.document).digest == schema.digest
            self._verdicts[key] = is_equal or self._is_reprinted(entry, reference.subject, schema)
        return self._verdicts[key]

    def _is_reprinted(self, entry: VersionEntry, subject: str, schema: Schema) -> bool:
        """Only the registry knows its own printing. It cannot be asked about another context."""
        if subject.startswith(":."):
            return False
        found = self._with(entry.document.references, subject, schema, deleted=True)
        return found is not None and found.id == entry.id
