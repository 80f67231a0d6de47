"""The implementation of `Store` over Confluent's REST API."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from wiretag.registry_client import contexts
from wiretag.registry_client.compatibility import judge, key_warning, stored_versions_to_check
from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.remote import responses
from wiretag.registry_client.remote.failover import BadRequest, FailoverClient, if_supported
from wiretag.registry_client.remote.http_client import HttpRequest, path_segment
from wiretag.registry_client.remote.rest_keys import RestKeys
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
from wiretag.registry_client.validation import (
    LATEST,
    check_choice,
    check_context,
    check_number,
    check_subject,
    is_id,
)
from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import (
    IncompatibleSchema,
    RegistryError,
    RegistryUnavailable,
    SchemaError,
)

log = logging.getLogger("wiretag.registry")

T = TypeVar("T")

_BAD_SCHEMA = (413, 422, Code.BAD_SCHEMA, Code.SCHEMA_TOO_LARGE)


class RestStore:
    """A remote `Store`. It keeps to the routes that Confluent, Karapace and Apicurio share."""

    _page_size = 0
    """The `limit` of a listing. With 0, the server chooses."""

    def __init__(self, client: FailoverClient, context: str, *, normalize: bool) -> None:
        check_context(context)
        self._client = client
        self.context = context
        self._normalize = normalize
        # A registry with no contexts refuses this form. It would ignore one in the query.
        self._root = "" if context == "." else f"/contexts/{path_segment(context)}"

    @property
    def keys(self) -> RestKeys:
        return RestKeys(self._client, self.context, self._root, self.ping)

    def register(self, subject: str, document: SchemaDocument, number: int | None = None) -> int:
        path = f"{_subject(subject)}/versions"
        schema, warnings = document.origin, []
        if schema is not None and not schema.registry_can_judge:
            if number is None:
                with IgnoreUnknown():
                    return self.lookup(subject, document).id
            warnings = judge(self, subject, schema)
        replaced = self._replaced_key(subject, document)
        body = document.as_json() | ({"version": number} if number else {})
        schema_id = self._post_schema(path, body, responses.schema_id, self._normalize)
        if not self._has_imports(subject, schema_id, document):
            raise SchemaError(
                f"the registry returned the id {schema_id}, which belongs to the same text with "
                "other imports, so messages would be misread. This registry ignores references "
                "when it compares schemas. Change the schema's own text too, such as a doc field."
            )
        if replaced not in (None, schema_id):
            warnings.append(key_warning(subject))
        for warning in warnings:
            log.warning("%s", warning)
        return schema_id

    def lookup(
        self, subject: str, document: SchemaDocument, *, deleted: bool = False
    ) -> VersionEntry:
        path, body, read = _subject(subject), document.as_json(), partial(responses.entry, subject)
        entry = self._post_schema(path, body, read, self._normalize, deleted=deleted)
        if not self._has_imports(subject, entry.id, document):
            raise Refused(Code.UNKNOWN_SCHEMA, f"the schema is not a version of {subject!r}")
        # Karapace leaves the references out of this answer.
        return replace(entry, document=replace(entry.document, references=document.references))

    def verdict(self, subject: str, document: SchemaDocument) -> Verdict:
        with IgnoreUnknown():
            self.lookup(subject, document)
            return Verdict(True)
        # One version at a time, since only Confluent has a route for all of them.
        path, body = f"/compatibility{_subject(subject)}/versions", document.as_json()
        verdicts = [
            self._post_schema(
                f"{path}/{number}", body, responses.verdict, self._normalize, verbose=True
            )
            for number in stored_versions_to_check(self, subject, self.level(subject))
        ]
        messages = dict.fromkeys(message for each in verdicts for message in each.messages)
        return Verdict(all(each.compatible for each in verdicts), tuple(messages))

    def restore(self, entry: VersionEntry) -> None:
        body = entry.document.as_json() | {"id": entry.id, "version": entry.version}
        given = self._post_schema(
            f"{_subject(entry.subject)}/versions", body, responses.schema_id, False
        )
        if given != entry.id:
            raise Refused(Code.ID_MISMATCH, f"the registry gave the id {given}, not {entry.id}")

    def document(self, schema_id: int | UUID, subjects: Sequence[str] = ()) -> SchemaDocument:
        with IgnoreUnknown():
            if isinstance(schema_id, UUID):
                if found := self._if_supported(lambda: self._by_id(f"/schemas/guids/{schema_id}")):
                    return found[1]
            elif is_id(schema_id):
                path = f"/schemas/ids/{schema_id:d}"
                if not subjects or self.context != ".":
                    return self._by_id(path)[1]
                if document := self._under_any(path, subjects):
                    return document
        raise Refused(Code.UNKNOWN_SCHEMA, f"there is no schema with id {schema_id}")

    def subjects_of(self, schema_id: int | UUID, subjects: Sequence[str] = ()) -> list[str]:
        if isinstance(schema_id, UUID):
            read = responses.list_of(responses.context_id)
            ids = self._request("GET", f"/schemas/guids/{schema_id}/ids", read)
            return sorted(n for home, each in ids for n in self._subjects_under(each, f":{home}:"))
        for subject in subjects if self.context == "." else ():
            with IgnoreUnknown():
                found = self._subjects_under(schema_id, subject)
                if any(contexts.split(each, ".")[1] == subject for each in found):
                    return found
        return self._subjects_under(schema_id, None)

    def contexts(self) -> list[str]:
        request = HttpRequest("GET", "/contexts", {})
        read = responses.list_of(responses.text)
        return sorted(self._if_supported(lambda: self._client.send(request, read)) or ["."])

    def subjects(self, *, deleted: bool = False) -> list[str]:
        listed = self._listing("/subjects", responses.text, deleted)
        names = (contexts.split(each, self.context) for each in listed)
        return sorted(name for context, name in names if context == self.context)

    def versions(self, subject: str, *, deleted: bool = False) -> list[int]:
        if numbers := self._listing(f"{_subject(subject)}/versions", responses.number, deleted):
            return sorted(numbers)
        raise Refused(Code.UNKNOWN_SUBJECT, f"there is no subject {subject!r}")

    def entry(self, subject: str, version: VersionNumber, *, deleted: bool = False) -> VersionEntry:
        # A reference may name another context, and its own references then belong there too.
        context, plain = contexts.split(subject, self.context)
        check_subject(plain)
        path = f"/subjects/{path_segment(subject)}/versions/{_version(version)}"

        def read(data: object) -> VersionEntry:
            return replace(responses.entry(subject, data), document=self._held(data, context)[1])

        return self._request("GET", path, read, deleted=deleted)

    def delete_subject(self, subject: str, *, permanent: bool) -> list[int]:
        return sorted(
            self._delete(_subject(subject), responses.list_of(responses.number), permanent)
        )

    def delete_version(self, subject: str, version: VersionNumber, *, permanent: bool) -> int:
        if _version(version) == "latest":  # Repeated after a lost answer, it would delete another.
            version = self.versions(subject, deleted=permanent)[-1]
        return self._delete(f"{_subject(subject)}/versions/{version}", responses.number, permanent)

    def level(self, subject: str | None) -> Level:
        return self._setting("/config", subject, responses.level)

    def set_level(self, subject: str | None, level: Level) -> None:
        check_choice("compatibility", level)
        self._request("PUT", _scoped("/config", subject), responses.level, {"compatibility": level})

    def inherits_level(self, subject: str) -> bool:
        """False if it has any setting of its own, since they can only be deleted together."""
        return self._is_unset("/config", subject)

    def inherit_level(self, subject: str) -> None:
        self._if_supported(
            lambda: self._request("DELETE", _scoped("/config", subject), lambda _: True)
        )

    def mode(self, subject: str | None) -> Mode:
        return (
            self._if_supported(lambda: self._setting("/mode", subject, responses.mode))
            or "READWRITE"
        )

    def set_mode(self, subject: str | None, mode: Mode, *, force: bool = False) -> None:
        path, body = _scoped("/mode", subject), {"mode": mode}
        if not self._if_supported(
            lambda: self._request("PUT", path, responses.mode, body, force=force)
        ):
            raise Refused(Code.NOT_PERMITTED, "this registry's mode cannot be changed")

    def inherits_mode(self, subject: str) -> bool:
        return self._if_supported(lambda: self._is_unset("/mode", subject)) is not False

    def inherit_mode(self, subject: str) -> None:
        self._request("DELETE", _scoped("/mode", subject), lambda _: None)

    def ping(self) -> None:
        # An id, since a consumer may not be allowed to ask for anything else.
        request = HttpRequest("GET", f"{self._root}/schemas/ids/{2**31 - 1}", {})
        with IgnoreUnknown():
            self._client.send(request, responses.document)

    def close(self) -> None:
        self._client.close()

    def _by_id(self, path: str, subject: str | None = None) -> tuple[str | None, SchemaDocument]:
        request = HttpRequest("GET", self._root + path, {"subject": subject} if subject else {})
        return self._client.send_to_any(request, lambda data: self._held(data, self.context))

    def _subjects_under(self, schema_id: int, subject: str | None) -> list[str]:
        """By the route for versions, since Apicurio and older Karapace have none for subjects."""
        path, scope = f"/schemas/ids/{schema_id:d}/versions", {"subject": subject or ""}
        listed = self._listing(path, responses.subject_version, True, **scope)
        return sorted({contexts.relative(name, self.context) for name, _ in listed})

    def _under_any(self, path: str, subjects: Sequence[str]) -> SchemaDocument | None:
        """Where no context has the id under a subject, the registry answers from the default."""
        in_default = None
        for subject in subjects:
            with IgnoreUnknown():
                held_under, in_default = self._by_id(path, subject)
                if held_under is None or held_under in subjects:
                    break
        return in_default

    def _held(self, data: object, context: str) -> tuple[str | None, SchemaDocument]:
        """A response's unqualified subject and its document, which may be another context's."""
        subject, document = responses.subject(data), responses.document(data)
        if subject is not None:
            context, subject = contexts.split(subject, context)
        is_ours = context == self.context
        return subject, document if is_ours else contexts.exported(document, context)

    def _request(
        self,
        method: str,
        path: str,
        read: Callable[[Any], T],
        body: object = None,
        **query: int | str,
    ) -> T:
        given = {name: "true" if value is True else value for name, value in query.items() if value}
        request = HttpRequest(method, self._root + path, given, body)
        with suppress(BadRequest):
            return self._client.send(request, read)
        self.ping()  # If that is answered between two refusals, the fault is in the request.
        with suppress(BadRequest):
            return self._client.send(request, read)
        raise Refused(
            Code.BAD_SUBJECT if "/%2E" in path else 400,
            f"the registry refused {method} {request.path} with HTTP 400, and gave no reason. "
            'Check the subject\'s name: some servers take no "." or "..", and some proxies no "/".',
        )

    def _post_schema(
        self, path: str, body: object, read: Callable[[Any], T], normalize: bool, **query: int
    ) -> T:
        """Registries agree on the HTTP status for a rejected schema, but not on the error code."""
        try:
            return self._request("POST", path, read, body, normalize=normalize, **query)
        except Refused as refusal:
            if refusal.code in (409, Code.INCOMPATIBLE):
                raise IncompatibleSchema(f"the registry refused the schema: {refusal}") from None
            if refusal.code in _BAD_SCHEMA:
                raise SchemaError(f"the registry cannot use the schema: {refusal}") from None
            raise

    def _listing(
        self, path: str, read: Callable[[object], T], deleted: bool, **query: str
    ) -> list[T]:
        """A server that does not page repeats itself."""
        found: dict[T, None] = {}
        while True:
            offset = len(found)
            page = self._request(
                "GET",
                path,
                responses.list_of(read),
                deleted=deleted,
                offset=offset,
                limit=self._page_size,
                **query,
            )
            found |= dict.fromkeys(page)
            if len(found) == offset:
                return list(found)

    def _setting(self, path: str, subject: str | None, read: Callable[[Any], T]) -> T:
        if subject is not None:
            with IgnoreUnknown():
                try:
                    return self._request("GET", _scoped(path, subject), read, defaultToGlobal=True)
                except Refused as refusal:
                    if refusal.code not in (Code.NO_SUBJECT_LEVEL, Code.NO_SUBJECT_MODE):
                        raise
        return self._request("GET", path, read, defaultToGlobal=bool(self._root))

    def _is_unset(self, path: str, subject: str) -> bool:
        try:
            self._request("GET", _scoped(path, subject), lambda _: None)
        except Refused as refusal:
            if refusal.code in (Code.NO_SUBJECT_LEVEL, Code.NO_SUBJECT_MODE, Code.UNKNOWN_SUBJECT):
                return True
            raise
        return False

    def _delete(self, path: str, read: Callable[[Any], T], permanent: bool) -> T:
        return self._request("DELETE", path, read, permanent=permanent)

    def _if_supported(self, send: Callable[[], T]) -> T | None:
        return if_supported(send, self.ping)

    def _has_imports(self, subject: str, schema_id: int, document: SchemaDocument) -> bool:
        """Apicurio 2.3 takes two schemas for one if only their references differ."""
        if not document.references:
            return True
        held, resolver = self.document(schema_id, [subject]), resolver_for(self)
        if set(held.references) == set(document.references):
            return True
        with IgnoreUnknown():
            return resolver.schema(held).imports == resolver.schema(document).imports
        return False

    def _replaced_key(self, subject: str, document: SchemaDocument) -> int | None:
        """The id of the key schema that `document` would follow, if we are allowed to ask."""
        if not subject.endswith("-key"):
            return None
        try:
            with IgnoreUnknown():
                self.lookup(subject, document)
                return None
            return self.entry(subject, self.versions(subject, deleted=True)[-1], deleted=True).id
        except RegistryUnavailable:
            raise
        except RegistryError:
            return None


def _scoped(path: str, subject: str | None) -> str:
    if subject is None:
        return path
    check_subject(subject)
    return f"{path}/{path_segment(subject)}"


def _subject(subject: str) -> str:
    check_subject(subject)
    return f"/subjects/{path_segment(subject)}"


def _version(version: object) -> str:
    if version in LATEST:
        return "latest"
    check_number(version)
    return str(version)
