"""Chooses the events that each version's producer publishes: generated ones, or the user's."""

from collections.abc import Iterable
from random import Random
from typing import Any

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.rehearsal.participants import EventsByVersion, Incompatibilities, RehearsedVersion
from wiretag.serdes.errors import ValueFault
from wiretag.serdes.schema_files import in_file


def generate(
    roles: list[RehearsedVersion], risks: Incompatibilities, count: int, seed: int
) -> EventsByVersion:
    """Chance would seldom hit a rare symbol or a bound, so `check`'s examples go too."""
    script: EventsByVersion = {}
    for role in roles:
        random, contract = Random(f"{seed} {role.label}"), role.contract
        with in_file(role.path):
            script[role] = [contract.as_sent(contract.sample(random)) for _ in range(count)]
    for (writer, _), mismatches in risks.items():
        examples = (each.show() for each in mismatches if each.show)
        script[writer] += [
            each.written for each in examples if each and writer.contract.could_send(each.written)
        ]
    return script


def assign(roles: list[RehearsedVersion], lines: Iterable[tuple[str, Any]]) -> EventsByVersion:
    """Gives each line to every version that can write it."""
    script: EventsByVersion = {role: [] for role in roles}
    writers = {role: role.schema.writer() for role in roles}
    for place, data in lines:
        refusals = []
        for role, writer in writers.items():
            try:
                writer.encode(value := role.contract.as_sent(role.schema.from_json(data)))
                script[role].append(value)
            except ValueFault as error:
                refusals.append(f"\n  {role.path}: {error.located}")
            except RecursionError:
                refusals.append(f"\n  {role.path}: the value is nested too deeply")
        if len(refusals) == len(roles):
            raise UsageError(f"{place}: no version can write this event{''.join(refusals)}")
    if not any(script.values()):
        raise UsageError("the --events file has no events")
    return script
