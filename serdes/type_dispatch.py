"""Finds the event type of a message whose schema is a choice of types, by trying each."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from uuid import UUID

from wiretag.serdes.codec.nodes import Reader
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.event import Plan
from wiretag.serdes.schema import Resolution, Schema


def dispatching_plan(
    schema_id: int | UUID,
    writer: Schema,
    types: Sequence[Schema],
    start: int,
    plan_for: Callable[[Schema], Plan],
) -> Plan:
    """It hands each message to the plan for the one type that the body, from `start` on, fits."""
    readers = {each: each.resolve(each).reader for each in types}
    cached_plan = cache(plan_for)

    def choose(outer: Plan, message: bytes, _: object) -> tuple[Plan, bytes]:
        fitting = []
        for each, reader in readers.items():
            with suppress(DecodeError):
                reader.decode(message, start)
                fitting.append(each)
        if len(fitting) == 1:
            plan = cached_plan(fitting[0])
            plan.start, plan.decoded = start, outer.decoded
            return plan, message
        names = ", ".join(each.described for each in fitting or types)
        error = DecodeError(f"it fits {'several' if fitting else 'none'} of its types: {names}")
        error.schema_id = schema_id
        raise error

    plan = Plan(Resolution(Reader()), schema_id, writer)
    plan.transformed = choose
    return plan
