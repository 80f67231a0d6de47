"""Matches a schema's regular expressions."""

from collections.abc import Callable
from functools import lru_cache

import jsonschema_rs


@lru_cache(maxsize=1_000)
def matcher(pattern: str) -> Callable[[str], bool] | None:
    """Searches as JSON Schema does, which is not as `re` does. None if the pattern is faulty."""
    try:
        return jsonschema_rs.Draft202012Validator({"pattern": pattern}, offline=True).is_valid
    except ValueError:
        return None


def matches(pattern: str, text: str) -> bool:
    search = matcher(pattern)
    return search is not None and search(text)
