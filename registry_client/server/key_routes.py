"""The handlers of the REST API of Confluent's DEK registry. No route changes or deletes a key."""

from base64 import b64encode
from typing import Annotated

import msgspec

from wiretag.registry_client.server.api_request import ApiRequest, full_name, present
from wiretag.registry_client.server.routes import JsonObject, RouteHandler
from wiretag.registry_client.store import Code, Refused, VersionNumber
from wiretag.serdes.key_store import Algorithm, Dek, Kek


class KekBody(msgspec.Struct, rename="camel"):
    """The body of a request that adds a key encryption key."""

    name: str = ""
    kms_type: str = ""
    kms_key_id: str = ""
    kms_props: dict[str, str] | None = None
    doc: str | None = None
    shared: bool | None = None
    deleted: bool = False


class DekBody(msgspec.Struct, rename="camel"):
    """The body of a request that adds a data encryption key."""

    subject: str = ""
    version: int | None = None
    algorithm: Algorithm | None = None
    encrypted_key_material: bytes | None = None
    ts: Annotated[int, msgspec.Meta(ge=0, lt=2**62)] = 0
    deleted: bool = False


def kek_names(request: ApiRequest) -> list[str]:
    keys, deleted = request.store.keys, request.query.deleted
    names = keys.kek_names(deleted=deleted)
    if prefix := request.query.subject_prefix:
        names = [
            name
            for name in names
            if any(each.startswith(prefix) for each in keys.dek_subjects(name, deleted=deleted))
        ]
    return request.query.page(names)


def add_kek(request: ApiRequest) -> JsonObject:
    body = request.body(KekBody)
    where = body.kms_type, body.kms_key_id
    new = Kek(body.name, *where, bool(body.shared), body.kms_props or {}, body.doc)
    if not request.store.keys.add_kek(new, "", deleted=body.deleted):
        raise Refused(Code.KEY_EXISTS, f"there is a KEK {body.name!r} already")
    return _kek(request, body.name, deleted=True)


def kek(request: ApiRequest) -> JsonObject:
    return _kek(request, request.path["kek"], deleted=request.query.deleted)


def dek_subjects(request: ApiRequest) -> list[str]:
    keys = request.store.within(".").keys
    return request.query.page(
        keys.dek_subjects(kek(request)["name"], deleted=request.query.deleted)
    )


def dek_versions(request: ApiRequest) -> list[int]:
    owner = kek(request)["name"], request.subject, request.query.algorithm
    return request.query.page(
        request.store.keys.dek_versions(*owner, deleted=request.query.deleted)
    )


def add_dek(request: ApiRequest) -> JsonObject:
    body = request.body(DekBody)
    if "subject" not in request.path:
        request.name_subject(body.subject)
    version, algorithm = 1 if body.version is None else body.version, body.algorithm or "AES256_GCM"
    wrapped = body.encrypted_key_material
    new = Dek(request.path["kek"], request.subject, version, algorithm, wrapped, body.ts)
    if not request.store.keys.add_dek(new, deleted=body.deleted):
        raise Refused(Code.KEY_EXISTS, f"{request.subject!r} has that data key already")
    return _dek(request, algorithm, version, deleted=True)


def dek(request: ApiRequest) -> JsonObject:
    kek(request)
    version = request.version if "version" in request.path else 1
    return _dek(request, request.query.algorithm, version, deleted=request.query.deleted)


def _kek(request: ApiRequest, name: str, *, deleted: bool) -> JsonObject:
    if not (dated := request.store.keys.dated_kek(name, deleted=deleted)):
        raise Refused(Code.UNKNOWN_KEY, f"there is no KEK {name!r}")
    found, created_ms = dated
    return present(
        {
            "name": name,
            "kmsType": found.kms_type,
            "kmsKeyId": found.kms_key_id,
            "kmsProps": found.kms_props or None,
            "doc": found.doc,
            "shared": False,
            "ts": created_ms,
            "deleted": deleted and not request.store.keys.kek(name, ""),
        }
    )


def _dek(
    request: ApiRequest, algorithm: Algorithm, version: VersionNumber, *, deleted: bool
) -> JsonObject:
    keys, owner = request.store.keys, (request.path["kek"], request.subject, algorithm)
    if not (found := keys.dek(*owner, version, deleted=deleted)):
        raise Refused(Code.UNKNOWN_KEY, f"{request.subject!r} has no such data key")
    return {
        "kekName": found.kek_name,
        "subject": full_name(found.subject, request.store.context),
        "version": found.version,
        "algorithm": algorithm,
        "encryptedKeyMaterial": b64encode(found.wrapped or b"").decode(),
        "ts": found.created_ms,
        "deleted": deleted and not keys.dek(*owner, found.version),
    }


_KEKS = "/dek-registry/v1/keks"
_DEKS = f"{_KEKS}/{{kek}}/deks"

KEY_ROUTES: dict[str, dict[str, RouteHandler]] = {
    _KEKS: {"GET": kek_names, "POST": add_kek},
    f"{_KEKS}/{{kek}}": {"GET": kek},
    _DEKS: {"GET": dek_subjects, "POST": add_dek},
    f"{_DEKS}/{{subject}}": {"GET": dek, "POST": add_dek},
    f"{_DEKS}/{{subject}}/versions": {"GET": dek_versions},
    f"{_DEKS}/{{subject}}/versions/{{version}}": {"GET": dek},
}
