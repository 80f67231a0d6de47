"""Lists the fields that only one side of a match has."""

from collections.abc import Callable, Iterator

from wiretag.serdes.formats.avro.match import FromUnion, IntoUnion, ItemsMatch, Match, RecordMatch
from wiretag.serdes.formats.avro.model import Field
from wiretag.serdes.values.graphs import paths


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
    def names(match: Match) -> list[str]:
        return [each.name for each in chosen(match)] if isinstance(match, RecordMatch) else []

    return paths(root, parts, names)
