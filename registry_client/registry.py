"""`Registry`, the client that applications use for both embedded and remote registries."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self
from uuid import UUID

from wiretag.registry_client import deadline
from wiretag.registry_client.compatibility import verdict
from wiretag.registry_client.declaring.declaration import Declaration, RulesAndTags
from wiretag.registry_client.declaring.rules import DeclaredRule
from wiretag.registry_client.deploy_order import (
    DIRECTIONS,
    how_to_accept,
    level_for,
    without_password,
)
from wiretag.registry_client.environment import with_variables
from wiretag.registry_client.lookup import VersionFinder
from wiretag.registry_client.lost_ids import restore_id
from wiretag.registry_client.references import (
    DocumentBuilder,
    ImportSubjects,
    ReferenceResolver,
    all_imports,
    resolver_for,
)
from wiretag.registry_client.rule_sets import rule_sets_for_writing
from wiretag.registry_client.schema_cache import SchemaCache, SchemaKey
from wiretag.registry_client.single_flight import SingleFlight
from wiretag.registry_client.store import (
    Code,
    IgnoreUnknown,
    Mode,
    Refused,
    SchemaDocument,
    Verdict,
    VersionEntry,
    VersionNumber,
)
from wiretag.registry_client.validation import check_subject, is_id
from wiretag.serdes.compatibility.checker import Level, check
from wiretag.serdes.compatibility.contract import StagedOrder
from wiretag.serdes.errors import (
    IncompatibleSchema,
    RegistryError,
    RegistryUnavailable,
    RuleError,
    SchemaError,
    WiretagError,
)
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import as_schema
from wiretag.serdes.schema_source import Registered, RuleSets, Version, refuse_confluents_client

if TYPE_CHECKING:
    from wiretag.registry_client.copying import CopyReport
    from wiretag.registry_client.remote.credentials import FilePath
    from wiretag.serdes.key_store import KeyStore

_LONGEST_TIMEOUT = 86_400


class Registry:
    """A schema registry: it keeps the versions of each subject, and gives each schema an id.

    `url` is `https://host` (or a list of them, for failover), `sqlite:///file.db` or `memory://`.
    Without it, the URL, context and credentials come from the `WIRETAG_REGISTRY` variables.
    `compatibility` is the default level of a new embedded store. `timeout` limits a whole call,
    retries included, in seconds. `import_subjects` gives the subject for an import's name.
    `cache_dir` and the options after it apply only to HTTP registries. Threads and forked children
    may share an instance.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        compatibility: Level | None = None,
        timeout: float = 30,
        context: str | None = None,
        import_subjects: ImportSubjects | None = None,
        cache_dir: FilePath | None = None,
        normalize: bool = False,
        basic_auth: tuple[str, str] | None = None,
        token: str | Callable[[], str] | None = None,
        headers: Mapping[str, str] | None = None,
        ca_file: FilePath | None = None,
        cert_file: FilePath | None = None,
        key_file: FilePath | None = None,
        key_password: str | None = None,
    ) -> None:
        if not (isinstance(timeout, int | float) and 0 < timeout <= _LONGEST_TIMEOUT):
            raise RegistryError(f"timeout must be over 0 and at most {_LONGEST_TIMEOUT} seconds")
        if not (isinstance(import_subjects, Mapping | None) or callable(import_subjects)):
            raise RegistryError("import_subjects is a dict or a function, from a name to a subject")
        urls = _urls(url)
        access: dict[str, Any] = {"context": context, "basic_auth": basic_auth, "token": token}
        access |= {"ca_file": ca_file, "cert_file": cert_file, "key_file": key_file}
        access |= {"key_password": key_password}
        if url is None:  # The environment's credentials are for the environment's registry alone.
            access = with_variables(access)
        context, basic_auth, token, ca_file, cert_file, key_file, key_password = access.values()
        self._import_subjects = import_subjects or {}
        self._make_file: Callable[[], None] = lambda: None
        self._is_remote = urls[0].lower().startswith(("http://", "https://"))
        if self._is_remote:
            from wiretag.registry_client.remote import open_remote
            from wiretag.registry_client.remote.credentials import Credentials, TlsFiles

            self._store, self._schemas = open_remote(
                urls,
                Credentials(basic_auth, token, headers),
                TlsFiles(ca_file, cert_file, key_file, key_password),
                level=compatibility,
                timeout=timeout,
                context=context,
                cache_dir=cache_dir,
                normalize=normalize,
            )
        else:
            from wiretag.registry_client.embedded import open_embedded

            embedded = open_embedded(urls[0], compatibility, timeout, context or ".")
            self._store, self._make_file = embedded, embedded.make_file
            self._schemas = SchemaCache(self._store, timeout)
        self._timeout = timeout
        where = {"": without_password(urls[0]), "-context": context, "-ca": ca_file}
        where |= {"-cert": cert_file, "-key": key_file}
        self._command_options = [f"--registry{name}={each}" for name, each in where.items() if each]
        self._registrations = SingleFlight[int]()

    def register(
        self,
        subject: str,
        schema: Schema | type,
        *,
        id: int | None = None,
        rules: Iterable[DeclaredRule] = (),
        tags: Mapping[str, Iterable[str]] | None = None,
        remove_rules: Iterable[str] = (),
    ) -> int:
        """Register `schema` under `subject`, unless it is already there, and return its id.

        Its imports are registered first, each under the subject that `import_subjects` gives it,
        or that it had in a registry, or else under its name. `id` restores an id that the registry
        has lost, with no check of compatibility.

        The subject keeps its rules and tags. Each of `rules` is added, or replaces the one of its
        name, and `remove_rules` names those to drop. `tags` gives fields their tags, by name or
        pattern; an empty list drops a pattern. A change to any of these is a new version.
        """
        schema, declaration = as_schema(schema), Declaration(rules, tags, remove_rules)
        if id is not None:
            return self._restore(subject, schema, id, declaration)
        with deadline.within(self._timeout):
            try:
                return self._register(subject, schema, declaration)
            except IncompatibleSchema as refusal:
                advice = self._how_to_accept(subject, schema)
                raise IncompatibleSchema(f"{refusal}{advice}", refusal.findings) from None

    def accept(
        self,
        subject: str,
        schema: Schema | type,
        deploy_order: StagedOrder,
        *,
        rules: Iterable[DeclaredRule] = (),
        tags: Mapping[str, Iterable[str]] | None = None,
        remove_rules: Iterable[str] = (),
    ) -> int:
        """Register a version that is safe only in `deploy_order`, as `check` reported it.

        "consumers first" still requires backward compatibility, and "producers first" forward. The
        subject's compatibility level is restored afterwards. The keywords are as for `register`.
        """
        if deploy_order not in DIRECTIONS:
            raise RegistryError(f"deploy_order must be {' or '.join(map(repr, DIRECTIONS))}")
        schema, declaration = as_schema(schema), Declaration(rules, tags, remove_rules)
        with deadline.within(self._timeout):
            found = self._equivalent_version(subject, schema, create=True)
        imports = [] if found else all_imports(schema, self._import_subjects)
        for name, each in [*imports, (subject, schema)]:
            register = partial(self._register, name, each, declaration if each is schema else None)
            try:
                schema_id = register()
            except IncompatibleSchema:
                with level_for(deploy_order, self._store, name, self._timeout):
                    schema_id = register()
        return schema_id

    def lookup(self, subject: str, schema: Schema | type) -> Version | None:
        """The live version of `subject` that is `schema`, if there is one. Registers nothing."""
        schema = as_schema(schema)
        with deadline.within(self._timeout):
            entry = self._find(subject, schema)
        return None if entry is None else Version(entry.subject, entry.version, entry.id, schema)

    def verdict(self, subject: str, schema: Schema | type) -> Verdict:
        """Whether `register` would find `schema` compatible, and why not. Registers nothing."""
        schema = as_schema(schema)
        with deadline.within(self._timeout):
            if self._equivalent_version(subject, schema):
                return Verdict(True)
            try:
                self._require_protection_kept(subject, schema)
            except RuleError as refusal:
                return Verdict(False, (str(refusal),))
            return verdict(self._store, subject, schema, self._import_subjects)

    def schema(self, schema_id: int | UUID, /, subject: str | None = None) -> Schema:
        """The schema with this id or GUID. Raises `UnknownSchema` if there is none.

        Contexts can give one id to different schemas. `subject` then chooses the context in which
        that subject has the id.
        """
        return self.registered(schema_id, () if subject is None else (subject,)).schema

    def registered(self, schema_id: int | UUID, subjects: tuple[str, ...] = (), /) -> Registered:
        """As `schema`, with the id's rule set."""
        if not isinstance(schema_id, int | UUID):
            raise RegistryError(
                f"a schema id must be an int or a UUID, not {type(schema_id).__name__}"
            )
        return self._schemas.get(SchemaKey(schema_id, subjects))

    def rule_sets(self, schema_id: int | UUID | None, subject: str, /) -> RuleSets:
        """The rule sets that a producer must apply: the subject's, and the id's."""
        with deadline.within(self._timeout):
            if schema_id is None:  # It is about to register, perhaps as the store's first user.
                self._make_file()
            parsed = partial(_version, resolver=resolver_for(self._store))
            return rule_sets_for_writing(self._store, schema_id, subject, parsed)

    def subjects_of(self, schema_id: int | UUID, subjects: tuple[str, ...] = (), /) -> list[str]:
        """All that have the id where `registered` finds it, soft-deleted ones too. Not cached.

        One in another context than this registry's is qualified with it, as in `:.eu:orders`.
        """
        with deadline.within(self._timeout), IgnoreUnknown():
            return self._store.subjects_of(schema_id, subjects)
        return []

    @property
    def keys(self) -> KeyStore:
        """The encryption keys, which the registry holds only wrapped."""
        return self._store.keys

    def watch(self, forget: Callable[[], object], /) -> None:
        """Call `forget`, from any thread, when earlier answers of `schema` may no longer hold.

        If it is a method, its object is not kept alive.
        """
        self._schemas.watch(forget)

    def contexts(self) -> list[str]:
        """The contexts of the whole registry, sorted. The default one is "."."""
        with deadline.within(self._timeout):
            return self._store.contexts()

    def subjects(self, *, deleted: bool = False) -> list[str]:
        """The subjects that have a live version, sorted. With `deleted`, soft-deleted ones too."""
        with deadline.within(self._timeout):
            return self._store.subjects(deleted=deleted)

    def history(self, subject: str) -> list[Version]:
        """The live versions of `subject`, oldest first; none if it is unknown."""
        numbers, resolver = [], resolver_for(self._store)
        with deadline.within(self._timeout):
            with IgnoreUnknown():
                numbers = self._store.versions(subject)
            # With `deleted`, so that a soft deletion since the listing is no error.
            entries = (self._store.entry(subject, number, deleted=True) for number in numbers)
            return [_version(entry, resolver) for entry in entries]

    def version(self, subject: str, number: VersionNumber = "latest") -> Version:
        """One live version of `subject`. Raises `Refused` if there is none."""
        check_subject(subject)
        with deadline.within(self._timeout):
            return _version(self._store.entry(subject, number), resolver_for(self._store))

    def delete(
        self, subject: str, version: VersionNumber | None = None, *, permanent: bool = False
    ) -> list[int]:
        """Delete one version, or the whole subject, and return the deleted version numbers.

        After a soft deletion, old messages can still be read. A `permanent` deletion must follow a
        soft one, and makes them unreadable.
        """
        with deadline.within(self._timeout):
            if version is None:
                numbers = self._store.delete_subject(subject, permanent=permanent)
            else:
                numbers = [self._store.delete_version(subject, version, permanent=permanent)]
        if permanent:
            self._schemas.forget()
        return numbers

    def compatibility(self, subject: str | None = None) -> Level:
        """The level in force for `subject`, or the default level."""
        with deadline.within(self._timeout):
            return self._store.level(subject)

    def set_compatibility(self, level: Level, subject: str | None = None) -> None:
        """Set the level of `subject`, or the default level, for everyone who uses the store."""
        with deadline.within(self._timeout):
            self._store.set_level(subject, level)

    def mode(self, subject: str | None = None) -> Mode:
        """The mode in force for `subject`, or the default mode."""
        with deadline.within(self._timeout):
            return self._store.mode(subject)

    def set_mode(self, mode: Mode, subject: str | None = None) -> None:
        """Set the mode of `subject`, or the default mode, for everyone who uses the store."""
        with deadline.within(self._timeout):
            # Without force, Confluent enters IMPORT by deleting soft-deleted versions for good.
            self._store.set_mode(subject, mode, force=mode == "IMPORT")

    def copy_to(self, target: Registry) -> CopyReport:
        """Copy every version and key into `target`, ids kept, and verify them. It can run again."""
        from wiretag.registry_client.copying import copy_store
        from wiretag.registry_client.embedded import EmbeddedStore

        if not isinstance(target, Registry):
            raise RegistryError(f"the target must be a Registry, not {type(target).__name__}")
        if isinstance(target._store, EmbeddedStore):
            target._store.create()  # The copy starts by reading it, which creates no file.
        copied = copy_store(self._store, target._store)
        target._schemas.added()
        return copied

    def ping(self) -> None:
        """Raise `RegistryError` unless the registry answers or `cache_dir` holds schemas."""
        self._schemas.ping()

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _how_to_accept(self, subject: str, schema: Schema) -> str:
        with suppress(WiretagError):  # The refusal matters more than the advice.
            old = [each.schema.counterpart(schema) or each.schema for each in self.history(subject)]
            report = check(schema, old, level=self.compatibility(subject))
            return how_to_accept(report, self._command_options, subject)
        return ""

    def _register(self, subject: str, schema: Schema, declaration: Declaration | None) -> int:
        check_subject(subject)
        register = partial(self._find_or_add, subject, schema)
        with deadline.within(self._timeout):
            if declaration:
                from wiretag.registry_client.declaring.versions import declare

                self._make_file()
                history = partial(self.history, subject)
                schema_id = declare(self._store, subject, schema, declaration, history, register)
            else:
                self._require_protection_kept(subject, schema)
                schema_id = self._registrations.share((subject, schema.digest), register)
        self._schemas.added()
        return schema_id

    def _require_protection_kept(self, subject: str, schema: Schema) -> None:
        """For a registration that declares nothing."""
        latest = None
        try:
            latest = self._store.entry(subject, "latest")
        except RegistryUnavailable:
            if self._is_remote:
                raise  # An embedded store is unavailable until its first registration makes it.
        except RegistryError:
            pass  # The subject is new, or this client may only register.
        if latest and latest.document.rule_set and not self._find(subject, schema):
            from wiretag.registry_client.declaring.checks import check_declaration
            from wiretag.registry_client.declaring.kept_protection import require_protection_kept

            history, nothing = self.history(subject), Declaration((), None, ())
            require_protection_kept(history, schema, nothing)
            check_declaration(nothing, RulesAndTags.parse(*history[-1].declared), schema)

    def _restore(
        self, subject: str, schema: Schema, schema_id: int, declaration: Declaration
    ) -> int:
        check_subject(subject)
        if not is_id(schema_id):
            raise Refused(Code.ID_MISMATCH, f"an id must be from 0 to 2**31 - 1, not {schema_id!r}")
        with deadline.within(self._timeout):
            self._make_file()
            if latest := self.rule_sets(None, subject).latest:
                from wiretag.registry_client.declaring import kept_protection

                kept_protection.require_encryption_stated(latest, declaration)
            document = DocumentBuilder(self._place, self._import_subjects).document(schema)
        if declaration:
            from wiretag.registry_client.declaring.versions import with_declaration

            document = with_declaration(document, schema, declaration)
        restore_id(self._store, subject, document, schema_id, self._timeout)
        self._schemas.added()
        return schema_id

    def _find(self, subject: str, schema: Schema) -> VersionEntry | None:
        return VersionFinder(self._store, self._import_subjects).find(subject, schema)

    def _equivalent_version(
        self, subject: str, schema: Schema, *, create: bool = False
    ) -> VersionEntry | None:
        """The version that is this schema, registered with other references or in another form."""
        if schema.imports or schema.alternatives():
            if create:  # A lookup would take a file that is not there yet for an outage.
                self._make_file()
            with suppress(SchemaError):  # The registration will say so, if it matters.
                return self._find(subject, schema)
        return None

    def _find_or_add(
        self,
        subject: str,
        schema: Schema,
        metadata: str | None = None,
        rule_set: str | None = None,
        number: int | None = None,
    ) -> int:
        def add(document: SchemaDocument) -> int:
            declared = replace(document, metadata=metadata, rule_set=rule_set)
            return self._store.register(subject, declared, number)

        if found := self._equivalent_version(subject, schema, create=True):
            return add(replace(found.document, origin=schema)) if number else found.id
        builder = DocumentBuilder(self._place, self._import_subjects)
        try:
            return add(builder.document(schema))
        except SchemaError as refusal:
            # Only after a refusal, since a further import would change an embedded id.
            whole = schema.self_contained()
            if isinstance(refusal, IncompatibleSchema) or whole.digest == schema.digest:
                raise
        return add(builder.document(whole))

    def _place(self, subject: str, document: SchemaDocument) -> VersionEntry:
        self._store.register(subject, document)
        return self._store.lookup(subject, document)


def _urls(url: str | Sequence[str] | None) -> list[str]:
    refuse_confluents_client(url)
    if isinstance(url, Mapping):
        raise RegistryError("give the URL and keywords, as in Registry(url, token=...), not a dict")
    given = os.environ.get("WIRETAG_REGISTRY", "") if url is None else url
    several = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    urls = [str(each).strip() for each in several]
    if not any(urls):
        raise RegistryError("give the registry's URL, or leave it out and set WIRETAG_REGISTRY")
    if len(urls) > 1 and not urls[0].lower().startswith("http"):
        raise RegistryError("only an http:// or https:// registry can have several URLs")
    return urls


def _version(entry: VersionEntry, resolver: ReferenceResolver) -> Version:
    document = entry.document
    place = entry.subject, entry.version, entry.id
    return Version(*place, resolver.schema(document), document.rule_set, document.metadata)
