"""Converts between a schema's imports and the registry's schema references."""

from collections.abc import Callable, Mapping

from wiretag.registry_client import contexts
from wiretag.registry_client.store import Reference, Refused, SchemaDocument, Store, VersionEntry
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.catalog import parse_schema
from wiretag.serdes.schema import Schema

MAX_CHAIN = 100

ImportSubjects = Mapping[str, str] | Callable[[str], str]
"""The user's subject for an import's name."""


def subject_of(name: str, importer: Schema, chosen: ImportSubjects) -> str:
    """The user's choice; else the subject that the import had in a registry; else its name."""
    subject = chosen(name) if callable(chosen) else chosen.get(name)
    return subject or importer.import_subjects.get(name, name)


class DocumentBuilder:
    """Turns a `Schema` into a `SchemaDocument`, with a reference for each import.

    `place` looks up or registers an import, and is called once for each.
    """

    def __init__(
        self, place: Callable[[str, SchemaDocument], VersionEntry], subjects: ImportSubjects
    ) -> None:
        self._place = place
        self._subjects = subjects
        self._placed: dict[tuple[str, Schema], VersionEntry] = {}

    def document(self, schema: Schema) -> SchemaDocument:
        references = tuple(self._reference(name, schema) for name in schema.imports)
        return SchemaDocument(schema.schema_type, schema.text, references, origin=schema)

    def _reference(self, name: str, importer: Schema) -> Reference:
        subject, schema = key = subject_of(name, importer, self._subjects), importer.imports[name]
        if key not in self._placed:
            self._placed[key] = self._place(subject, self.document(schema))
        return Reference(name, self._placed[key].subject, self._placed[key].version)


def all_imports(schema: Schema, subjects: ImportSubjects) -> list[tuple[str, Schema]]:
    """Each direct or indirect import once, with its subject, in dependency order."""
    found: dict[tuple[str, Schema], None] = {}

    def visit(importer: Schema) -> None:
        for name, imported in importer.imports.items():
            if (key := (subject_of(name, importer, subjects), imported)) not in found:
                visit(imported)
                found[key] = None

    visit(schema)
    return list(found)


class ReferenceResolver:
    """Parses a `SchemaDocument` into a `Schema`, fetching each referenced version once.

    Use an instance for one request only: a version number can be reused after a permanent deletion.
    """

    def __init__(self, fetch: Callable[[str, int], SchemaDocument]) -> None:
        self._fetch = fetch
        self._resolved: dict[tuple[str, int], Schema] = {}

    def schema(self, document: SchemaDocument, chain: tuple[tuple[str, int], ...] = ()) -> Schema:
        imports = {
            each.name: self._imported((each.subject, each.version), chain)
            for each in document.references
        }
        schema = parse_schema(document.schema_type, document.text, imports)
        schema.import_subjects = {
            each.name: contexts.split(each.subject, ".")[1] for each in document.references
        }
        return schema

    def _imported(self, target: tuple[str, int], chain: tuple[tuple[str, int], ...]) -> Schema:
        if target in chain:
            cycle = " -> ".join(f"{name!r} version {number}" for name, number in (*chain, target))
            raise SchemaError(f"schema references form a cycle: {cycle}")
        if len(chain) >= MAX_CHAIN:
            raise SchemaError(f"schema references go more than {MAX_CHAIN} deep, at {target[0]!r}")
        if target not in self._resolved:
            self._resolved[target] = self.schema(self._fetch(*target), (*chain, target))
        return self._resolved[target]


def resolver_for(store: Store) -> ReferenceResolver:
    """A soft-deleted version still counts, since messages that need it are still readable."""

    def fetch(subject: str, number: int) -> SchemaDocument:
        try:
            return store.entry(subject, number, deleted=True).document
        except Refused as refusal:
            message = f"a schema refers to version {number} of {subject!r}: {refusal}"
            raise Refused(refusal.code, message) from None

    return ReferenceResolver(fetch)
