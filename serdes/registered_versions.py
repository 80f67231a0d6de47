"""Finds the registered version whose id a serializer writes, and checks that it may."""

from typing import NamedTuple

from wiretag.serdes.errors import RegistryUnavailable, SchemaError, UnknownSchema
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import SchemaSource


class Destination(NamedTuple):
    """The id that a subject's messages get, and the schema in which they are written."""

    id: int
    schema: Schema
    label: str = ""
    """For errors, where `schema` is not the serializer's own."""


def latest_version(registry: SchemaSource, subject: str, own: Schema) -> Destination:
    version = registry.version(subject)
    label = f"version {version.number} of {subject!r}"
    named = version.schema.type_named(own.name) if own.name else None
    schema = named if named and named.reads(own) else version.schema.counterpart(own)
    if schema is None:
        raise SchemaError(
            f"use_latest is on, but {label} is {version.schema.described}, and has no "
            f"{own.described}. Check the subject."
        )
    return Destination(version.id, schema, label)


def as_held(registry: SchemaSource, subject: str, own: Schema, schema_id: int) -> Schema:
    """`own` as consumers will fetch it. Raises `SchemaError` if that means something else."""
    if not own.registry_may_alter:
        return own
    try:
        return own.as_held_in(registry.registered(schema_id, (subject,)).schema)
    except UnknownSchema:
        raise RegistryUnavailable(
            f"the registry returned the id {schema_id} for {subject!r}, but cannot find that id "
            "yet. A replica may be lagging. Retry."
        ) from None
    except SchemaError as error:
        raise SchemaError(
            f"the registry has altered {own.described} (id {schema_id}, subject {subject!r}), so "
            f"consumers could not read its messages as they were written: {error}. Change the "
            "schema so that it does without that. Editions and groups are the usual causes."
        ) from None
