"""Walks graphs of types, or of matches between two types. Both may contain cycles."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from wiretag.serdes.errors import join_path

N = TypeVar("N")
T = TypeVar("T")
Edges = Callable[[N], Iterable[tuple[str, N]]]
"""The nodes directly inside one, each with the step that leads to it."""

# Types that are used twice at every level have exponentially many paths.
_MOST_PATHS = 10_000


def once_each(build: Callable[[N], T]) -> Callable[[N], T]:
    """Builds each node's function once. A node that leads back to itself gets a stand-in."""
    made: dict[N, Any] = {}

    def of(node: N) -> Any:
        if node not in made:
            made[node] = lambda *arguments: made[node](*arguments)
            made[node] = build(node)
        return made[node]

    return of


def paths(root: N, parts: Edges[N], names: Callable[[N], Iterable[str]]) -> tuple[str, ...]:
    """The path of each node's `names`, such as `items[].price`. Recursion is followed once."""
    known: dict[N, tuple[str, ...]] = {}

    def within(node: N) -> Iterator[str]:
        yield from names(node)
        for step, part in parts(node):
            yield from (join_path(step, path) for path in of(part))

    def of(node: N) -> tuple[str, ...]:
        if node not in known:
            known[node] = ()
            known[node] = tuple(dict.fromkeys(islice(within(node), _MOST_PATHS)))
        return known[node]

    return of(root)


def leading_to(root: N, parts: Edges[N], wanted: Callable[[N], bool]) -> set[N]:
    """The `wanted` nodes, and all that contain one."""
    nodes, containing = [root], defaultdict[N, list[N]](list)
    for node in nodes:
        for _, part in parts(node):
            if part not in containing and part is not root:
                nodes.append(part)
            containing[part].append(node)
    pending, found = list(filter(wanted, nodes)), set()
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += containing[node]
    return found


def least_heights(
    root: N,
    contained: Callable[[N], Iterable[N]],
    height: Callable[[N, list[float]], float],
) -> dict[N, float]:
    """How deep the shallowest value of each type is; infinite where there is no value.

    `height` works out one type's from those of the types that it contains.
    """
    kinds = [root]
    heights = {root: math.inf}
    for kind in kinds:
        for part in contained(kind):
            if part not in heights:
                heights[part] = math.inf
                kinds.append(part)
    changed = True
    while changed:
        changed = False
        for kind in reversed(kinds):
            least = height(kind, [heights[part] for part in contained(kind)])
            changed |= least < heights[kind]
            heights[kind] = least
    return heights
