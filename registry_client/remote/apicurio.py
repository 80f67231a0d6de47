"""Workarounds for Apicurio's `ccompat` APIs, where they silently differ from Confluent's."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TypeVar

from wiretag.registry_client.remote.rest_store import RestStore
from wiretag.registry_client.store import Code, IgnoreUnknown, Refused, SchemaDocument, VersionEntry
from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema_files import nesting_checked, parse_json

T = TypeVar("T")

V6_PATH = "/apis/ccompat/v6"
_LATER_PATH = re.compile(r"/apis/ccompat/v[789]$")
_MOST_LISTED = 1000
_MOST_VERSIONS = 500


def store_class(url: str) -> type[RestStore]:
    if url.endswith(V6_PATH):
        return ApicurioV6Store
    return ApicurioStore if _LATER_PATH.search(url) else RestStore


class ApicurioStore(RestStore):
    """A `RestStore` for Apicurio 3, which cuts its listings off and compares Avro loosely."""

    # It leaves out other kinds of artifact after paging, so a page can be empty and not the last.
    _page_size = 2**30

    def register(self, subject: str, document: SchemaDocument, number: int | None = None) -> int:
        schema_id = super().register(subject, document, number)
        if not _reads_alike(document, self.document(schema_id, [subject])):
            raise SchemaError(
                f"the registry added no version to {subject!r}: it takes this schema for that of "
                f"id {schema_id}, since it ignores aliases and enum defaults. Add the version "
                "through Apicurio's own API, or give the serializer use_latest=True."
            )
        return schema_id

    def lookup(
        self, subject: str, document: SchemaDocument, *, deleted: bool = False
    ) -> VersionEntry:
        entry = super().lookup(subject, document, deleted=deleted)
        if not _reads_alike(document, entry.document):
            raise Refused(Code.UNKNOWN_SCHEMA, f"the schema is not a version of {subject!r}")
        return entry

    def versions(self, subject: str, *, deleted: bool = False) -> list[int]:
        """It lists only the oldest, whatever the offset, so the rest are asked for one by one."""
        numbers = super().versions(subject, deleted=deleted)
        if len(numbers) != _MOST_VERSIONS:
            return numbers
        latest = 0
        with IgnoreUnknown():
            latest = self.entry(subject, "latest").version
        for number in count(numbers[-1] + 1):
            with IgnoreUnknown():
                numbers.append(self.entry(subject, number, deleted=deleted).version)
            if (
                number > latest and numbers[-1] != number
            ):  # Soft-deleted ones may follow the latest.
                break
        return numbers


class ApicurioV6Store(RestStore):
    """A `RestStore` for Apicurio's `ccompat/v6` API.

    There, the level NONE on a subject means that it inherits the default, every deletion is
    permanent, and the list of subjects is cut off.
    """

    def level(self, subject: str | None) -> Level:
        level = super().level(subject)
        return super().level(None) if subject and level == "NONE" else level

    def set_level(self, subject: str | None, level: Level) -> None:
        if level == "NONE" and subject and self.level(None) != "NONE":
            message = f"on Apicurio's {V6_PATH}, a subject can be NONE only if the default is NONE"
            raise Refused(Code.NOT_PERMITTED, message)
        if level != "NONE" or super().level(subject) != "NONE":  # It fails to remove no level.
            super().set_level(subject, level)

    def subjects(self, *, deleted: bool = False) -> list[str]:
        subjects = super().subjects(deleted=deleted)
        if len(subjects) == _MOST_LISTED:
            message = f"Apicurio's {V6_PATH} lists only {_MOST_LISTED} subjects, and may have more"
            raise Refused(Code.NOT_PERMITTED, message)
        return subjects

    def _delete(self, path: str, read: Callable[[Any], T], permanent: bool) -> T:
        if not permanent:
            raise Refused(
                Code.NOT_PERMITTED,
                f"Apicurio's {V6_PATH} has no soft deletion, and a permanent one makes old "
                "messages unreadable. If you mean that, pass permanent=True.",
            )
        return super()._delete(path, read, permanent)


def _reads_alike(ours: SchemaDocument, held: SchemaDocument) -> bool:
    """Of two that Apicurio takes for one. A doc may differ, since no reader depends on it."""
    if ours.schema_type != "AVRO" or ours.text == held.text:
        return True
    with nesting_checked():
        one, other = (
            set(_overlooked(parse_json(each.text, strict=False))) for each in (ours, held)
        )
    return one == other


def _overlooked(node: Any, path: str = "") -> Iterator[str]:
    """The aliases and enum defaults in an Avro schema's JSON."""
    for each in node if isinstance(node, list) else ():
        yield from _overlooked(each, path)
    if isinstance(node, dict):
        path += "/" + str(node["name"]).rpartition(".")[2] if "name" in node else ""
        yield from (f"{path} alias {each}" for each in node.get("aliases") or ())
        if node.get("type") == "enum" and "default" in node:
            yield f"{path} default {node['default']}"
        yield from _overlooked([node.get(k) for k in ("type", "fields", "items", "values")], path)
