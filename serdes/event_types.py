"""Finds which of a service's event types a message is, by the name in its writer's schema."""

from collections.abc import Iterable

from wiretag.serdes.schema import Schema


def versions_of(writer: Schema, schemas: Iterable[Schema], *, listed: bool) -> list[Schema]:
    """Those of `schemas` that may be some version of `writer`; with its very name, if any has it.

    Where the service has `listed` several types, a namespace tells them apart: every table that
    Debezium publishes has a record called `Envelope`.
    """
    able = [each for each in schemas if each.reads(writer)]
    if named := [each for each in able if each.name == writer.name]:
        return named
    return [each for each in able if not (listed and each.is_namesake(writer))]
