"""What each version's producer publishes: generated events, or the user's."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from random import Random
from typing import Any

from wiretag.cli.errors import UsageError
from wiretag.cli.rehearsal.cast import Role, Script
from wiretag.cli.rehearsal.pairs import risks
from wiretag.serdes.documents import in_file
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.schema import Schema

_SEARCHED = 20_000


def generate(roles: list[Role], count: int, seed: int) -> Script:
    script: Script = {}
    for writer in roles:
        samples = _samples(writer, Random(f"{seed} {writer.label}"))
        script[writer] = values = list(islice(samples, count))
        for reader in roles:
            if risks(writer.schema, reader.schema):
                # A rare symbol or branch may need more draws than are worth publishing.
                candidates = chain(values, islice(samples, _SEARCHED))
                found = list(islice(_unreadable(writer.schema, reader.schema, candidates), 1))
                values += [new for new in found if not any(new is old for old in values)]
    return script


def assign(roles: list[Role], lines: Iterable[tuple[str, Any]]) -> Script:
    """Gives each line to every version that can write it."""
    script: Script = {role: [] for role in roles}
    writers = {role: role.schema.writer() for role in roles}
    for place, data in lines:
        refusals = []
        for role, writer in writers.items():
            try:
                writer.encode(value := role.schema.from_json(data))
                script[role].append(value)
            except EncodeError as error:
                refusals.append(f"\n  {role.path}: {error}")
            except RecursionError:
                refusals.append(f"\n  {role.path}: the value is nested too deeply")
        if len(refusals) == len(roles):
            raise UsageError(f"{place}: no version can write this event{''.join(refusals)}")
    if not any(script.values()):
        raise UsageError("the --events file has no events")
    return script


def _samples(role: Role, random: Random) -> Iterator[Any]:
    with in_file(role.path):
        while True:
            yield role.schema.sample(random)


def _unreadable(writer: Schema, reader: Schema, values: Iterable[Any]) -> Iterator[Any]:
    encode, decode = writer.writer().encode, reader.resolve(writer).reader.decode
    for value in values:
        try:
            decode(encode(value), 0)
        except DecodeError:
            yield value
