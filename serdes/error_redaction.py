"""Removes the keys of a message's maps and open objects from errors, since they are user data."""

import re
from collections.abc import Iterable
from contextlib import suppress

from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.schema import Schema
from wiretag.serdes.values.field_paths import field_names


def hide_payload_keys(error: EncodeError, schemas: Iterable[Schema]) -> None:
    """A plain write names an unknown key, as a slip in the code. Here it may be the producer's."""
    names: set[str] = set()
    for schema in schemas:
        with suppress(SchemaError):  # It is nested too deeply to describe.
            names |= field_names(schema.value_type())
    error.path = re.sub(
        r"(?:^|\.)([^.\[]+)", lambda step: step[0] if step[1] in names else "[]", error.path
    )
