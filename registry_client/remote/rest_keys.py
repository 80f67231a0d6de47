"""The implementation of `StoredKeys` over the REST API of Confluent's DEK registry."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from wiretag.registry_client import contexts, deadline
from wiretag.registry_client.remote import responses
from wiretag.registry_client.remote.failover import FailoverClient, if_supported
from wiretag.registry_client.remote.http_client import HttpRequest, path_segment
from wiretag.registry_client.store import Code, Refused, VersionNumber
from wiretag.registry_client.validation import (
    LATEST,
    check_algorithm,
    check_kek_name,
    check_number,
    check_subject,
)
from wiretag.serdes.key_store import Algorithm, Dek, Kek

T = TypeVar("T")


class RestKeys:
    """A registry without the key routes has no keys, and refuses to take one.

    `root` is the path of `context`, and `ping` raises unless the registry answers.
    """

    def __init__(
        self, client: FailoverClient, context: str, root: str, ping: Callable[[], None]
    ) -> None:
        self._client = client
        self._context = context
        self._root = f"{root}/dek-registry/v1/keks"
        self._ping = ping

    def kek(self, name: str, subject: str, *, deleted: bool = False) -> Kek | None:
        return self._get(_kek(name), responses.kek, deleted, **self._scope(subject))

    def add_kek(self, kek: Kek, subject: str, *, deleted: bool = False) -> bool:
        check_kek_name(kek.name)
        body = {
            "name": kek.name,
            "kmsType": kek.kms_type,
            "kmsKeyId": kek.kms_key_id,
            "kmsProps": dict(kek.kms_props),
            "doc": kek.doc,
            "shared": kek.shared,
        }
        return self._post("", body, deleted, **self._scope(subject))

    def dek(
        self,
        kek_name: str,
        subject: str,
        algorithm: Algorithm,
        version: VersionNumber,
        *,
        deleted: bool = False,
    ) -> Dek | None:
        if version not in LATEST:
            check_number(version)
        path = f"{self._deks(kek_name, subject, algorithm)}/versions/"
        path += "-1" if version in LATEST else str(version)
        read = partial(responses.dek, kek_name, subject, algorithm)
        return self._get(path, read, deleted, algorithm=algorithm)

    def add_dek(self, dek: Dek, *, deleted: bool = False) -> bool:
        path = self._deks(dek.kek_name, dek.subject, dek.algorithm)
        check_number(dek.version)
        qualified = contexts.qualify(dek.subject, self._context)
        body = {
            "subject": qualified.removeprefix(":.:"),
            "version": dek.version,
            "algorithm": dek.algorithm,
            "encryptedKeyMaterial": b64encode(dek.wrapped).decode() if dek.wrapped else None,
            "ts": dek.created_ms or None,
        }
        return self._post(path, body, deleted)

    def kek_names(self, *, deleted: bool = False) -> list[str]:
        return self._listing("", responses.text, deleted, **self._scope(""))

    def dek_subjects(self, kek_name: str, *, deleted: bool = False) -> list[str]:
        listed = self._listing(f"{_kek(kek_name)}/deks", responses.text, deleted)
        return [contexts.relative(each, self._context) for each in listed]

    def dek_versions(
        self, kek_name: str, subject: str, algorithm: Algorithm, *, deleted: bool = False
    ) -> list[int]:
        path = f"{self._deks(kek_name, subject, algorithm)}/versions"
        return self._listing(path, responses.number, deleted, algorithm=algorithm)

    def _deks(self, kek_name: str, subject: str, algorithm: Algorithm) -> str:
        check_algorithm(algorithm)
        check_subject(contexts.split(subject, self._context)[1])
        return f"{_kek(kek_name)}/deks/{path_segment(subject)}"

    def _scope(self, subject: str) -> dict[str, str]:
        """Some registries keep each context's KEKs apart."""
        context = contexts.split(subject, self._context)[0]
        return {} if context == "." else {"context": context}

    def _get(self, path: str, read: Callable[[Any], T], deleted: bool, **query: str) -> T | None:
        query |= {"deleted": "true"} if deleted else {}
        request = HttpRequest("GET", self._root + path, query, optional=True)
        try:
            with deadline.within(self._client.timeout):
                return if_supported(lambda: self._client.send_to_any(request, read), self._ping)
        except Refused as refusal:
            if refusal.code != Code.UNKNOWN_KEY:
                raise
        return None

    def _listing(
        self, path: str, read: Callable[[object], T], deleted: bool, **query: str
    ) -> list[T]:
        """A server that does not page repeats itself."""
        found: dict[T, None] = {}
        while True:
            offset = len(found)
            page = self._get(path, responses.list_of(read), deleted, **query, offset=str(offset))
            found |= dict.fromkeys(page or ())
            if len(found) == offset:
                return list(found)

    def _post(self, path: str, body: dict[str, Any], deleted: bool, **query: str) -> bool:
        given = {name: value for name, value in body.items() if value is not None}
        given |= {"deleted": True} if deleted else {}
        request = HttpRequest("POST", self._root + path, query, given, optional=True)
        try:
            with deadline.within(self._client.timeout):
                if if_supported(lambda: self._client.send(request, responses.added), self._ping):
                    return True
        except Refused as refusal:
            if refusal.code in (409, Code.KEY_EXISTS):
                return False
            raise
        raise Refused(
            Code.NOT_PERMITTED,
            "this registry cannot keep encryption keys: it has no /dek-registry routes. Use "
            "`wiretag serve`, or a Confluent Schema Registry with its DEK Registry turned on.",
        )


def _kek(name: str) -> str:
    check_kek_name(name)
    return f"/{path_segment(name)}"
