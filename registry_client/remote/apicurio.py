"""Workarounds for Apicurio's `ccompat/v6` API, where it silently differs from Confluent's."""

from collections.abc import Callable
from typing import Any, TypeVar

from wiretag.registry_client.remote.rest_store import RestStore
from wiretag.registry_client.store import Code, Refused
from wiretag.serdes.compatibility.checker import Level

T = TypeVar("T")

V6_PATH = "/apis/ccompat/v6"
_MOST_LISTED = 1000


class ApicurioV6Store(RestStore):
    """A `RestStore` for Apicurio's `ccompat/v6` API.

    There, the level NONE on a subject means that it inherits the default, every deletion is
    permanent, and the list of subjects is cut off.
    """

    def level(self, subject: str | None) -> Level:
        level = super().level(subject)
        return super().level(None) if subject and level == "NONE" else level

    def set_level(self, subject: str | None, level: Level) -> None:
        if level == "NONE" and subject and self.level(None) != "NONE":
            message = f"on Apicurio's {V6_PATH}, a subject can be NONE only if the default is NONE"
            raise Refused(Code.NOT_PERMITTED, message)
        if level != "NONE" or super().level(subject) != "NONE":  # It fails to remove no level.
            super().set_level(subject, level)

    def subjects(self, *, deleted: bool = False) -> list[str]:
        subjects = super().subjects(deleted=deleted)
        if len(subjects) == _MOST_LISTED:
            message = f"Apicurio's {V6_PATH} lists only {_MOST_LISTED} subjects, and may have more"
            raise Refused(Code.NOT_PERMITTED, message)
        return subjects

    def _delete(self, path: str, read: Callable[[Any], T], permanent: bool) -> T:
        if not permanent:
            raise Refused(
                Code.NOT_PERMITTED,
                f"Apicurio's {V6_PATH} has no soft deletion, and a permanent one makes old "
                "messages unreadable. If you mean that, pass permanent=True.",
            )
        return super()._delete(path, read, permanent)
