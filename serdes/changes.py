"""Says what was decoded in a message, so that `forward` can insist that it is encoded again."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

BODY = "the body"


class Changes(NamedTuple):
    """Each has the paths of fields, such as `items[].note`, and perhaps `BODY`."""

    transformed: tuple[str, ...] = ()
    """By the user's transforms."""
    encrypted: tuple[str, ...] = ()
    """By the registry's rules."""
    sealed: tuple[str, ...] = ()
    """Those of `encrypted` that a reader left so, since it lacks both the fields and the key."""
    ignored_rules: tuple[str, ...] = ()
    """In place of paths, the names of the encryption rules that the reader did not run."""

    def __bool__(self) -> bool:
        return bool(self.transformed or self.encrypted)

    def only(self, keeps: Callable[[str], bool]) -> "Changes":
        return self._mapped(lambda paths: filter(keeps, paths))

    def renamed(self, rename: Callable[[str], str]) -> "Changes":
        return self._mapped(lambda paths: (e if e == BODY else rename(e) for e in paths))

    def beyond(self, other: "Changes") -> "Changes":
        """What `other` would leave as it is. An encrypted body hides every field."""
        transformed = tuple(each for each in self.transformed if each not in other.transformed)
        bare = () if BODY in other.encrypted else self.encrypted
        return Changes(transformed, tuple(each for each in bare if each not in other.encrypted))

    def complaint(self) -> str:
        """For the result of `beyond`."""
        verbs = (
            ("no transform would encode", self.transformed),
            ("no rule would encrypt", self.encrypted),
        )
        return " and ".join(f"{verb} {', '.join(paths):.500}" for verb, paths in verbs if paths)

    def __or__(self, other: "Changes") -> "Changes":
        return Changes(*(tuple(dict.fromkeys(a + b)) for a, b in zip(self, other, strict=True)))

    def _mapped(self, change: Callable[[Iterable[str]], Iterable[str]]) -> "Changes":
        *paths, ignored_rules = self
        return Changes._make([*(tuple(change(each)) for each in paths), ignored_rules])


NOTHING = Changes()
