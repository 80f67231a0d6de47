"""The handlers of Confluent's REST API. Each returns the data for its JSON response."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

import msgspec

from wiretag.registry_client.contexts import split
from wiretag.registry_client.embedded.tables import VersionRow
from wiretag.registry_client.server.api_request import (
    ApiRequest,
    ConfigBody,
    ModeBody,
    SchemaBody,
    full_name,
    present,
)
from wiretag.registry_client.store import Code, Refused, Verdict, VersionEntry
from wiretag.registry_client.validation import check_choice
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.catalog import SCHEMA_TYPES

JsonObject = dict[str, Any]
RouteHandler = Callable[[ApiRequest], object]

_EVERY_CONTEXT = ":*:"
_MOST_SCHEMAS = 1000
_CONFIG = ("compatibility", "normalize")


def register(request: ApiRequest) -> JsonObject:
    body = request.body(SchemaBody)
    # Confluent's clients may send 0 or -1 for no version, and -1 for no id.
    number = body.version if body.version and body.version > 0 else None
    if body.id is None or body.id < 0:
        return request.shown(request.store.enter(request.subject, body.document(), number))
    return request.shown(
        request.store.enter_with_id(request.subject, body.document(), body.id, number)
    )


def lookup(request: ApiRequest) -> JsonObject:
    document = request.body(SchemaBody).document()
    return request.shown(
        request.store.lookup(request.subject, document, deleted=request.query.deleted)
    )


def verdict(request: ApiRequest) -> JsonObject:
    document = request.body(SchemaBody).document()
    against = request.version if "version" in request.path else None
    try:
        found = request.store.verdict(request.subject, document, against)
    except SchemaError as error:
        if not request.query.verbose:
            raise
        found = Verdict(False, (str(error),))
    except Refused as refusal:
        unknown = refusal.code == Code.UNKNOWN_SUBJECT
        raise Refused(Code.UNKNOWN_VERSION if unknown else refusal.code, str(refusal)) from None
    reasons = {"messages": found.messages} if request.query.verbose else {}
    return {"is_compatible": found.compatible} | reasons


def subjects(request: ApiRequest) -> list[str]:
    gone: dict[str, bool] = {}
    for row in _prefixed(request, "" if "context" in request.path else _EVERY_CONTEXT):
        name = full_name(row.subject, row.context)
        gone[name] = gone.get(name, True) and row.deleted
    return request.query.page([name for name in gone if request.query.wants(gone[name])])


def versions(request: ApiRequest) -> list[int]:
    rows = request.store.rows(request.subject)
    if numbers := [row.number for row in rows if request.query.wants(row.deleted)]:
        return request.query.page(numbers)
    raise Refused(Code.UNKNOWN_SUBJECT, f"there is no subject {request.subject!r}")


def referenced_by(request: ApiRequest) -> list[int]:
    rows = request.store.referrers(request.subject, request.version)
    return request.query.page(sorted({row.id for row in rows if not row.deleted}))


def schemas(request: ApiRequest) -> list[JsonObject]:
    rows = [row for row in _prefixed(request, "") if request.query.wants(row.deleted)]
    if request.query.latest_only:
        rows = list({(row.context, row.subject): row for row in rows}.values())
    listed = []
    for row in request.query.page(rows, _MOST_SCHEMAS):
        with suppress(Refused):  # Deleted for good since the listing.
            entry = request.store.within(row.context).entry(row.subject, row.number, deleted=True)
            listed.append(request.shown(entry, row.context))
    return listed


def schema(request: ApiRequest) -> JsonObject:
    row, document = request.store.find(
        request.guid if "guid" in request.path else request.id, request.subjects
    )
    # Confluent's Python client caches this reply as the subject's version, and then needs its id.
    place = {"subject": full_name(row.subject, row.context), "version": row.number, "id": row.id}
    return (
        place | {"guid": UUID(bytes=row.guid)} | request.portable(document, row.context).as_json()
    )


def versions_with_id(request: ApiRequest) -> list[JsonObject]:
    return request.query.page(
        [{"subject": name, "version": number} for name, number in _uses(request)]
    )


def ids_with_guid(request: ApiRequest) -> list[JsonObject]:
    places = dict.fromkeys((row.context, row.id) for row in request.store.uses(request.guid))
    return [{"context": context, "id": schema_id} for context, schema_id in places]


def subjects_with_id(request: ApiRequest) -> list[str]:
    return request.query.page(list(dict(_uses(request))))


def delete_subject(request: ApiRequest) -> list[int]:
    return request.store.delete_subject(request.subject, permanent=request.query.permanent)


def delete_version(request: ApiRequest) -> int:
    return request.store.delete_version(
        request.subject, request.version, permanent=request.query.permanent
    )


def config(request: ApiRequest) -> JsonObject:
    found = _settings(request, _CONFIG, Code.NO_SUBJECT_LEVEL)
    normalize = found["normalize"] == "true" if "normalize" in found else None
    return present({"compatibilityLevel": found["compatibility"], "normalize": normalize})


def set_config(request: ApiRequest) -> JsonObject:
    body = request.body(ConfigBody)
    level = (body.compatibility or body.compatibility_level or "").upper()
    if level or body.normalize is None:
        check_choice("compatibility", level)
    normalize = None if body.normalize is None else str(body.normalize).lower()
    changes = present({"compatibility": level or None, "normalize": normalize})
    request.store.configure(request.subject or None, changes)
    return changes | present({"normalize": body.normalize})


def clear_config(request: ApiRequest) -> JsonObject:
    before = config(request)
    request.store.configure(request.subject or None, dict.fromkeys(_CONFIG))
    return before


def mode(request: ApiRequest) -> JsonObject:
    return {"mode": _settings(request, ("mode",), Code.NO_SUBJECT_MODE)["mode"]}


def set_mode(request: ApiRequest) -> JsonObject:
    new: Any = request.body(ModeBody).mode.upper()
    request.store.set_mode(request.subject or None, new, force=request.query.force)
    return {"mode": new}


def clear_mode(request: ApiRequest) -> JsonObject:
    before = mode(request)
    request.store.configure(request.subject or None, {"mode": None})
    return before


def _entry(request: ApiRequest) -> VersionEntry:
    return request.store.entry(request.subject, request.version, deleted=request.query.deleted)


def _uses(request: ApiRequest) -> list[tuple[str, int]]:
    rows = [
        row
        for row in request.store.uses(request.id, request.subjects)
        if request.query.wants(row.deleted)
    ]
    return [(full_name(row.subject, row.context), row.number) for row in rows]


def _prefixed(request: ApiRequest, default: str) -> list[VersionRow]:
    prefix = default if request.query.subject_prefix is None else request.query.subject_prefix
    if prefix.startswith(_EVERY_CONTEXT):
        contexts, prefix = request.store.contexts(), prefix.removeprefix(_EVERY_CONTEXT)
    else:
        context, prefix = split(prefix, request.base)
        contexts = [context]
    rows = (row for context in contexts for row in request.store.within(context).rows())
    return [row for row in rows if row.subject.startswith(prefix)]


def _settings(request: ApiRequest, names: tuple[str, ...], unset: Code) -> dict[str, str]:
    """Those in force. A subject must have one of `names` itself, unless the query says not."""
    if request.subject and not request.query.default_to_global:
        own = request.store.settings(request.subject, inherited=False)
        if own.keys().isdisjoint(names):
            raise Refused(unset, f"{request.subject!r} has no {names[0]} setting of its own")
    return request.store.settings(request.subject or None, inherited=True)


_SUBJECT = "/subjects/{subject}"
_VERSION = "/subjects/{subject}/versions/{version}"

ROUTES: dict[str, dict[str, RouteHandler]] = {
    "/": {"GET": lambda request: {}},
    "/contexts": {"GET": lambda request: request.query.page(request.store.contexts())},
    "/subjects": {"GET": subjects},
    _SUBJECT: {"POST": lookup, "DELETE": delete_subject},
    f"{_SUBJECT}/versions": {"GET": versions, "POST": register},
    _VERSION: {"GET": lambda request: request.shown(_entry(request)), "DELETE": delete_version},
    f"{_VERSION}/schema": {
        "GET": lambda request: msgspec.Raw(request.shown(_entry(request))["schema"])
    },
    f"{_VERSION}/referencedby": {"GET": referenced_by},
    f"/compatibility{_SUBJECT}/versions": {"POST": verdict},
    f"/compatibility{_VERSION}": {"POST": verdict},
    "/schemas": {"GET": schemas},
    "/schemas/types": {"GET": lambda request: SCHEMA_TYPES},
    "/schemas/guids/{guid}": {"GET": schema},
    "/schemas/guids/{guid}/ids": {"GET": ids_with_guid},
    "/schemas/ids/{id}": {"GET": schema},
    "/schemas/ids/{id}/schema": {"GET": lambda request: msgspec.Raw(schema(request)["schema"])},
    "/schemas/ids/{id}/subjects": {"GET": subjects_with_id},
    "/schemas/ids/{id}/versions": {"GET": versions_with_id},
    "/config": {"GET": config, "PUT": set_config, "DELETE": clear_config},
    "/config/{subject}": {"GET": config, "PUT": set_config, "DELETE": clear_config},
    "/mode": {"GET": mode, "PUT": set_mode, "DELETE": clear_mode},
    "/mode/{subject}": {"GET": mode, "PUT": set_mode, "DELETE": clear_mode},
}
