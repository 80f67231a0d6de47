"""Lists the fields that only one side of a match has."""

from collections.abc import Callable, Iterator
from itertools import islice

from wiretag.serdes.avro.match import FromUnion, IntoUnion, ItemsMatch, Match, RecordMatch
from wiretag.serdes.avro.model import Field
from wiretag.serdes.errors import join_path

# Types that are used twice at every level have exponentially many paths.
_MOST_PATHS = 10_000


def parts(match: Match) -> Iterator[tuple[str, Match]]:
    """The matches directly inside this one, each with the step that leads to it."""
    if isinstance(match, RecordMatch):
        yield from ((each.reader.name, each.match) for each in match.shared.values())
    elif isinstance(match, ItemsMatch):
        yield "[]", match.item
    elif isinstance(match, FromUnion):
        yield from (("", branch) for branch in match.branches)
    elif isinstance(match, IntoUnion):
        yield "", match.branch


def field_paths(root: Match, chosen: Callable[[RecordMatch], list[Field]]) -> tuple[str, ...]:
    """The path of each chosen field, such as `items[].price`. Recursion is followed once."""
    known: dict[Match, tuple[str, ...]] = {}

    def within(match: Match) -> Iterator[str]:
        if isinstance(match, RecordMatch):
            yield from (each.name for each in chosen(match))
        for step, part in parts(match):
            yield from (join_path(step, path) for path in paths(part))

    def paths(match: Match) -> tuple[str, ...]:
        if match not in known:
            if isinstance(match, RecordMatch):
                known[match] = ()
            known[match] = tuple(dict.fromkeys(islice(within(match), _MOST_PATHS)))
        return known[match]

    return paths(root)
