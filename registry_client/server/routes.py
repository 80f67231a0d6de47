"""What each request of Confluent's REST API does. A route returns its answer, as data for JSON."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

import msgspec

from wiretag.registry_client.arguments import check_choice
from wiretag.registry_client.contexts import split
from wiretag.registry_client.embedded.tables import Row
from wiretag.registry_client.server.bodies import ConfigBody, ModeBody, SchemaBody, present
from wiretag.registry_client.server.call import Call, full_name
from wiretag.registry_client.store import Code, Entry, Refused, Verdict
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.catalog import SCHEMA_TYPES

Json = dict[str, Any]
Handler = Callable[[Call], object]

_EVERY_CONTEXT = ":*:"
_MOST_SCHEMAS = 1000
_CONFIG = ("compatibility", "normalize")


def register(call: Call) -> Json:
    body = call.body(SchemaBody)
    # Confluent's clients may send 0 or -1 for no version, and -1 for no id.
    number = body.version if body.version and body.version > 0 else None
    if body.id is None or body.id < 0:
        return call.shown(call.store.enter(call.subject, body.document(), number))
    return call.shown(call.store.enter_with_id(call.subject, body.document(), body.id, number))


def lookup(call: Call) -> Json:
    document = call.body(SchemaBody).document()
    return call.shown(call.store.lookup(call.subject, document, deleted=call.query.deleted))


def verdict(call: Call) -> Json:
    document = call.body(SchemaBody).document()
    against = call.version if "version" in call.path else None
    try:
        found = call.store.verdict(call.subject, document, against)
    except SchemaError as error:
        if not call.query.verbose:
            raise
        found = Verdict(False, (str(error),))
    except Refused as refusal:
        unknown = refusal.code == Code.UNKNOWN_SUBJECT
        raise Refused(Code.UNKNOWN_VERSION if unknown else refusal.code, str(refusal)) from None
    reasons = {"messages": found.messages} if call.query.verbose else {}
    return {"is_compatible": found.compatible} | reasons


def subjects(call: Call) -> list[str]:
    gone: dict[str, bool] = {}
    for row in _prefixed(call, "" if "context" in call.path else _EVERY_CONTEXT):
        name = full_name(row.subject, row.context)
        gone[name] = gone.get(name, True) and row.deleted
    return call.query.page([name for name in gone if call.query.wants(gone[name])])


def versions(call: Call) -> list[int]:
    rows = call.store.rows(call.subject)
    if numbers := [row.number for row in rows if call.query.wants(row.deleted)]:
        return call.query.page(numbers)
    raise Refused(Code.UNKNOWN_SUBJECT, f"there is no subject {call.subject!r}")


def referenced_by(call: Call) -> list[int]:
    rows = call.store.referrers(call.subject, call.version)
    return call.query.page(sorted({row.id for row in rows if not row.deleted}))


def schemas(call: Call) -> list[Json]:
    rows = [row for row in _prefixed(call, "") if call.query.wants(row.deleted)]
    if call.query.latest_only:
        rows = list({(row.context, row.subject): row for row in rows}.values())
    listed = []
    for row in call.query.page(rows, _MOST_SCHEMAS):
        with suppress(Refused):  # Deleted for good since the listing.
            entry = call.store.within(row.context).entry(row.subject, row.number, deleted=True)
            listed.append(call.shown(entry, row.context))
    return listed


def schema(call: Call) -> Json:
    row, document = call.store.find(call.guid if "guid" in call.path else call.id, call.subjects)
    place = {"subject": full_name(row.subject, row.context), "version": row.number}
    return place | {"guid": UUID(bytes=row.guid)} | call.portable(document, row.context).as_json()


def versions_with_id(call: Call) -> list[Json]:
    return call.query.page([{"subject": name, "version": number} for name, number in _uses(call)])


def subjects_with_id(call: Call) -> list[str]:
    return call.query.page(list(dict(_uses(call))))


def delete_subject(call: Call) -> list[int]:
    return call.store.delete_subject(call.subject, permanent=call.query.permanent)


def delete_version(call: Call) -> int:
    return call.store.delete_version(call.subject, call.version, permanent=call.query.permanent)


def config(call: Call) -> Json:
    found = _settings(call, _CONFIG, Code.NO_SUBJECT_LEVEL)
    normalize = found["normalize"] == "true" if "normalize" in found else None
    return present({"compatibilityLevel": found["compatibility"], "normalize": normalize})


def set_config(call: Call) -> Json:
    body = call.body(ConfigBody)
    level = (body.compatibility or body.compatibility_level or "").upper()
    if level or body.normalize is None:
        check_choice("compatibility", level)
    normalize = None if body.normalize is None else str(body.normalize).lower()
    changes = present({"compatibility": level or None, "normalize": normalize})
    call.store.configure(call.subject or None, changes)
    return changes | present({"normalize": body.normalize})


def clear_config(call: Call) -> Json:
    before = config(call)
    call.store.configure(call.subject or None, dict.fromkeys(_CONFIG))
    return before


def mode(call: Call) -> Json:
    return {"mode": _settings(call, ("mode",), Code.NO_SUBJECT_MODE)["mode"]}


def set_mode(call: Call) -> Json:
    new: Any = call.body(ModeBody).mode.upper()
    call.store.set_mode(call.subject or None, new, force=call.query.force)
    return {"mode": new}


def clear_mode(call: Call) -> Json:
    before = mode(call)
    call.store.configure(call.subject or None, {"mode": None})
    return before


def _entry(call: Call) -> Entry:
    return call.store.entry(call.subject, call.version, deleted=call.query.deleted)


def _uses(call: Call) -> list[tuple[str, int]]:
    rows = [row for row in call.store.uses(call.id, call.subjects) if call.query.wants(row.deleted)]
    return [(full_name(row.subject, row.context), row.number) for row in rows]


def _prefixed(call: Call, default: str) -> list[Row]:
    prefix = default if call.query.subject_prefix is None else call.query.subject_prefix
    if prefix.startswith(_EVERY_CONTEXT):
        contexts, prefix = call.store.contexts(), prefix.removeprefix(_EVERY_CONTEXT)
    else:
        context, prefix = split(prefix, call.base)
        contexts = [context]
    rows = (row for context in contexts for row in call.store.within(context).rows())
    return [row for row in rows if row.subject.startswith(prefix)]


def _settings(call: Call, names: tuple[str, ...], unset: Code) -> dict[str, str]:
    """Those in force. A subject must have one of `names` itself, unless the query says not."""
    if call.subject and not call.query.default_to_global:
        own = call.store.settings(call.subject, inherited=False)
        if own.keys().isdisjoint(names):
            raise Refused(unset, f"{call.subject!r} has no {names[0]} setting of its own")
    return call.store.settings(call.subject or None, inherited=True)


_SUBJECT = "/subjects/{subject}"
_VERSION = "/subjects/{subject}/versions/{version}"

ROUTES: dict[str, dict[str, Handler]] = {
    "/": {"GET": lambda call: {}},
    "/contexts": {"GET": lambda call: call.query.page(call.store.contexts())},
    "/subjects": {"GET": subjects},
    _SUBJECT: {"POST": lookup, "DELETE": delete_subject},
    f"{_SUBJECT}/versions": {"GET": versions, "POST": register},
    _VERSION: {"GET": lambda call: call.shown(_entry(call)), "DELETE": delete_version},
    f"{_VERSION}/schema": {"GET": lambda call: msgspec.Raw(call.shown(_entry(call))["schema"])},
    f"{_VERSION}/referencedby": {"GET": referenced_by},
    f"/compatibility{_SUBJECT}/versions": {"POST": verdict},
    f"/compatibility{_VERSION}": {"POST": verdict},
    "/schemas": {"GET": schemas},
    "/schemas/types": {"GET": lambda call: SCHEMA_TYPES},
    "/schemas/guids/{guid}": {"GET": schema},
    "/schemas/ids/{id}": {"GET": schema},
    "/schemas/ids/{id}/schema": {"GET": lambda call: msgspec.Raw(schema(call)["schema"])},
    "/schemas/ids/{id}/subjects": {"GET": subjects_with_id},
    "/schemas/ids/{id}/versions": {"GET": versions_with_id},
    "/config": {"GET": config, "PUT": set_config, "DELETE": clear_config},
    "/config/{subject}": {"GET": config, "PUT": set_config, "DELETE": clear_config},
    "/mode": {"GET": mode, "PUT": set_mode, "DELETE": clear_mode},
    "/mode/{subject}": {"GET": mode, "PUT": set_mode, "DELETE": clear_mode},
}
